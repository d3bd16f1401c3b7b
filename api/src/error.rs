use std::fmt;
use std::time::Duration;

use waybill_messages::Message;

use crate::Problem;
use crate::engine::Failure;

const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// The result of business code.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error of business code, which tells the engine what to do next.
///
/// The messages of [`reject`](Self::reject), [`retry`](Self::retry) and [`abort`](Self::abort) are shown to the
/// task's owner. Any other error converts with `?`: it fails the item with a generic message, and its text goes to
/// the log alone. A PostgreSQL outage, deadlock or serialization failure passed on with `?` fails nothing, and is
/// tried again.
#[derive(Debug)]
pub struct Error(pub(crate) Box<Failure>);

/// What the engine does about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reaction {
    /// It fails the item.
    Reject,
    /// It tries the work again.
    Retry,
    /// It fails the task.
    Abort,
    /// It waits, since something that it depends on is down.
    Outage,
    /// The error came through `?`. Unless it turns out to be an outage, the item fails with a generic message.
    Unexpected,
}

impl Error {
    /// Fails the item with this message. Outside an item (in a precheck or a handler) it fails the task.
    pub fn reject(message: impl Into<Message>) -> Self {
        Self::new(Reaction::Reject, message.into())
    }

    /// A passing fault: the work is tried again by the kind's [`RetryPolicy`](crate::RetryPolicy), and fails with
    /// this message only when that runs out.
    pub fn retry(message: impl Into<Message>) -> Self {
        Self::new(Reaction::Retry, message.into())
    }

    /// A service has asked for a wait, as with HTTP's `Retry-After`. The task rests for so long, a day at most, and
    /// shows this message meanwhile. No attempt is spent, so the item never fails for it.
    ///
    /// If the kind has a [`rate_limit`](crate::Kind::rate_limit), its other tasks wait too.
    pub fn retry_after(wait: Duration, message: impl Into<Message>) -> Self {
        let mut error = Self::retry(message);
        error.0.retry_after = Some(wait.min(LONGEST_WAIT));
        error
    }

    /// Fails the whole task with this message. What was committed stays.
    pub fn abort(message: impl Into<Message>) -> Self {
        Self::new(Reaction::Abort, message.into())
    }

    /// Adds a machine-readable reason to the item's receipt.
    #[must_use]
    pub fn problem(mut self, problem: Problem) -> Self {
        self.0.problems.push(problem);
        self
    }

    /// Adds what a client needs to offer a fix for a task-level fault. It becomes the task's `error_data`.
    #[must_use]
    pub fn data(mut self, data: serde_json::Value) -> Self {
        self.0.data = Some(data);
        self
    }

    /// What the engine does about this error. A test can tell errors apart by it.
    pub fn reaction(&self) -> Reaction {
        self.0.reaction
    }

    /// The wait that [`retry_after`](Self::retry_after) asked for.
    pub fn wait(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// The reasons that were added with [`problem`](Self::problem).
    pub fn problems(&self) -> &[Problem] {
        &self.0.problems
    }

    /// The error that came through `?`, if it has this type.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.cause.as_ref()?.chain().find_map(|cause| cause.downcast_ref())
    }

    pub(crate) fn new(reaction: Reaction, message: Message) -> Self {
        Self(Box::new(Failure {
            reaction,
            message,
            notice: None,
            problems: Vec::new(),
            data: None,
            cause: None,
            in_transform: false,
            retry_after: None,
        }))
    }
}

impl<E: Into<anyhow::Error>> From<E> for Error {
    fn from(cause: E) -> Self {
        let mut error = Self::new(Reaction::Unexpected, Message::default());
        error.0.cause = Some(cause.into());
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.cause {
            Some(cause) => write!(f, "{cause:#}"),
            None => f.write_str(&self.0.message.english()),
        }
    }
}
