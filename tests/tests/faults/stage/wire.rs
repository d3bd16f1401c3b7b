//! A relay between each worker and PostgreSQL, which can stop a connection at a chosen statement.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

/// Stands for the message that ends a COPY's data.
const COPY_DONE: &str = "(copy done)";
/// How much of an export passes before [`Point::Stream`]: enough for the worker to have begun its file.
const STREAMED_BYTES: usize = 280 << 10;

/// A moment in a task's life, just before PostgreSQL hears of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Point {
    /// A worker takes up the queued task.
    Start,
    /// The precheck has stored some verdicts and not committed them.
    Precheck,
    /// The hold for confirmation is written and not committed.
    Hold,
    /// The decision is written and not committed.
    Decision,
    /// A batch is about to begin its transaction.
    BatchBegin,
    /// PostgreSQL has a batch's rows and waits inside COPY.
    Copy,
    /// A batch is about to update rows.
    Update,
    /// A batch is about to delete rows.
    Delete,
    /// A batch's rows are written, and its receipts are not.
    Gate,
    /// A batch's rows and receipts are written and not committed.
    BatchCommit,
    /// An export has received a part of its rows, and waits for the rest.
    Stream,
    /// A job has created or restarted the task of a step, and not committed.
    NextStep,
    /// The ending is written and not committed.
    Ending,
    /// A feed has recorded a listing, and not committed.
    Sighting,
    /// A feed has created a file's task, and not committed.
    Taking,
    /// A feed has marked a file as loaded, and not committed.
    Loading,
    /// A feed has moved a file, and not committed the word of that.
    Moving,
}

/// Parts of statements, and the point that the COMMIT after each is.
const COMMITS: [(&str, Point); 11] = [
    ("INSERT INTO waybill.sys_feed_entry", Point::Sighting),
    ("INSERT INTO waybill.sys_feed_file", Point::Taking),
    ("UPDATE waybill.sys_feed_file SET outcome", Point::Loading),
    ("DELETE FROM waybill.sys_feed_entry", Point::Moving),
    ("INSERT INTO waybill.sys_announcement (task_id", Point::Ending),
    ("INSERT INTO waybill.sys_chunk", Point::Precheck),
    ("SET hold = 'confirmation'", Point::Hold),
    ("decided_at = now()", Point::Decision),
    ("waybill.settle(", Point::BatchCommit),
    ("INSERT INTO waybill.sys_task (", Point::NextStep),
    ("execution = execution + 1", Point::NextStep),
];

/// A connection that stands still at a point. It goes on when this is dropped.
pub struct Caught {
    pub worker: usize,
    pub point: Point,
    /// Unknown at [`Point::Stream`], where only the record tells whose export it is.
    pub task: i64,
    pub record: String,
    cut: oneshot::Sender<Cut>,
}

enum Cut {
    Before,
    After,
}

impl Caught {
    /// Whether its worker is still there.
    pub fn is_held(&self) -> bool {
        !self.cut.is_closed()
    }

    /// PostgreSQL never gets the statement.
    pub fn cut_before(self) {
        let _ = self.cut.send(Cut::Before);
    }

    /// PostgreSQL runs the statement, and the worker never gets the answer.
    pub fn cut_after(self) {
        let _ = self.cut.send(Cut::After);
    }
}

#[derive(Clone, Default)]
pub struct Wire(Arc<Mutex<Catchers>>);

#[derive(Default)]
struct Catchers {
    trap: Option<(Point, oneshot::Sender<Caught>)>,
    watcher: Option<mpsc::UnboundedSender<Caught>>,
}

impl Wire {
    /// Catches the next connection, of any worker, that comes to this point.
    pub fn trap(&self, point: Point) -> oneshot::Receiver<Caught> {
        let (sender, caught) = oneshot::channel();
        self.0.lock().unwrap().trap = Some((point, sender));
        caught
    }

    /// Catches every connection at every point.
    pub fn watch(&self) -> mpsc::UnboundedReceiver<Caught> {
        let (sender, caught) = mpsc::unbounded_channel();
        self.0.lock().unwrap().watcher = Some(sender);
        caught
    }

