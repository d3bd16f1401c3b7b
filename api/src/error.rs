use std::fmt;

use crate::Problem;
use crate::engine::{Failure, Reaction};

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

impl Error {
    /// Fails the item with this message. Outside an item (in a precheck or a handler) it fails the task.
    pub fn reject(message: impl Into<String>) -> Self {
        Self::new(Reaction::Reject, message.into())
    }

    /// A passing fault: the work is tried again by the kind's [`RetryPolicy`](crate::RetryPolicy), and fails with
    /// this message only when that runs out.
    pub fn retry(message: impl Into<String>) -> Self {
        Self::new(Reaction::Retry, message.into())
    }

    /// Fails the whole task with this message. What was committed stays.
    pub fn abort(message: impl Into<String>) -> Self {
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

    pub(crate) fn new(reaction: Reaction, message: String) -> Self {
        Self(Box::new(Failure {
            reaction,
            message,
            notice: None,
            problems: Vec::new(),
            data: None,
            cause: None,
            in_transform: false,
        }))
    }
}

impl<E: Into<anyhow::Error>> From<E> for Error {
    fn from(cause: E) -> Self {
        let mut error = Self::new(Reaction::Unexpected, String::new());
        error.0.cause = Some(cause.into());
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.cause {
            Some(cause) => write!(f, "{cause:#}"),
            None => f.write_str(&self.0.message),
        }
    }
}
