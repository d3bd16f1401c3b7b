//! The kinds by which `waybill dev` opens the demo's table to the workbench.

use anyhow::Result;
use serde_json::json;
use waybill_activities::Offer;
use waybill_api::{Owner, Param, ParamType};

use super::demo::TABLE;
use crate::app::Assembly;

/// Adds none unless `waybill demo` has made the table.
pub(super) async fn offer(assembly: &mut Assembly, owner: &Owner) -> Result<()> {
    let sql = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname || '.' || tablename = $1)";
    if !sqlx::query_scalar::<_, bool>(sql).bind(TABLE).fetch_one(&assembly.pools.business).await? {
        return Ok(());
    }
    let registry = &mut assembly.registry;
    let import = Offer {
        name: "demo.orders".into(),
        title: "Demo orders".into(),
        template: json!({ "table": TABLE, "mode": "upsert" }),
        allow: vec![owner.id.clone()],
        ..Offer::from(&registry.code("table")?.kind)
    };
    let export = Offer {
        name: "demo.orders_export".into(),
        title: "Demo orders report".into(),
        template: json!({ "export": TABLE, "order_by": ["order_no"] }),
        params: vec![Param::new("format", ParamType::Text).optional()],
        open_params: false,
        allow: vec![owner.id.clone()],
        ..Offer::from(&registry.code("export")?.kind)
    };
    Ok([import, export].into_iter().try_for_each(|offer| registry.add_offer(offer))?)
}
