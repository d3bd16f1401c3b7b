//! Reads cells as the values of PostgreSQL columns.
//!
//! Make a [`ColumnReader`] for each column and call [`read`](ColumnReader::read) on its cells. The first time one
//! answers [`Reading::Unsettled`], open the file again, give every cell to its reader's
//! [`survey`](ColumnReader::survey), call [`settle`] once, and read that cell again. A clean file is read once.

mod column_type;
mod conventions;
mod moment;
mod moment_text;
mod number;
mod number_text;
mod reader;
mod structured;
#[cfg(test)]
mod tests;
mod words;
mod zone;

pub use self::column_type::ColumnType;
pub use self::conventions::{Ambiguity, DateOrder, DecimalMark, ValueOptions, settle};
pub(crate) use self::number_text::is_abbreviated;
pub use self::reader::{ColumnReader, Reading};
pub use self::zone::time_zone;

use crate::problem::Fault;

/// Why a cell gave no value.
enum Stop {
    Fault(Fault),
    Unsettled,
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// The ASCII twin of a full-width character, a typographic minus or a wide or unbreakable space.
fn narrow(c: char) -> char {
    match c {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(c as u32 - 0xfee0).unwrap_or(c),
        '\u{2212}' | '\u{2013}' => '-',
        '\u{a0}' | '\u{2009}' | '\u{202f}' | '\u{3000}' => ' ',
        _ => c,
    }
}
