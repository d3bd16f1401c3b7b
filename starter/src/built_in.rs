//! The kinds that every program has. They are registered as a user's are, and this crate names them only here.

use waybill_api::engine::Implementation;
use waybill_tables::import::TableImport;

use crate::config::Config;

pub(crate) const IMPORT: &str = "table";
pub(crate) const EXPORT: &str = "export";
pub(crate) const STATEMENT: &str = "waybill.sql";
/// They take their table from a template, or from a trusted caller.
pub(crate) const NAMES: [&str; 4] = [IMPORT, "table_undo", EXPORT, STATEMENT];
/// The kind of the jobs that `waybill load` makes. It is not registered, as they have no definition.
pub(crate) const LOAD: &str = "waybill.load";

/// The demos go by this crate's own feature, which no other crate of the workspace turns on.
pub(crate) fn implementations(config: &Config) -> Vec<Implementation> {
    let import = TableImport::new(config.limits, config.lanes, config.hooks());
    let demos = [
        #[cfg(feature = "demo-processors")]
        Implementation::processor(waybill_processors::demo::DemoExcel),
        #[cfg(feature = "demo-processors")]
        Implementation::processor(waybill_processors::demo::DemoZip),
    ];
    waybill_processors::implementations(import, config.lanes).into_iter().chain(demos).collect()
}

pub(crate) fn removes_rows(kind: &waybill_activities::KindConfig) -> bool {
    kind.processor == IMPORT && kind.mode().removes()
}

/// Whether it is a table import that does not say which columns a file may set.
pub(crate) fn lacks_only(kind: &waybill_activities::KindConfig) -> bool {
    kind.processor == IMPORT && kind.template["only"].is_null()
}
