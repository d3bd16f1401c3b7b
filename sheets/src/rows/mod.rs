//! A file's rows as values of given columns. Table imports and Rust imports both read through here.

mod cell_warnings;
mod damage;
mod grid;
mod headers;
mod keys;
mod loose;
mod mismatch;
mod reader;
mod schema;
#[cfg(test)]
mod tests;
mod unknown;

pub(crate) use self::damage::is_no_value;
pub use self::grid::{Grid, Heading};
pub use self::headers::{Matcher, header_set};
pub use self::keys::{Digest, DigestMap, FirstRows};
pub use self::reader::{RowReader, Value};
pub use self::schema::{ColumnSpec, Filler, Presence, Schema};
