//! What a result file adds to the input's own words.

use std::sync::LazyLock;

use waybill_messages::{Language, Message, message};

/// What became of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowStatus {
    Failed,
    Inserted,
    Updated,
    Unchanged,
    Filtered,
    Deleted,
    NotWritten,
    ToDelete,
    ToMark,
}

impl RowStatus {
    /// Whether the word, in any language, says that the table got the row.
    pub(in crate::write) fn is_written(word: &str) -> bool {
        static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
            let written = [RowStatus::Inserted, RowStatus::Updated, RowStatus::Unchanged];
            Language::all().flat_map(|language| written.map(|status| status.message().in_language(language))).collect()
        });
        WORDS.iter().any(|written| written == word)
    }

    pub(super) fn message(self) -> Message {
        match self {
            Self::Failed => message!(status_failed),
            Self::Inserted => message!(status_inserted),
            Self::Updated => message!(status_updated),
            Self::Unchanged => message!(status_unchanged),
            Self::Filtered => message!(status_filtered),
            Self::Deleted => message!(status_deleted),
            Self::NotWritten => message!(status_not_written),
            Self::ToDelete => message!(status_to_delete),
            Self::ToMark => message!(status_to_mark),
        }
    }
}
