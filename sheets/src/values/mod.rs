//! Reads cells as the values of PostgreSQL columns.
//!
//! Make a [`ColumnReader`] for each column and call [`read`](ColumnReader::read) on its cells. The first time one
//! answers [`Reading::Unsettled`], open the file again, give every cell to its reader's
//! [`survey`](ColumnReader::survey), call [`settle`] once, and read that cell again. A clean file is read once.

mod column_type;
mod conventions;
mod date_format;
mod duration;
mod evidence;
mod moment;
mod moment_text;
mod number;
mod number_text;
mod reader;
mod structured;
#[cfg(test)]
mod tests;
mod words;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

pub use self::column_type::ColumnType;
pub use self::conventions::{LonePoint, describes_cells, names_zone, settle};
pub(crate) use self::date_format::DateFormat;
pub(crate) use self::evidence::Witnesses;
pub use self::moment::{rfc3339, zone_named};
pub(crate) use self::moment_text::{days_since_1970, micros_of_day, micros_since_1970};
pub(crate) use self::number_text::{is_abbreviated, is_amount};
pub use self::reader::{ColumnReader, Conventions, Reading, Remark};

/// How `03/04/2024` is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

/// Which mark stands before the decimals. The other one groups thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    Point,
    Comma,
}

/// A convention left unset is settled by each column's values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ValueOptions {
    pub date_order: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
    /// The zone of a `timestamptz` with no offset, as PostgreSQL takes it after a time. Unset, it is UTC.
    pub time_zone: Option<String>,
    /// The zone that the owner has named, into which a `timestamp` with an offset is moved.
    pub local_zone: Option<String>,
    pub date_format: Option<String>,
    #[serde(default)]
    pub round: bool,
    #[serde(default)]
    pub takes_any_currency: bool,
    #[serde(default)]
    pub takes_any_unit: bool,
    /// Set where the values go to a place that cannot hold all characters. Only a precheck needs it, so it is not saved.
    #[serde(skip)]
    pub repertoire: Option<Repertoire>,
}

/// The characters of a narrow encoding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Repertoire {
    pub encoding: &'static str,
    /// Those beyond ASCII, in order.
    pub held: &'static [char],
}

impl Repertoire {
    fn lacks(self, text: &str) -> Option<char> {
        text.chars().find(|character| !character.is_ascii() && self.held.binary_search(character).is_err())
    }
}
