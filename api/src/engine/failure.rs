use std::time::Duration;

use serde_json::Value;
use waybill_messages::{Diagnostic, Message};

use crate::{Language, Problem, Reaction};

/// The inside of an [`Error`](crate::Error).
#[derive(Debug)]
pub struct Failure {
    pub reaction: Reaction,
    pub message: Message,
    /// The message, where the engine has more to say of it.
    pub notice: Option<Diagnostic>,
    pub problems: Vec<Problem>,
    pub data: Option<Value>,
    pub cause: Option<anyhow::Error>,
    pub in_transform: bool,
    /// For a passing fault that spends no attempt: when to try again.
    pub retry_after: Option<Duration>,
}

impl Failure {
    /// What the receipt of an item says that has failed so.
    pub fn rejection(&self, language: Language) -> Rejection {
        Rejection { message: self.message.in_language(language), problems: self.problems.clone() }
    }
}

/// What a [`Done`](crate::Done) has besides its outcome.
#[derive(Clone, Debug, Default)]
pub struct Receipt {
    /// The type and the id of what was written.
    pub result: Option<(std::sync::Arc<str>, String)>,
    /// What an undo of the item needs.
    pub undo: Option<Vec<u8>>,
    pub rejection: Option<Box<Rejection>>,
}

/// Why an item fails within a batch that commits.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub message: String,
    pub problems: Vec<Problem>,
}