    /// Returns the URL by which this worker reaches the database, for as long as the handle lives.
    pub async fn relay(&self, worker: usize, database_url: &str) -> (Url, AbortOnDropHandle<()>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut url = Url::parse(database_url).unwrap();
        let (wire, server_port) = (self.clone(), url.port().unwrap());
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        url.set_query(Some("sslmode=disable"));
        let serve = async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(wire.clone().carry(worker, client, server_port));
                while connections.try_join_next().is_some() {}
            }
        };
        (url, AbortOnDropHandle::new(tokio::spawn(serve)))
    }

    async fn carry(self, worker: usize, mut client: TcpStream, server_port: u16) -> io::Result<()> {
        let mut server = TcpStream::connect(("127.0.0.1", server_port)).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        // The start-up message alone has no type.
        let length = client.read_u32().await?;
        server.write_u32(length).await?;
        tokio::io::copy(&mut (&mut client).take(u64::from(length) - 4), &mut server).await?;

        let (mut asked, mut answered) = (Vec::with_capacity(1 << 16), Vec::with_capacity(1 << 16));
        let mut session = Session::default();
        loop {
            let read = tokio::select! {
                read = client.read_buf(&mut asked) => read?,
                read = server.read_buf(&mut answered) => read?,
            };
            if read == 0 {
                return Ok(());
            }
            let mut whole = 0;
            while let Some(message) = first_message(&answered[whole..]) {
                let length = message.len();
                if let Some(record) = session.streams(message) {
                    client.write_all(&answered[..whole]).await?;
                    answered.drain(..std::mem::take(&mut whole));
                    if self.hold(worker, Point::Stream, 0, record).await.is_some() {
                        return Ok(());
                    }
                }
                whole += length;
            }
            client.write_all(&answered[..whole]).await?;
            answered.drain(..std::mem::take(&mut whole));
            while let Some(message) = first_message(&asked[whole..]) {
                let length = message.len();
                if let Some(point) = session.hear(message).and_then(|sql| session.point(&sql)) {
                    server.write_all(&asked[..whole]).await?;
                    asked.drain(..std::mem::take(&mut whole));
                    match self.hold(worker, point, session.task, String::new()).await {
                        Some(Cut::Before) => return Ok(()),
                        Some(Cut::After) => {
                            return server.write_all(&asked).await.and(server.read_u8().await).map(drop);
                        }
                        None => {}
                    }
                }
                whole += length;
            }
            server.write_all(&asked[..whole]).await?;
            asked.drain(..whole);
        }
    }

    /// Waits for whoever catches the connection here, if anyone does.
    async fn hold(&self, worker: usize, point: Point, task: i64, record: String) -> Option<Cut> {
        let (cut, verdict) = oneshot::channel();
        self.0.lock().unwrap().offer(Caught { worker, point, task, record, cut });
        verdict.await.ok()
    }
}

impl Catchers {
    fn offer(&mut self, caught: Caught) {
        if let Some((_, catcher)) = self.trap.take_if(|(point, _)| *point == caught.point) {
            let _ = catcher.send(caught);
        } else if let Some(watcher) = &self.watcher {
            let _ = watcher.send(caught);
        }
    }
}

/// What one connection has said so far.
#[derive(Default)]
struct Session {
    prepared: HashMap<String, Arc<str>>,
    task: i64,
    /// The transaction has named its task at the fence.
    is_fenced: bool,
    is_batch: bool,
    /// The point that this transaction's COMMIT is.
    primed: Option<Point>,
    streamed: usize,
}

impl Session {
    /// The point that a statement is.
    fn point(&mut self, sql: &str) -> Option<Point> {
        if sql == "COMMIT" || sql == "ROLLBACK" {
            (self.is_fenced, self.is_batch) = (false, false);
            return self.primed.take().filter(|_| sql == "COMMIT");
        }
        let commit = COMMITS.into_iter().find(|(sign, _)| sql.contains(sign));
        self.primed = commit.map(|(_, point)| point).or(self.primed);
        let is_on_target = self.is_batch && !sql.contains("waybill.");
        Some(match sql {
            _ if sql.contains("READ COMMITTED; SELECT waybill.enter(") => {
                self.is_batch = true;
                Point::BatchBegin
            }
            _ if sql.contains("started_at = coalesce(") => Point::Start,
            _ if sql.contains("waybill.settle(") => Point::Gate,
            COPY_DONE if is_on_target => Point::Copy,
            _ if is_on_target && sql.contains("UPDATE ") && sql.contains(" SET ") => Point::Update,
            _ if is_on_target && sql.contains("DELETE FROM ") => Point::Delete,
            _ => return None,
        })
    }

    /// The record in PostgreSQL's message, if that is the one at [`Point::Stream`].
    fn streams(&mut self, message: &[u8]) -> Option<String> {
        let before = self.streamed;
        self.streamed = if message[0] == b'd' { before + message.len() } else { 0 };
        (before..self.streamed).contains(&STREAMED_BYTES).then(|| String::from_utf8_lossy(&message[5..]).into())
    }

    /// The statement that a message runs.
    fn hear(&mut self, message: &[u8]) -> Option<Arc<str>> {
        let mut parts = message[5..].splitn(3, |byte| *byte == 0);
        let mut text = || parts.next().map(String::from_utf8_lossy);
        match message[0] {
            b'Q' => {
                let sql = text()?;
                let task = sql.split_once("waybill.enter(").and_then(|(_, rest)| rest.split(',').next()?.parse().ok());
                self.task = task.unwrap_or(self.task);
                self.is_fenced = task.is_some() || (self.is_fenced && !sql.starts_with("BEGIN"));
                Some(sql.into())
            }
            b'P' => {
                self.prepared.insert(text()?.into(), text()?.into());
                None
            }
            b'B' => {
                let (_portal, name) = (text()?, text()?);
                // One format and the number of parameters come first. The ledger's first parameter is the task.
                if let Some([0, 0, 0, 8, task @ ..]) = parts.next()?.get(6..18)
                    && !self.is_fenced
                {
                    self.task = i64::from_be_bytes(task.try_into().ok()?);
                }
                self.prepared.get(&*name).cloned()
            }
            b'c' => Some(COPY_DONE.into()),
            _ => None,
        }
    }
}

fn first_message(bytes: &[u8]) -> Option<&[u8]> {
    let length = u32::from_be_bytes(bytes.get(1..5)?.try_into().ok()?);
    bytes.get(..=length as usize)
}
