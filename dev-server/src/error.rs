use std::{fmt::Display, path::PathBuf};

/// Why a local server is not available. The message is one line, and includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused something.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was tried.
        action: String,
        /// The refusal.
        cause: std::io::Error,
    },
    /// A program is missing and could not be installed.
    #[error("cannot install {program}: {reason}; install it yourself and put it on PATH")]
    Install {
        /// The program, with its version where that matters.
        program: String,
        /// What the installer said.
        reason: String,
    },
    /// A server or the supervisor did not start.
    #[error("the local {server} did not start: {reason}")]
    Start {
        /// Which of them.
        server: &'static str,
        /// What it said, and where its log is.
        reason: String,
    },
    /// Another process kept a lock for too long.
    #[error("gave up waiting for another process to unlock {}", .0.display())]
    Busy(PathBuf),
    /// The home was created by another user.
    #[error("{} belongs to another user; run as that user, or set WAYBILL_HOME to another folder", .0.display())]
    ForeignHome(PathBuf),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Names the action behind an error of the operating system.
pub(crate) trait Context<T> {
    fn doing(self, verb: &str, object: impl Display) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> Context<T> for Result<T, E> {
    fn doing(self, verb: &str, object: impl Display) -> Result<T> {
        self.map_err(|cause| Error::Io { action: format!("{verb} {object}"), cause: cause.into() })
    }
}
