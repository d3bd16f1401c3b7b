//! A file's rows as values of given columns. Table imports and Rust imports both read through here.

mod cell_warnings;
mod grid;
mod headers;
mod keys;
mod mismatch;
mod reader;
mod rest;
#[cfg(test)]
mod tests;

use waybill_messages::Message;

pub(crate) use self::cell_warnings::is_no_value;
pub use self::grid::{Grid, Heading};
pub use self::headers::{Matcher, header_set};
pub use self::keys::{Digest, DigestMap, FirstRows};
pub use self::reader::{RowReader, Value};
use crate::values::ColumnType;

#[derive(Clone, Debug)]
pub struct Schema {
    /// What messages call the table or the kind that has them.
    pub name: String,
    /// Whether some of a table's columns are [barred](Presence::Barred) by a list.
    pub is_limited: bool,
    pub columns: Vec<ColumnSpec>,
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
    /// It takes the header of the column at this place.
    SameAs(usize),
    /// It takes all the headers that name no other column.
    Rest,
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
    fn message(self) -> Message {
        match self {
            Self::Database => message!(filled_by_database),
            Self::Scope => message!(filled_by_scope),
            Self::Template => message!(filled_by_template),
        }
    }
}

impl Schema {
    fn rest(&self) -> Option<usize> {
        self.columns.iter().position(|column| column.presence == Presence::Rest)
    }

    /// Whether a sensitive column has got none of the headers, so that an unknown one may be meant for it.
    fn lacks_secret(&self, places: &[Option<usize>]) -> bool {
        let mut columns = self.columns.iter().zip(places);
        columns.any(|(column, place)| column.sensitive && column.presence.is_read() && place.is_none())
    }
}

impl ColumnSpec {
    /// Every header that stands for it.
    fn names(&self) -> impl Iterator<Item = &String> {
        self.aliases.iter().chain([&self.name]).chain(&self.comment)
    }
}

impl Presence {
    /// Whether a header of its own can fill it.
    pub fn is_read(self) -> bool {
        !matches!(self, Self::FilledBy(_) | Self::SameAs(_) | Self::Rest | Self::Barred)
    }

    pub fn is_needed(self) -> bool {
        matches!(self, Self::Required | Self::Key)
    }
}
