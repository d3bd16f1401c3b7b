//! Calls to code in another language: a *hook*, which checks rows, or a *writer*, which saves them.

mod changes;
mod command;
mod signed;
mod values;
mod waiting;
mod wire;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use waybill_api::{Error, Source, engine};
use waybill_messages::{Diagnostic, Message};

pub use self::changes::changes;
use self::command::Command;
pub use self::signed::{SignedUrl, USER_AGENT};
pub use self::values::{Values, cell_of};
pub use self::waiting::{Asking, TaskProgress};
pub use self::wire::{Answer, Objection, SentRow};

/// What many servers take by default. A single row may have more.
const REQUEST_BYTES: usize = 1_000_000;
/// An answer may have so many bytes beyond twice its request's.
const ANSWER_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Hook,
    Writer,
}

pub enum Address {
    Url(SignedUrl),
    /// A program with its arguments, and the folder in which it runs.
    Command(Vec<String>, PathBuf),
}

/// One kind's hook or writer, which all of a worker's tasks share.
pub struct Endpoint {
    role: Role,
    transport: Transport,
    timeout: Duration,
    batch: usize,
    /// The rows of the next call. It halves after a timeout, and grows back while calls are quick.
    size: AtomicUsize,
    concurrency: usize,
    turns: Semaphore,
}

enum Transport {
    Url(SignedUrl),
    Command(Command),
}

/// Why a call has no answer.
#[derive(Debug)]
pub enum Trouble {
    /// The same call may work later, perhaps after the wait that was asked for.
    Passing(Message, Option<Duration>),
    Lasting(Message),
}

impl Endpoint {
    pub fn new(role: Role, address: Address, batch: usize, concurrency: usize, timeout: Duration) -> Self {
        let transport = match address {
            Address::Url(url) => Transport::Url(url),
            Address::Command(words, folder) => Transport::Command(Command::new(words, folder)),
        };
        Self { role, transport, timeout, batch, size: batch.into(), concurrency, turns: Semaphore::new(concurrency) }
    }

    pub fn batch(&self) -> usize {
        self.batch
    }

    pub fn concurrency(&self) -> usize {
        self.concurrency
    }

    /// As many of the first rows as one call takes.
    pub fn first_batch<'r>(&self, rows: &'r [SentRow]) -> &'r [SentRow] {
        let (most, mut bytes) = (self.size.load(Ordering::Relaxed), 0);
        let fits = |row: &&SentRow| {
            bytes += row.bytes();
            bytes <= REQUEST_BYTES
        };
        &rows[..rows.iter().take(most).take_while(fits).count().max(1).min(rows.len())]
    }

    /// One call, with an answer for each row in their order.
    pub async fn call(&self, source: &Source, rows: &[SentRow]) -> Result<Vec<Answer>, Trouble> {
        let _turn = self.turns.acquire().await;
        let (request, began) = (wire::request(source, rows), Instant::now());
        let most = 2 * request.len() + ANSWER_BYTES;
        let exchange = async {
            match &self.transport {
                Transport::Url(url) => url.exchange(request, most).await,
                Transport::Command(command) => command.exchange(source.task_id(), &request, most).await,
            }
        };
        let Ok(answer) = timeout(self.timeout, exchange).await else {
            self.size.fetch_min(rows.len().div_ceil(2), Ordering::Relaxed);
            let timeout = humantime_serde::re::humantime::format_duration(self.timeout);
            return Err(Trouble::Passing(message!(call_late, timeout), None));
        };
        let answers = wire::answers(&answer?, rows)?;
        if began.elapsed() < self.timeout / 4 {
            self.size.fetch_max(self.batch.min(2 * rows.len()), Ordering::Relaxed);
        }
        Ok(answers)
    }

    /// The error by which a task waits the trouble out, or fails.
    pub fn error(&self, trouble: Trouble) -> Error {
        match trouble {
            Trouble::Passing(cause, Some(wait)) => Error::retry_after(wait, self.role.did(cause)),
            Trouble::Passing(cause, None) => engine::outage(self.role.awaited(cause)),
            Trouble::Lasting(cause) => self.role.failure(cause),
        }
    }
}

impl Role {
    /// Fails the task for what this one has done.
    pub fn failure(self, cause: Message) -> Error {
        crate::abort(Diagnostic::new(if self == Self::Hook { "hook" } else { "writer" }, self.did(cause)))
    }

    fn did(self, cause: Message) -> Message {
        message!(call_failed, role = self.name(), cause)
    }

    fn awaited(self, cause: Message) -> Message {
        message!(waiting_for_call, role = self.name(), cause)
    }

    fn name(self) -> Message {
        if self == Self::Hook { message!(the_hook) } else { message!(the_writer) }
    }
}

fn too_much(most: usize) -> Trouble {
    Trouble::Lasting(message!(call_too_much, megabytes = most >> 20))
}
