//! Why a file cannot be read.

use std::io;

use serde_json::json;
use waybill_api::Error;

/// A fault of the file as a whole. Pass it on with `map_err(ReadError::abort)`: a bare `?` would hide its message.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// This machine failed to read; the file may be fine.
    #[error(transparent)]
    Io(io::Error),
    /// The bytes are not text in the encoding used.
    #[error("the file is not {encoding} text: name its encoding with --encoding, such as gbk or windows-1252")]
    Encoding {
        /// The encoding that was tried.
        encoding: &'static str,
    },
    /// The workbook has no such sheet.
    #[error("the workbook has no sheet {wanted:?}: name one of {sheets:?} with --sheet")]
    Sheet {
        /// The sheet asked for.
        wanted: String,
        /// The sheets that it has.
        sheets: Vec<String>,
    },
    /// The columns are not on the sheet that is read by default, and other sheets have data.
    #[error("sheet {read:?} has none of the columns (found: {found:?}): name one of {sheets:?} with --sheet")]
    WrongSheet {
        /// The sheet that was read.
        read: String,
        /// Its likeliest header.
        found: Vec<String>,
        /// The sheets with data.
        sheets: Vec<String>,
    },
    /// The workbook is encrypted.
    #[error("the workbook is protected by a password: save a copy without one")]
    Password,
    /// A limit was passed.
    #[error("{what}, which is the limit (`limits.{setting}`)")]
    Limit {
        /// The field of [`Limits`](super::Limits).
        setting: &'static str,
        /// What is too large, and the limit's value.
        what: String,
    },
    /// An option is wrong, or is needed to settle how the file is read.
    #[error("{message}")]
    Option {
        /// The field of [`ReadOptions`](super::ReadOptions).
        option: &'static str,
        /// What to do.
        message: String,
    },
    /// The file is damaged, or in no format that is read.
    #[error("{0}")]
    Format(String),
}

impl ReadError {
    pub(super) fn limit(setting: &'static str, what: String) -> Self {
        Self::Limit { setting, what }
    }

    pub(super) fn option(option: &'static str, message: impl Into<String>) -> Self {
        Self::Option { option, message: message.into() }
    }

    /// Blames the file for a library's error, unless the operating system is behind it.
    pub(crate) fn damaged(what: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        let mut causes = std::iter::successors(Some(error), |error| error.source());
        match causes.find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error()) {
            Some(code) => Self::Io(io::Error::from_raw_os_error(code)),
            None => Self::Format(format!("the {what} is damaged: {}", excerpt(&error.to_string()))),
        }
    }

    /// The error that fails the task, with what a client needs to offer a fix.
    pub fn abort(self) -> Error {
        let message = self.to_string();
        let data = match self {
            Self::Io(cause) => {
                tracing::warn!(%cause, "cannot read the input file");
                return Error::retry(format!("the worker cannot read its copy of the file: {}", cause.kind()));
            }
            Self::Encoding { .. } => json!({ "code": "encoding" }),
            Self::Sheet { sheets, .. } | Self::WrongSheet { sheets, .. } => {
                json!({ "code": "sheet", "sheets": sheets })
            }
            Self::Password => json!({ "code": "password" }),
            Self::Limit { setting, .. } => json!({ "code": "limit", "limit": setting }),
            Self::Option { option, .. } => json!({ "code": option }),
            Self::Format(_) => json!({ "code": "format" }),
        };
        Error::abort(message).data(data)
    }
}

/// As much of a file's text as belongs in a message.
pub(super) fn excerpt(text: &str) -> String {
    text.chars().take(200).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
