//! Ready parts for Waybill's processors in Rust, and the demos.

#[macro_use]
extern crate waybill_messages;

#[cfg(feature = "demo-processors")]
pub mod demo;
pub mod parts;

use waybill_api::engine::Implementation;
use waybill_tables::export::TableExport;
use waybill_tables::import::TableImport;
use waybill_tables::statement::SqlStatement;
use waybill_tables::undo::TableUndo;

/// The kinds that every program has, boxed here so that no program compiles their code again.
pub fn implementations(import: TableImport, lanes: u32) -> Vec<Implementation> {
    vec![
        Implementation::processor(import),
        Implementation::processor(TableUndo { lanes }),
        Implementation::processor(SqlStatement),
        Implementation::handler(TableExport::default()),
    ]
}
