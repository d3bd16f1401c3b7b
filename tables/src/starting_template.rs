//! A template for a table, as `waybill init` writes it.

use serde_json::json;
use sqlx::PgConnection;
use waybill_api::Result;

use crate::catalog::{Column, Table};
use crate::sql;

/// The lines below the kind's heading. They open to a file what people would fill in, and to nobody over HTTP.
pub async fn lines(db: &mut PgConnection, name: &str) -> Result<Vec<String>> {
    let table = Table::find(db, &sql::split(name).unwrap_or_default()).await?;
    let is_made = |column: &Column| column.generated || column.sequence.is_some() || column.volatile;
    let open: Vec<&Column> = table.columns.iter().filter(|column| !is_made(column) && column.can_insert).collect();
    let is_open = |name: &String| open.iter().any(|column| column.name == *name);
    let key = table.uniques.iter().find(|unique| unique.plain && unique.columns.iter().all(is_open));

    let mut lines = vec![format!("table = {}", json!(name))];
    match key {
        Some(key) => lines.extend([
            "# With \"upsert\", a row whose key is stored already updates that row.".into(),
            "mode = \"insert\"".into(),
            format!("key = {}", list(&key.columns)),
        ]),
        None => lines.push("mode = \"insert\"".into()),
    }
    lines.extend([
        "# The columns that a file may set. Take out those that the people who upload must not choose.".into(),
        format!("only = {}", list(open.iter().map(|column| &column.name))),
        "# Who may use the kind over HTTP.".into(),
        "# allow = [\"role:importer\"]".into(),
        "# Your own code, which can change, fail or skip each row.".into(),
        "# hook = { command = [\"python\", \"check_rows.py\"] }".into(),
    ]);
    for reference in &table.foreign_keys {
        if let ([column], true) = (&reference.columns[..], reference.columns.iter().all(is_open)) {
            let (column, lookup) = (bare_key(column), json!(format!("{}.name", reference.other_name)));
            lines.push("# For files that have a name in place of this key:".into());
            lines.push(format!("# columns.{column} = {{ lookup = {lookup} }}"));
        }
    }
    Ok(lines)
}

/// A string of JSON is one of TOML too.
fn list<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    format!("[{}]", sql::list(names.into_iter().map(|name| json!(name))))
}

pub fn bare_key(name: &str) -> String {
    let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.to_owned() } else { json!(name).to_string() }
}
