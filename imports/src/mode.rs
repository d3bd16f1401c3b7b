//! What each mode means. Other code asks what happens to a row, and never which mode it has.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, utoipa::ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ImportMode {
    #[default]
    Insert,
    Upsert,
    SkipExisting,
    Update,
    Delete,
    Sync,
    Replace,
}

/// What happens to a row of the file whose key is in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    /// It breaks the key's index, so no stored row need be looked for.
    Fail,
    Skip,
    Update,
    Delete,
}

/// What happens to a row of the file whose key is not in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absent {
    Insert,
    Fail,
    Skip,
}

/// What happens to a stored row whose key is not in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Missing {
    Keep,
    /// It is deleted, or marked.
    Remove,
    /// No row is known by a key: all that the file stands for are deleted before any of its own is written.
    Replace,
}

impl ImportMode {
    fn meaning(self) -> (Found, Absent, Missing) {
        match self {
            Self::Insert => (Found::Fail, Absent::Insert, Missing::Keep),
            Self::Upsert => (Found::Update, Absent::Insert, Missing::Keep),
            Self::SkipExisting => (Found::Skip, Absent::Insert, Missing::Keep),
            Self::Update => (Found::Update, Absent::Fail, Missing::Keep),
            Self::Delete => (Found::Delete, Absent::Skip, Missing::Keep),
            Self::Replace => (Found::Fail, Absent::Insert, Missing::Replace),
            Self::Sync => (Found::Update, Absent::Insert, Missing::Remove),
        }
    }

    /// The mode for a file that is known to be no whole list.
    #[must_use]
    pub fn keeping_missing(self) -> Self {
        if self.removes_missing() { Self::Upsert } else { self }
    }

    pub fn found(self) -> Found {
        self.meaning().0
    }

    pub fn absent(self) -> Absent {
        self.meaning().1
    }

    pub fn removes_missing(self) -> bool {
        self.meaning().2 == Missing::Remove
    }

    pub fn replaces(self) -> bool {
        self.meaning().2 == Missing::Replace
    }

    /// Whether each row's stored one is looked for.
    pub fn finds_rows(self) -> bool {
        self.found() != Found::Fail
    }

    pub fn inserts(self) -> bool {
        self.absent() == Absent::Insert
    }

    pub fn updates(self) -> bool {
        self.found() == Found::Update
    }

    pub fn deletes_found(self) -> bool {
        self.found() == Found::Delete
    }

    /// Whether it deletes or marks any stored row.
    pub fn removes(self) -> bool {
        self.deletes_found() || self.removes_missing()
    }
}
