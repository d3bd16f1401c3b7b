//! Reads cells as the values of PostgreSQL columns.
//!
//! Make a [`ColumnReader`] for each column and call [`read`](ColumnReader::read) on its cells. The first time one
//! answers [`Reading::Unsettled`], open the file again, give every cell to its reader's
//! [`survey`](ColumnReader::survey), call [`settle`] once, and read that cell again. A clean file is read once.

mod column_type;
mod conventions;
mod date_format;
mod duration;
mod epoch;
mod evidence;
mod heading;
mod moment;
mod moment_text;
mod number;
mod number_text;
mod options;
mod reader;
mod structured;
#[cfg(test)]
mod tests;
mod width;
mod words;
mod zone;

pub use self::column_type::ColumnType;
pub use self::conventions::{LonePoint, settle};
pub(crate) use self::date_format::DateFormat;
pub(crate) use self::epoch::{days_since_1970, micros_of_day, micros_since_1970};
pub(crate) use self::evidence::Witnesses;
pub use self::heading::{describes_cells, names_zone};
pub(crate) use self::number_text::{is_abbreviated, is_amount};
pub use self::options::{DateOrder, DecimalMark, Repertoire, ValueOptions};
pub use self::reader::{ColumnReader, Conventions, Reading, Remark};
pub use self::zone::zone_named;
