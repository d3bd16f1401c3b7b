//! The kinds that every program has. They are boxed here, so that no program compiles their code again.

use waybill_api::engine::Implementation;
use waybill_sheets::read::Limits;
use waybill_tables::export::TableExport;
use waybill_tables::import::TableImport;
use waybill_tables::statement::SqlStatement;
use waybill_tables::undo::TableUndo;

/// A table import reads files within `limits`, and writes in up to so many lanes at once.
pub fn implementations(limits: Limits, lanes: u32) -> Vec<Implementation> {
    vec![
        Implementation::processor(TableImport::new(limits, lanes)),
        Implementation::processor(TableUndo { lanes }),
        Implementation::processor(SqlStatement),
        Implementation::handler(TableExport::default()),
    ]
}
