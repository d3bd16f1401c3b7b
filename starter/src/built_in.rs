//! The kinds that every program has. They are registered as a user's are, and no other file spells their names.

pub(crate) use waybill_processors::built_in::implementations;

pub(crate) const IMPORT: &str = "table";
pub(crate) const EXPORT: &str = "export";
pub(crate) const STATEMENT: &str = "waybill.sql";
/// They take their table from a template, or from a trusted caller.
pub(crate) const NAMES: [&str; 4] = [IMPORT, "table_undo", EXPORT, STATEMENT];
/// The kind of the jobs that `waybill load` makes. It is not registered, as they have no definition.
pub(crate) const LOAD: &str = "waybill.load";
