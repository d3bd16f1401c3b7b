use std::time::Duration;

use serde_json::Value;

use super::Bilingual;
use crate::{Problem, Reaction};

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
    /// For a passing fault that spends no attempt: when to try again.
    pub retry_after: Option<Duration>,
}

/// Why an item fails within a batch that commits.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub message: String,
    pub problems: Vec<Problem>,
}
