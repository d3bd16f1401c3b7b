//! A relay between each worker and PostgreSQL, which can stop a connection at a chosen statement.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

/// Stands for the message that ends a COPY's data.
const COPY_DONE: &str = "(copy done)";

/// A moment in a task's life, just before PostgreSQL hears of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Point {
    /// A worker takes up the queued task.
    Start,
    /// The precheck has stored some verdicts and not committed them.
    Precheck,
    /// The decision is written and not committed.
    Decision,
    /// A batch is about to begin its transaction.
    BatchBegin,
    /// PostgreSQL has a batch's rows and waits inside COPY.
    Copy,
    /// A batch's rows are written, and its receipts are not.
    Gate,
    /// A batch's rows and receipts are written and not committed.
    BatchCommit,
    /// The ending is written and not committed.
    Ending,
}

impl Point {
    /// A part of the statement, and whether the point is the COMMIT that follows it.
    fn sign(self) -> (&'static str, bool) {
        match self {
            Self::Start => ("started_at = coalesce(", false),
            Self::Precheck => ("INSERT INTO waybill.sys_chunk", true),
            Self::Decision => ("decided_at = now()", true),
            Self::BatchBegin => ("READ COMMITTED; SELECT waybill.enter(", false),
            Self::Copy => (COPY_DONE, false),
            Self::Gate => ("waybill.settle(", false),
            Self::BatchCommit => ("waybill.settle(", true),
            Self::Ending => ("INSERT INTO waybill.sys_announcement", true),
        }
    }
}

/// A connection that stands still at a point. It goes on when this is dropped.
pub struct Caught {
    pub worker: usize,
    pub task: i64,
    cut: oneshot::Sender<Cut>,
}

enum Cut {
    Before,
    After,
}

impl Caught {
    /// PostgreSQL never gets the statement.
    pub fn cut_before(self) {
        let _ = self.cut.send(Cut::Before);
    }

    /// PostgreSQL runs the statement, and the worker never gets the answer.
    pub fn cut_after(self) {
        let _ = self.cut.send(Cut::After);
    }
}

type Trap = (Point, oneshot::Sender<Caught>);

#[derive(Clone, Default)]
pub struct Wire(Arc<Mutex<Option<Trap>>>);

impl Wire {
    /// Catches the next connection, of any worker, that comes to this point.
    pub fn trap(&self, point: Point) -> oneshot::Receiver<Caught> {
        let (sender, caught) = oneshot::channel();
        *self.0.lock().unwrap() = Some((point, sender));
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
            client.write_all(&answered).await?;
            answered.clear();
            let mut whole = 0;
            while let Some(message) = first_message(&asked[whole..]) {
                let length = message.len();
                if let Some(catcher) = session.hear(message).and_then(|sql| self.spring(&mut session, &sql)) {
                    server.write_all(&asked[..whole]).await?;
                    asked.drain(..std::mem::take(&mut whole));
                    let (cut, verdict) = oneshot::channel();
                    let _ = catcher.send(Caught { worker, task: session.task, cut });
                    match verdict.await {
                        Ok(Cut::Before) => return Ok(()),
                        Ok(Cut::After) => return server.write_all(&asked).await.and(server.read_u8().await).map(drop),
                        Err(_) => {}
                    }
                }
                whole += length;
            }
            server.write_all(&asked[..whole]).await?;
            asked.drain(..whole);
        }
    }

    fn spring(&self, session: &mut Session, sql: &str) -> Option<oneshot::Sender<Caught>> {
        let mut trap = self.0.lock().unwrap();
        let primed = if sql == "COMMIT" || sql == "ROLLBACK" { session.primed.take() } else { None };
        let point = trap.as_ref()?.0;
        let is_there = match point.sign() {
            (sign, true) if sql.contains(sign) => {
                session.primed = Some(point);
                false
            }
            (_, true) => sql == "COMMIT" && primed == Some(point),
            (sign, false) => sql.contains(sign),
        };
        trap.take_if(|_| is_there).map(|(_, catcher)| catcher)
    }
}

/// What one connection has said so far.
#[derive(Default)]
struct Session {
    prepared: HashMap<String, Arc<str>>,
    task: i64,
    /// The point that this transaction's COMMIT is.
    primed: Option<Point>,
}

impl Session {
    /// The statement that a message runs.
    fn hear(&mut self, message: &[u8]) -> Option<Arc<str>> {
        let mut parts = message[5..].splitn(3, |byte| *byte == 0);
        let mut text = || parts.next().map(String::from_utf8_lossy);
        match message[0] {
            b'Q' => {
                let sql = text()?;
                let task = sql.split_once("waybill.enter(").and_then(|(_, rest)| rest.split(',').next()?.parse().ok());
                self.task = task.unwrap_or(self.task);
                Some(sql.into())
            }
            b'P' => {
                self.prepared.insert(text()?.into(), text()?.into());
                None
            }
            b'B' => {
                let (_portal, name) = (text()?, text()?);
                // One format and the number of parameters come first. The ledger's first parameter is the task.
                if let Some([0, 0, 0, 8, task @ ..]) = parts.next()?.get(6..18) {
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
