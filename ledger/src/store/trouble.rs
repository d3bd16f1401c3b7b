//! What an error of the store means for the work, in words that hold no address or secret.

use std::error::Error;
use std::io::{self, ErrorKind};

use waybill_messages::Message;

use super::folder::FOLDER;

/// S3's codes for a request that can never succeed as it is.
const FINAL_CODES: [&str; 5] =
    ["EntityTooLarge", "EntityTooSmall", "InvalidArgument", "KeyTooLongError", "MaxMessageLengthExceeded"];
/// S3's codes that come with a status below 500, and pass all the same.
const PASSING_CODES: [&str; 5] = ["BadDigest", "IncompleteBody", "NoSuchUpload", "OperationAborted", "RequestTimeout"];

/// A text goes on from the words "the store".
#[derive(Clone, Debug, PartialEq)]
pub enum StoreTrouble {
    /// It is full or out of reach.
    Down,
    /// It refuses until an operator fixes its rights or settings.
    Setup(Message),
    /// It would refuse this file every time.
    Final(Message),
}

impl StoreTrouble {
    pub fn of(error: &object_store::Error) -> Self {
        let causes = || std::iter::successors(Some(error as &(dyn Error + 'static)), |cause| (*cause).source());
        // The library keeps the type that has S3's answer to itself, and gives most refusals no variant.
        let text = causes().map(ToString::to_string).collect::<Vec<_>>().join(" ");
        let status = word_after("status code: ", &text).and_then(|status| status.parse::<u16>().ok());
        let code = word_after("<Code>", &text).or_else(|| word_after("(code: ", &text));
        let is_folder = matches!(error, object_store::Error::Generic { store: FOLDER, .. });
        let on_disk = causes().find_map(|cause| cause.downcast_ref().map(io::Error::kind)).filter(|_| is_folder);
        if let object_store::Error::InvalidPath { source } = error {
            return Self::Final(message!(store_unlistable_key, source));
        }
        match (status, code, on_disk) {
            (_, Some(code), _) if FINAL_CODES.contains(&code) => Self::Final(message!(store_refuses_file, code)),
            (Some(413), ..) | (.., Some(ErrorKind::FileTooLarge)) => Self::Final(message!(store_file_too_large)),
            (_, Some("AccessDenied"), _) | (Some(403), None, _) => Self::Setup(message!(store_denies)),
            (_, Some(code), _) if PASSING_CODES.contains(&code) => Self::Down,
            (Some(408 | 429), ..) => Self::Down,
            (Some(..500), Some(code), _) => Self::Setup(message!(store_refuses_request, code)),
            (Some(status @ ..500), None, _) => Self::Setup(message!(store_refuses_request, code = status)),
            (.., Some(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)) => {
                Self::Setup(message!(store_denies_folder))
            }
            _ if text.contains("must be specified") => Self::Setup(message!(store_lacks_account)),
            _ if text.contains("redirect without LOCATION") => Self::Setup(message!(store_other_region)),
            _ => Self::Down,
        }
    }
}

fn word_after<'a>(mark: &str, text: &'a str) -> Option<&'a str> {
    let word = text.split_once(mark)?.1.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
    (1..=64).contains(&word.len()).then_some(word)
}
