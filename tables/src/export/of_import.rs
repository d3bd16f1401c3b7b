//! A table's rows as an import's template reads them, so that the file can be edited and imported again.

use serde_json::Value;
use sqlx::PgConnection;
use waybill_api::{Error, Result, Source};
use waybill_sheets::read::normalize;
use waybill_sheets::write::VERSION_HEADER;

use crate::catalog::{Table, name};
use crate::import::Template;
use crate::import::scope::ScopeFilter;
use crate::import::target::Target;
use crate::import::version;
use crate::sql;

/// The query, and the table's name. The transaction is left in the template's time zone.
pub(super) async fn query(
    db: &mut PgConnection,
    template: &Value,
    source: &Source,
) -> Result<(String, Option<String>)> {
    let template = Template::from_json(template).map_err(|error| Error::reject(error.to_string()))?;
    let table = Table::find(db, &name::split(&template.table).unwrap_or_default()).await?;
    let read = template.reading.clone();
    let target = Target::of(db, source, table, template, read).await?;
    let table = &target.table;
    let scope_filter = ScopeFilter::of(db, table, &target.scope, source.scope()).await?;

    let mut columns: Vec<(String, String)> = Vec::new();
    // A header that a lookup shares with a column of the table holds that column's value.
    let mut offered: Vec<usize> = (0..table.columns.len()).filter(|column| target.is_offered(*column)).collect();
    let is_own = |header: &str, of: usize| {
        let is_other = |other: &usize| *other != of && target.rules[*other].written.by.is_empty();
        let mut others = (0..table.columns.len()).filter(|other| target.is_offered(*other)).filter(is_other);
        !others.any(|other| target.headers(other).iter().any(|(other, _)| normalize(other) == normalize(header)))
    };
    offered.sort_by_key(|column| {
        target.template.listed().into_iter().flatten().position(|name| *name == table.columns[*column].name)
    });
    for column in offered {
        for ((header, _), value) in target.headers(column).into_iter().zip(values(&target, column, &scope_filter)) {
            if is_own(&header, column) && columns.iter().all(|(other, _)| normalize(other) != normalize(&header)) {
                columns.push((header, value));
            }
        }
    }

    columns.extend(version::of_stored(&target).map(|version| (VERSION_HEADER.to_owned(), version)));
    let key = || target.key.iter().map(|column| table.columns[*column].of("t"));
    let mut conditions = vec![scope_filter.contain(table, table, "t")];
    // Rows that the import could not find, or would bring back to life, are left out.
    conditions.extend(target.key_index.as_ref().map(|_| target.key_match.covers("t", key())));
    let marks = target.shaping.missing.iter().map(|fixed| fixed.is_held(table));
    conditions.extend((!target.shaping.missing.is_empty()).then(|| format!("NOT ({})", sql::all(marks))));
    let order = if target.key.is_empty() { String::new() } else { format!(" ORDER BY {}", sql::list(key())) };
    let columns = sql::list(columns.iter().map(|(header, value)| format!("{value} AS {}", sql::ident(header))));
    let query = format!("SELECT {columns} FROM {} t WHERE {}{order}", table.quoted(), sql::all(conditions));
    Ok((query, Some(table.name.clone())))
}

/// SQL for what the column's headers hold: names for keys, and words for codes.
fn values(target: &Target, column: usize, scope_filter: &ScopeFilter) -> Vec<String> {
    let (facts, rules) = (&target.table.columns[column], &target.rules[column]);
    let typed = rules.lookup.as_ref().map_or(facts, |lookup| lookup.first_searched());
    let values = match &rules.lookup {
        Some(lookup) => lookup.names_of(&facts.of("t"), &target.table, scope_filter),
        None => vec![facts.of("t")],
    };
    let worded = |value: String| {
        let words = rules.words().map(|(word, code)| {
            format!("WHEN NOT ({}) THEN {}", typed.differs(&value, &sql::literal(code)), sql::literal(word))
        });
        match sql::join(words, " ") {
            words if words.is_empty() => value,
            words => format!("CASE {words} ELSE {} END", sql::as_text(&value)),
        }
    };
    values.into_iter().map(worded).collect()
}
