//! The query that gives a table's rows just as its import reads them.

use serde_json::Value;
use sqlx::PgConnection;
use waybill_api::{Error, Result, Source};
use waybill_sheets::read::normalize;
use waybill_sheets::write::VERSION_HEADER;

use crate::catalog::Table;
use crate::import::family::ChildTarget;
use crate::import::scope::ScopeFilter;
use crate::import::target::Target;
use crate::import::{Template, version};
use crate::sql;

/// Headers, each with SQL for its value.
type Columns = Vec<(String, String)>;

/// PostgreSQL cuts a longer name.
const NAME_BYTES: usize = 63;

pub(super) struct ImportQuery {
    pub sql: String,
    pub table_name: String,
    /// For each column of the query.
    pub headers: Vec<String>,
}

/// The transaction is left in the template's time zone.
pub(super) async fn query(db: &mut PgConnection, template: &Value, source: &Source) -> Result<ImportQuery> {
    let template = Template::from_json(template).map_err(|error| Error::reject(error.to_string()))?;
    let table = Table::find(db, &sql::split(&template.table).unwrap_or_default()).await?;
    let read = template.reading.clone();
    let target = Target::of(db, source, table, template, read).await?;
    let table = &target.table;
    let scope_filter = ScopeFilter::of(db, table, &target.scope, source.scope()).await?;

    let mut columns = offered(&target, &scope_filter);
    let (joins, has_rows) = children(&target, &scope_filter, &mut columns);
    columns.extend(version::of_stored(&target).map(|version| (VERSION_HEADER.to_owned(), version)));

    let key = || target.key.iter().map(|column| table.columns[*column].of("t"));
    let mut conditions = vec![scope_filter.contain(table, table, "t")];
    // Rows that the import could not find, or would bring back to life, are left out.
    conditions.extend(target.key_index.as_ref().map(|_| target.key_match.covers("t", key())));
    let marks = target.shaping.missing.iter().map(|fixed| fixed.is_held(table));
    conditions.extend((!target.shaping.missing.is_empty()).then(|| format!("NOT ({})", sql::all(marks))));
    let order = sql::list(key().chain(has_rows.then(|| "members.n".into())));
    let order = if order.is_empty() { order } else { format!(" ORDER BY {order}") };
    let named = |(place, (header, value)): (usize, &(String, String))| match header.len() {
        ..=NAME_BYTES => format!("{value} AS {}", sql::ident(header)),
        _ => format!("{value} AS waybill_column_{place}"),
    };
    let list = sql::list(columns.iter().enumerate().map(named));
    Ok(ImportQuery {
        sql: format!("SELECT {list} FROM {} t {joins} WHERE {}{order}", table.quoted(), sql::all(conditions)),
        table_name: table.name.clone(),
        headers: columns.into_iter().map(|(header, _)| header).collect(),
    })
}

/// For the row `t`.
fn offered(target: &Target, scope_filter: &ScopeFilter) -> Columns {
    let (table, mut columns) = (&target.table, Columns::new());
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
        for ((header, _), value) in target.headers(column).into_iter().zip(values(target, column, scope_filter)) {
            if is_own(&header, column) {
                add(&mut columns, header, value);
            }
        }
    }
    columns
}

fn add(columns: &mut Columns, header: String, value: String) {
    if columns.iter().all(|(other, _)| normalize(other) != normalize(&header)) {
        columns.push((header, value));
    }
}

/// Adds the children's columns. Returns the joins that give a record's rows side by side, and whether there are such.
fn children(target: &Target, scope_filter: &ScopeFilter, columns: &mut Columns) -> (String, bool) {
    let (mut links, mut lists, mut joined) = (Vec::new(), Vec::new(), String::new());
    for (nth, ChildTarget { target: child, parent_columns, .. }) in target.children.iter().enumerate() {
        let own = offered(child, &scope_filter.of_child(&target.table, &child.table));
        // The child's row is called `t` too, so it knows its parent by another name.
        let refers = child.link.iter().zip(parent_columns).map(|(column, referred)| {
            links.push(format!("{} AS l{}", target.table.columns[*referred].of("t"), links.len()));
            let column = &child.table.columns[*column];
            column.equality().sql(&column.of("t"), &format!("parent.l{}", links.len() - 1))
        });
        let rows = format!("FROM {} t WHERE {}", child.table.quoted(), sql::all(refers.collect::<Vec<_>>()));
        let id = child.table.primary_key().unwrap_or_else(|| child.key.clone());
        let order = sql::list(id.iter().map(|column| child.table.columns[*column].of("t")).chain(["t.ctid".into()]));
        if let Some((column, [(header, value)])) = child.lone_split().zip(Some(&own[..])) {
            let separator = sql::literal(child.rules[column].written.split.as_deref().unwrap_or_default());
            let whole = format!(
                "(SELECT CASE WHEN bool_or(strpos(part, {separator}) > 0 OR part LIKE '[%') THEN json_agg(part)::text
                         ELSE string_agg(part, {separator}) END FROM (SELECT ({value})::text AS part {rows} ORDER BY {order}) parts)"
            );
            add(columns, header.clone(), whole);
        } else if !own.is_empty() {
            let values =
                sql::list(own.iter().enumerate().map(|(place, (_, value))| format!("{value} AS c{nth}_{place}")));
            lists.push(format!("(SELECT row_number() OVER (ORDER BY {order}) AS n, {values} {rows}) list{nth}"));
            own.into_iter()
                .enumerate()
                .for_each(|(place, (header, _))| add(columns, header, format!("members.c{nth}_{place}")));
        }
    }
    if !links.is_empty() {
        joined = format!("CROSS JOIN LATERAL (SELECT {}) parent", sql::list(links));
    }
    let Some((first, others)) = lists.split_first() else { return (joined, false) };
    let others = sql::join(others.iter().map(|list| format!("FULL JOIN {list} USING (n)")), " ");
    (format!("{joined} LEFT JOIN LATERAL (SELECT * FROM {first} {others}) members ON true"), true)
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
