//! Why a file cannot be read.

use std::io;

use crate::{Cancelled, Hint, Notice, Words, words};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// This machine failed to read; the file may be fine.
    #[error(transparent)]
    Io(io::Error),
    /// A fault of the file as a whole.
    #[error("{}", .0.notice)]
    Refused(Box<Refusal>),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

#[derive(Debug)]
pub struct Refusal {
    pub notice: Notice,
    pub hint: Hint,
}

impl ReadError {
    pub fn refused(notice: Notice, hint: Hint) -> Self {
        Self::Refused(Box::new(Refusal { notice, hint }))
    }

    /// An option is wrong, or is needed to settle how the file is read.
    pub fn option(option: &'static str, message: Words, advice: Words) -> Self {
        let notice = Notice::new(option, message).settled_by(option, advice);
        Self::refused(notice, Hint::Option { code: option, column: None })
    }

    /// For a caller that cannot go on while a question is open.
    pub fn asked(question: Notice) -> Self {
        let column = question.question.as_ref().and_then(|asked| asked.column.clone());
        let hint = Hint::Option { code: question.code, column };
        Self::refused(question, hint)
    }

    /// The file is in no format that is read, or breaks that format's rules.
    pub(super) fn format(message: Words) -> Self {
        Self::refused(Notice::new("format", message), Hint::Format)
    }

    /// The same, for a cause that only a programmer could use.
    pub fn unreadable(cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self::format(words!("{cause}", "文件已损坏或无法读取，请重新保存或导出（{cause}）"))
    }

    /// `setting` is the field of [`Limits`](super::Limits), and `what` says what is too large.
    pub(super) fn limit(setting: &'static str, what: String) -> Self {
        let notice = Notice::new("limit", words!("{what}, which is the limit", "文件超出了大小限制（{what}）"));
        let advice = words!("split the file, or raise `limits.{setting}`", "请拆分文件，或调高 `limits.{setting}`");
        Self::refused(notice.advise(advice), Hint::Limit { limit: setting })
    }

    pub(super) fn encoding(tried: &str) -> Self {
        let notice = Notice::new("encoding", words!("the file is not {tried} text", "文件不是 {tried} 编码的文本"));
        let advice = words!(
            "name its encoding with --encoding, such as gbk or windows-1252",
            "请用 --encoding 指定编码，如 gbk 或 windows-1252"
        );
        Self::refused(notice.settled_by("encoding", advice), Hint::Encoding)
    }

    /// The wanted table is on none of the sheets that were tried.
    pub(super) fn sheet(message: Words, sheets: Vec<String>) -> Self {
        let advice = words!("name one of {sheets:?} with --sheet", "请用 --sheet 指定 {sheets:?} 之一");
        Self::refused(Notice::new("sheet", message).settled_by("sheet", advice), Hint::Sheet { sheets })
    }

    pub(super) fn password() -> Self {
        let message = words!(
            "the file is protected by a password: save a copy without one",
            "文件有密码保护，请另存一份不带密码的副本"
        );
        Self::refused(Notice::new("password", message), Hint::Password)
    }

    /// Blames the file for a library's error, unless the operating system is behind it.
    pub fn damaged(what: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        let mut causes = std::iter::successors(Some(error), |error| error.source());
        match causes.find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error()) {
            Some(code) => Self::Io(io::Error::from_raw_os_error(code)),
            None => Self::unreadable(format!("the {what} is damaged: {}", excerpt(&error.to_string()))),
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
