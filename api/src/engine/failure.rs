use serde_json::Value;

use super::Bilingual;
use crate::Problem;

/// What the engine does about an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    Reject,
    Retry,
    Abort,
    /// Something that the engine depends on is down. The message says what.
    Outage,
    Unexpected,
}

/// The inside of an [`Error`](crate::Error).
#[derive(Debug)]
pub struct Failure {
    pub reaction: Reaction,
    pub message: String,
    /// The message, where the engine has more to say of it.
    pub notice: Option<Bilingual>,
    pub problems: Vec<Problem>,
    pub data: Option<Value>,
    pub cause: Option<anyhow::Error>,
    pub in_transform: bool,
}

/// Why an item fails within a batch that commits.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub message: String,
    pub problems: Vec<Problem>,
}
