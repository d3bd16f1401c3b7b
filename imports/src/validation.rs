//! What the engine and a built-in import tell each other in `validate`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use waybill_api::Source;
use waybill_api::engine::{self, Facts};
use waybill_messages::Message;

/// The engine puts one among the source's extensions, and reads it afterwards.
#[derive(Clone, Default)]
pub struct Validation(Arc<Mutex<Findings>>);

#[derive(Default)]
pub struct Findings {
    pub subject: Subject,
    /// What the task writes to, so that a second load of the same bytes is known.
    pub target: Option<String>,
    /// Makes the task undoable unless its options say otherwise.
    pub offers_undo: bool,
    /// Makes the task atomic, with no failed row allowed.
    pub is_all_or_nothing: bool,
    /// For the operator: what in the template is probably not meant.
    pub warnings: Vec<Message>,
}

/// What is validated.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Subject {
    /// An owner's request.
    #[default]
    Request,
    /// A template alone, with the names that callers' scopes are known to have.
    Template {
        /// Whether callers over HTTP may use it.
        is_offered: bool,
    },
}

impl Validation {
    pub fn begin(facts: &mut Facts, subject: Subject) -> Self {
        let validation = Self::default();
        validation.findings().subject = subject;
        facts.extensions.insert(validation.clone());
        validation
    }

    /// Outside `validate`, one that nobody reads.
    pub fn of(source: &Source) -> Self {
        engine::facts(source).extensions.get().cloned().unwrap_or_default()
    }

    pub fn is_of_request(&self) -> bool {
        self.findings().subject == Subject::Request
    }

    pub fn findings(&self) -> MutexGuard<'_, Findings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
