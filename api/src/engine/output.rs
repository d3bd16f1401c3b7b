//! What business code gives back while it runs: receipts, failures, a file, an exit status, and its progress.

use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use serde_json::Value;
use waybill_messages::{Diagnostic, Message};

use crate::{Language, Problem, Reaction};

pub(crate) struct OutputFile {
    pub path: PathBuf,
    pub name: Option<String>,
}

impl OutputFile {
    pub(crate) fn create(&mut self, name: String) -> PathBuf {
        self.name = Some(name);
        self.path.clone()
    }
}

/// What business code has left for its task's ending.
pub struct Closing {
    /// The name of the file that it wrote.
    pub file_name: Option<String>,
    pub exit_status: Option<String>,
    /// A processor's.
    pub result: Option<serde_json::Value>,
}

/// A handler's progress.
#[derive(Debug, Default)]
pub struct Meter {
    done: AtomicI64,
    total: AtomicI64,
}

impl Meter {
    pub(crate) fn set(&self, done: u64, total: Option<u64>) {
        let signed = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        self.done.store(signed(done), Ordering::Relaxed);
        self.total.store(total.map_or(0, signed), Ordering::Relaxed);
    }

    pub fn read(&self) -> (i64, Option<i64>) {
        (self.done.load(Ordering::Relaxed), Some(self.total.load(Ordering::Relaxed)).filter(|total| *total > 0))
    }
}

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
    pub result: Option<(std::sync::Arc<str>, ResultId)>,
    /// What an undo of the item needs.
    pub undo: Option<Vec<u8>>,
    pub rejection: Option<Box<Rejection>>,
}

#[derive(Clone, Debug)]
pub enum ResultId {
    /// The item's.
    OwnKey,
    Other(String),
}

/// Why an item fails within a batch that commits.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub message: String,
    pub problems: Vec<Problem>,
}
