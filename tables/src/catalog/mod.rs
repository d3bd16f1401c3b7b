//! What PostgreSQL knows about a table, and the SQL that follows from it.

mod column;
mod equality;
pub(crate) mod expression;
mod key_match;
pub(crate) mod name;
mod referrer;
mod table;
pub(crate) mod validity;

pub(crate) use self::column::Column;
pub(crate) use self::equality::Equality;
pub(crate) use self::key_match::KeyMatch;
pub(crate) use self::referrer::Referrer;
pub(crate) use self::table::{ForeignKey, STAMP, Table, Unique};
