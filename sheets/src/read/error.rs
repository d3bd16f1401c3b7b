//! Why a file cannot be read.

use std::io;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use waybill_messages::{Diagnostic, Message};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// This machine failed to read; the file may be fine.
    #[error(transparent)]
    Io(io::Error),
    /// A fault of the file as a whole.
    #[error("{}", .0.notice.sentence().english())]
    Refused(Box<Refusal>),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

#[derive(Debug)]
pub struct Refusal {
    pub notice: Diagnostic,
    pub hint: Hint,
}

impl ReadError {
    pub fn refused(notice: Diagnostic, hint: Hint) -> Self {
        Self::Refused(Box::new(Refusal { notice, hint }))
    }

    /// An option is wrong, or is needed to settle how the file is read.
    pub fn option(option: &'static str, message: Message, advice: Message) -> Self {
        let notice = Diagnostic::new(option, message).settled_by(option, advice);
        Self::refused(notice, Hint::Option { code: option.into(), column: None })
    }

    /// For a caller that cannot go on while a question is open.
    pub fn asked(question: Diagnostic) -> Self {
        let column = question.prompt.as_ref().and_then(|asked| asked.column.clone());
        let hint = Hint::Option { code: question.code.to_string(), column };
        Self::refused(question, hint)
    }

    /// The file is in no format that is read, or breaks that format's rules.
    pub(super) fn format(message: Message) -> Self {
        Self::refused(Diagnostic::new("format", message), Hint::Format)
    }

    /// The same, for a cause that only a programmer could use.
    pub fn unreadable(cause: Message) -> Self {
        Self::format(message!(file_unreadable, cause))
    }

    /// `setting` is the field of [`Limits`](super::Limits), and `what` says what is too large.
    pub(super) fn limit(setting: &'static str, what: Message) -> Self {
        let notice = Diagnostic::new("limit", message!(over_limit, what));
        let advice = message!(over_limit_advice, setting);
        Self::refused(notice.advise(advice), Hint::Limit { limit: setting })
    }

    pub(super) fn encoding(tried: &str) -> Self {
        let notice = Diagnostic::new("encoding", message!(not_this_encoding, tried));
        let advice = message!(encoding_advice);
        Self::refused(notice.settled_by("encoding", advice), Hint::Encoding)
    }

    /// The wanted table is on none of the sheets that were tried.
    pub(super) fn sheet(message: Message, sheets: Vec<String>) -> Self {
        let advice = message!(sheet_advice, sheets = quoted(&sheets));
        Self::refused(Diagnostic::new("sheet", message).settled_by("sheet", advice), Hint::Sheet { sheets })
    }

    pub(super) fn password() -> Self {
        let message = message!(password);
        Self::refused(Diagnostic::new("password", message), Hint::Password)
    }

    /// Blames the file for a library's error, unless the operating system is behind it.
    pub fn damaged(what: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        let mut causes = std::iter::successors(Some(error), |error| error.source());
        match causes.find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error()) {
            Some(code) => Self::Io(io::Error::from_raw_os_error(code)),
            None => Self::unreadable(message!(damaged, what, error = excerpt(&error.to_string()))),
        }
    }

    /// None where the file is not at fault.
    pub fn hint(&self) -> Option<&Hint> {
        match self {
            Self::Refused(refusal) => Some(&refusal.hint),
            _ => None,
        }
    }
}

/// As much of a file's text as belongs in a message.
pub(super) fn excerpt(text: &str) -> String {
    text.chars().take(200).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// What a client needs to offer a fix for a file that is refused. It becomes the task's `error_data`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum Hint {
    Encoding,
    Sheet {
        sheets: Vec<String>,
    },
    Password,
    Limit {
        limit: &'static str,
    },
    Format,
    Headers {
        /// The file's headers.
        found: Vec<String>,
        /// The columns that the file must have, and lacks.
        missing: Vec<String>,
        /// The columns that a file may have.
        columns: Vec<String>,
    },
    /// The file has values for a column that the database numbers.
    Identity,
    /// A reading option is wrong or is needed. Its name is the code.
    #[serde(untagged)]
    Option {
        code: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        column: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{}", message!(task_stopped).english())]
pub struct Cancelled;

/// A flag that its clones share.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn check(&self) -> Result<(), Cancelled> {
        if self.0.load(Ordering::Relaxed) { Err(Cancelled) } else { Ok(()) }
    }

    /// A writer that fails once the work is cancelled, which ends a long call into a library.
    pub fn guard<W: Write>(&self, writer: W) -> impl Write + use<W> {
        Guarded { writer, cancellation: Some(self.clone()) }
    }
}

struct Guarded<W> {
    writer: W,
    /// Gone once it has failed a write, since `zip` prints to stderr if it cannot close its archive when dropped.
    cancellation: Option<Cancellation>,
}

impl<W: Write> Write for Guarded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.cancellation.take_if(|cancellation| cancellation.check().is_err()) {
            Some(_) => Err(io::Error::other(Cancelled)),
            None => self.writer.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
