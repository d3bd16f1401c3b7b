//! The columns that a file is read into.

use crate::values::ColumnType;

#[derive(Clone, Debug)]
pub struct Schema {
    pub subject: Subject,
    pub columns: Vec<ColumnSpec>,
}

/// What the columns belong to.
#[derive(Clone, Debug)]
pub enum Subject {
    Table {
        name: String,
        /// Whether some of its columns are [barred](Presence::Barred) by a list.
        is_limited: bool,
    },
    /// It takes a few files that a table refuses, since programs rely on that: see [`Subject::is_lenient`].
    Struct,
}

#[derive(Clone, Debug)]
pub struct ColumnSpec {
    pub name: String,
    /// Further headers that stand for it, and come before any column's name.
    pub aliases: Vec<String>,
    /// A header that stands for it, and comes after any column's name.
    pub comment: Option<String>,
    pub column_type: ColumnType,
    pub presence: Presence,
    /// Whether it gets a value where the file lacks it.
    pub has_default: bool,
    /// Whether its numbers name things, and are no amounts.
    pub is_identifier: bool,
    /// Whether its values are masked in messages.
    pub sensitive: bool,
    /// See [`ColumnReader::keep_scale`](crate::values::ColumnReader::keep_scale).
    pub keeps_scale: bool,
}

/// Whether a file has a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Required,
    /// Required, as rows are found by it.
    Key,
    /// Required of a row that the table does not have yet.
    RequiredIfNew,
    Optional,
    /// Optional, and normally left to the database's numbering. No header is taken for a misspelling of it.
    Numbered,
    /// Its values come from elsewhere. A file's are passed over, or held against the scope.
    FilledBy(Filler),
    /// To a file it does not exist.
    Barred,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filler {
    Database,
    Scope,
    Template,
}

impl Filler {
    /// In English and in Chinese.
    pub(super) fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Database => ("the database", "数据库"),
            Self::Scope => ("the task's scope", "任务的范围"),
            Self::Template => ("the import's settings", "导入的设置"),
        }
    }
}

impl ColumnSpec {
    /// Every header that stands for it.
    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.aliases.iter().chain([&self.name]).chain(&self.comment)
    }
}

impl Subject {
    /// Whether a field's own name comes before another's alias.
    pub(super) fn is_lenient(&self) -> bool {
        matches!(self, Self::Struct)
    }
}

impl Presence {
    pub fn is_read(self) -> bool {
        !matches!(self, Self::FilledBy(_) | Self::Barred)
    }

    pub fn is_needed(self) -> bool {
        matches!(self, Self::Required | Self::Key)
    }
}
