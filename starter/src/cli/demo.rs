//! `waybill demo`: a table, a workbook as a clerk would save it, and its import.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::json;
use waybill_activities::KindConfig;
use waybill_api::{Options, Owner, Param, ParamType, Status};

use super::follow::{summary, wait};
use super::session::Session;
use super::{Exit, show};
use crate::app::Assembly;
use crate::settings::home;
use crate::{Submission, built_in};

const ORDERS: u32 = 5000;

/// A schema of its own, so that the demo touches nothing of a user's.
const SETUP: &str = "
    CREATE SCHEMA IF NOT EXISTS waybill_demo;
    CREATE TABLE IF NOT EXISTS waybill_demo.orders (
        order_no   text PRIMARY KEY,
        customer   varchar(40) NOT NULL,
        product    text NOT NULL,
        quantity   integer NOT NULL CHECK (quantity > 0),
        unit_price numeric(10, 2) NOT NULL,
        ordered_on date NOT NULL,
        paid       boolean NOT NULL DEFAULT false
    );
    TRUNCATE waybill_demo.orders";

pub(super) async fn run(session: &mut Session) -> Exit {
    let mut assembly = session.assemble(true).await?;
    assembly.pools.run_script(SETUP).await.context("cannot create the demo's table")?;
    register(&mut assembly, &session.owner).await?;
    let service = session.open(assembly).await?;
    session.require_temporal(&service).await?;
    let file = home()?.join("demo").join("orders.xlsx");
    write_workbook(&file).with_context(|| format!("cannot write {}", file.display()))?;
    show::note(format_args!("Importing {}, which has a few bad rows, into the new table {TABLE}.", file.display()));

    session.owner.scope.clear();
    let mut options = Options::default();
    options.undoable = true;
    let import = Submission::new(IMPORT).options(options);
    let created =
        service.create_file(import, "orders.xlsx", tokio::fs::File::open(&file).await?, &session.owner).await?;
    let Some(task) = wait(session, &service, created.task).await? else { return Ok(1) };
    show::outcome(session.json, &task, &summary(session, &service, &task).await?)?;
    let fault = task.error_message.as_deref().unwrap_or("it did not end as it should");
    ensure!(task.status == Status::PartialFailed, "the demo's import failed: {fault}");

    let (id, file) = (task.id, show::shell_quoted(&file.to_string_lossy()));
    show::note("\nThe good rows are in the table, and every row has a receipt. Try next:");
    let next = [
        (format!("waybill download {id} --output failed.xlsx"), "the bad rows, to fix and import again"),
        (format!("waybill export --table {TABLE} --output orders.csv"), "what reached the table"),
        (format!("waybill undo {id}"), "take the import back"),
        ("waybill dev".to_owned(), "fix the rows in the workbench"),
    ];
    show::table(next.into_iter().map(|(command, what)| vec![String::new(), command, format!("# {what}")]))
        .iter()
        .for_each(show::note);
    show::note(format_args!("  waybill import {file} --table {TABLE} --mode upsert --confirm"));
    Ok(0)
}

fn write_workbook(path: &Path) -> Result<()> {
    const CUSTOMERS: [&str; 5] =
        ["Example Hardware", "Sample Foods Ltd", "示例贸易有限公司", "Muster Bau GmbH", "Demo Outfitters"];
    const PRODUCTS: [(&str, f64); 4] =
        [("Pallet wrap", 18.5), ("Carton, large", 2.35), ("Packing tape", 1.99), ("Hand truck", 129.0)];
    let (bold, date) = (Format::new().set_bold(), Format::new().set_num_format("yyyy-mm-dd"));
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().set_name("Orders")?;
    sheet.write_with_format(0, 0, "Orders, first quarter", &bold)?;
    let headers = ["Order No", "Customer", "Product", "Quantity", "Unit Price", "Ordered On", "Paid"];
    sheet.write_row_with_format(2, 0, headers, &bold)?.set_column_range_width(0, 6, 18)?;
    for order in 0..ORDERS {
        let (row, (product, price)) = (order + 3, PRODUCTS[order as usize * 7 % PRODUCTS.len()]);
        sheet.write_row(
            row,
            0,
            [&format!("SO-{}", 10_001 + order), CUSTOMERS[order as usize % CUSTOMERS.len()], product],
        )?;
        sheet.write_row(row, 3, [f64::from(order * 13 % 40 + 1), price])?;
        sheet.write_with_format(
            row,
            5,
            ExcelDateTime::from_ymd(2024, (order % 3 + 1) as u8, (order % 28 + 1) as u8)?,
            &date,
        )?;
        sheet.write(row, 6, if order % 3 == 0 { "no" } else { "yes" })?;
    }
    sheet.write(17, 3, "twelve")?.write(311, 5, "2024-02-30")?.write(1203, 0, "SO-10008")?.write(4095, 3, -5)?;
    sheet.clear_cell(2749, 1);
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    Ok(std::fs::write(path, workbook.save_to_buffer()?)?)
}

pub(super) const TABLE: &str = "waybill_demo.orders";
pub(super) const IMPORT: &str = "demo.orders";

/// Adds the demo's import and export as kinds, so that the workbench of `waybill dev` can fix and undo its tasks.
/// It adds none unless `waybill demo` has made the table.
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
