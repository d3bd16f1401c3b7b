//! What is said of a file or a table, as the engine takes it.

use waybill_api::Error;
use waybill_api::engine::{self, Bilingual, Reaction};
use waybill_sheets::{Notice, Words};

pub fn bilingual(notice: Notice) -> Bilingual {
    let Notice { code, message, advice, option, .. } = notice;
    let told = Bilingual::new(code, message.english, message.chinese).option(option);
    advice.into_iter().fold(told, |told, Words { english, chinese }| told.advise(english, chinese))
}

/// Fails the task.
pub fn abort(notice: Notice) -> Error {
    engine::told(Reaction::Abort, bilingual(notice))
}

/// Fails the task for a cause that only whoever looks after the database can mend, and that is told in their words.
pub(crate) fn abort_for(code: &'static str, message: Words, cause: impl Into<String>) -> Error {
    abort(Notice::new(code, message).advise(Words::verbatim(cause)))
}
