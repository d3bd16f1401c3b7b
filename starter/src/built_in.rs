//! The kinds that every program has. They are registered as a user's are, and no other file spells their names.

use waybill_api::engine::Implementation;
use waybill_processors::export::TableExport;
use waybill_processors::read::Limits;
use waybill_processors::table::{TableImport, TableUndo};

pub(crate) const IMPORT: &str = "table";
pub(crate) const EXPORT: &str = "export";
/// They take their table from a template, or from a trusted caller.
pub(crate) const NAMES: [&str; 3] = [IMPORT, "table_undo", EXPORT];

pub(crate) fn implementations(limits: Limits, lanes: u32) -> Vec<Implementation> {
    vec![
        Implementation::processor(TableImport::new(limits, lanes)),
        Implementation::processor(TableUndo),
        Implementation::handler(TableExport::default()),
        #[cfg(feature = "demo-processors")]
        Implementation::processor(waybill_processors::demo::DemoExcel),
        #[cfg(feature = "demo-processors")]
        Implementation::processor(waybill_processors::demo::DemoZip),
    ]
}
