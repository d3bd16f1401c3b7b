//! What the engine says when a task fails as a whole.

use waybill_messages::{Diagnostic, Message, message};

pub(crate) fn unexpected() -> Diagnostic {
    Diagnostic::new("unexpected", message!(unexpected_error))
}

pub(crate) fn file_missing() -> Diagnostic {
    Diagnostic::new("input_missing", message!(input_missing_from_store))
}

pub(crate) fn file_changed() -> Diagnostic {
    Diagnostic::new("input_changed", message!(input_changed_in_store))
}

pub(crate) fn input_changed() -> Diagnostic {
    Diagnostic::new("input_changed", message!(input_changed))
}

/// A fault that only whoever runs or programs the engine can mend, and so is told in their words.
pub(crate) fn technical(code: &'static str, cause: Message) -> Diagnostic {
    Diagnostic::new(code, message!(task_cannot_go_on, cause))
}
