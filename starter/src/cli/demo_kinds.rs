//! The demo's kinds. Its import has one too, so that the workbench of `waybill dev` can mend and undo it.

use anyhow::Result;
use serde_json::json;
use waybill_activities::KindConfig;
use waybill_api::{Owner, Param, ParamType};

use crate::app::Assembly;
use crate::built_in;

pub(super) const TABLE: &str = "waybill_demo.orders";
pub(super) const IMPORT: &str = "demo.orders";

/// Adds none unless `waybill demo` has made the table.
pub(super) async fn register(assembly: &mut Assembly, owner: &Owner) -> Result<()> {
    if !assembly.pools.has_table(TABLE).await? {
        return Ok(());
    }
    let registry = &mut assembly.registry;
    let import = KindConfig {
        name: IMPORT.into(),
        title: "Demo orders".into(),
        template: json!({ "table": TABLE, "mode": "upsert", "only": "*" }),
        allow: vec![owner.id.clone()],
        ..KindConfig::from(&registry.implementation(built_in::IMPORT)?.kind)
    };
    let export = KindConfig {
        name: "demo.orders_export".into(),
        title: "Demo orders report".into(),
        template: json!({ "export": TABLE, "order_by": ["order_no"] }),
        params: vec![Param::new("format", ParamType::Text).optional()],
        open_params: false,
        allow: vec![owner.id.clone()],
        ..KindConfig::from(&registry.implementation(built_in::EXPORT)?.kind)
    };
    Ok([import, export].into_iter().try_for_each(|kind| registry.add_kind(kind))?)
}
