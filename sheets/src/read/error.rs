//! Why a file cannot be read.

use std::io;

use crate::{Cancelled, Hint};

/// A fault of the file as a whole.
#[derive(Debug, thiserror::Error)]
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
        /// The field of [`ReadOptions`](crate::ReadOptions).
        option: &'static str,
        /// What to do.
        message: String,
    },
    /// The file is damaged, or in no format that is read.
    #[error("{0}")]
    Format(String),
    /// The file can be split into cells, but they do not fit the columns or have two meanings.
    #[error("{message}")]
    Unfit { message: String, hint: Hint },
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl ReadError {
    pub(super) fn limit(setting: &'static str, what: String) -> Self {
        Self::Limit { setting, what }
    }

    pub(super) fn option(option: &'static str, message: impl Into<String>) -> Self {
        Self::Option { option, message: message.into() }
    }

    /// Blames the file for a library's error, unless the operating system is behind it.
    pub fn damaged(what: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        let mut causes = std::iter::successors(Some(error), |error| error.source());
        match causes.find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error()) {
            Some(code) => Self::Io(io::Error::from_raw_os_error(code)),
            None => Self::Format(format!("the {what} is damaged: {}", excerpt(&error.to_string()))),
        }
    }

    /// None where the file is not at fault.
    pub fn hint(&self) -> Option<Hint> {
        Some(match self {
            Self::Io(_) | Self::Cancelled(_) => return None,
            Self::Encoding { .. } => Hint::Encoding,
            Self::Sheet { sheets, .. } | Self::WrongSheet { sheets, .. } => Hint::Sheet { sheets: sheets.clone() },
            Self::Password => Hint::Password,
            Self::Limit { setting, .. } => Hint::Limit { limit: setting },
            Self::Option { option, .. } => Hint::Option { code: option, column: None },
            Self::Format(_) => Hint::Format,
            Self::Unfit { hint, .. } => hint.clone(),
        })
    }
}

/// As much of a file's text as belongs in a message.
pub(super) fn excerpt(text: &str) -> String {
    text.chars().take(200).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
