//! What Waybill says. A [`Message`] is an id with arguments, and is put into words where it is stored or shown, from
//! the [Fluent](https://projectfluent.org) catalogue of the reader's [`Language`].
//!
//! An internal crate of `waybill`, with no stable API but for the items that crate re-exports.

pub mod codes;
mod diagnostic;
mod language;
mod message;
mod notice;

pub use self::diagnostic::{Diagnostic, Prompt};
pub use self::language::Language;
pub use self::message::{Argument, Message, quoted};
pub use self::notice::{Answer, CitedCell, Notice, Question};

#[doc(hidden)]
#[allow(missing_docs, non_camel_case_types)]
pub mod entries {
    include!(concat!(env!("OUT_DIR"), "/entries.rs"));
}
