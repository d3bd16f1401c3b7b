//! What PostgreSQL knows about a table, and the SQL that follows from it.

pub(crate) mod column;
pub(crate) mod expression;
mod key_match;
mod referrer;
mod table;

pub(crate) use self::column::Column;
pub(crate) use self::key_match::{Equality, KeyMatch};
pub(crate) use self::referrer::Referrer;
pub(crate) use self::table::{ForeignKey, STAMP, Table, Unique};
