//! What a template does to a row.

use super::{Twin, literal};
use crate::case::{Column, Feature, Import, RULE, Row};

/// The columns that a statement sets, each with its SQL.
pub(super) type Set = Vec<(&'static str, String)>;

type Change = (String, Option<String>, Option<String>);

impl Twin<'_> {
    pub(super) async fn finds_names(&mut self, columns: &[Column], row: &Row) -> sqlx::Result<bool> {
        let name = row.cell("owner");
        if name.is_empty() || self.table.has(Feature::CreatingLookup) || !has(columns, "owner") {
            return Ok(true);
        }
        Ok(!self.db.run(&format!("SELECT FROM owners WHERE name = {}", literal(Some(name)))).await?.is_empty())
    }

    /// What an update does to the derived column.
    pub(super) async fn derived_change(
        &mut self,
        columns: &[Column],
        set: &Set,
        row: &Row,
    ) -> sqlx::Result<Option<Change>> {
        if !self.table.has(Feature::Formula) || !has(columns, "qty") {
            return Ok(None);
        }
        let sql =
            format!("SELECT double, {}::int * 2 FROM twin WHERE {}", value(set, "qty", true), self.has_key_of(row));
        let pair = self.db.run(&sql).await?.remove(0);
        Ok((pair[0] != pair[1]).then(|| ("double".into(), pair[0].clone(), pair[1].clone())))
    }

    /// Adds the columns that the template fills, and tells whether the row meets its rule. An update names its `stored` row.
    pub(super) async fn shape(
        &mut self,
        import: &Import,
        columns: &[Column],
        set: &mut Set,
        stored: Option<&Row>,
    ) -> sqlx::Result<bool> {
        let [qty, note] = ["qty", "note"].map(|name| value(set, name, stored.is_some()));
        if self.table.has(Feature::Formula) && has(columns, "qty") {
            set.push(("double", format!("{qty}::int * 2")));
        }
        if self.table.has(Feature::Stamp) {
            set.push(("source", literal(Some(import.mode.name()))));
        }
        if !self.table.has(Feature::Rule) {
            return Ok(true);
        }
        let from = stored.map(|row| format!("FROM twin WHERE {}", self.has_key_of(row))).unwrap_or_default();
        let broken =
            format!("SELECT FROM (SELECT {qty}::int AS qty, {note}::text AS note {from}) r WHERE NOT ({RULE})");
        Ok(self.db.run(&broken).await?.is_empty())
    }
}

fn has(columns: &[Column], name: &str) -> bool {
    columns.iter().any(|column| column.name == name)
}

/// SQL for a column of the row that is written.
fn value(set: &Set, name: &str, is_stored: bool) -> String {
    let given = set.iter().find(|(column, _)| *column == name).map(|(_, value)| value.as_str());
    given.unwrap_or(if is_stored { name } else { "NULL" }).to_owned()
}
