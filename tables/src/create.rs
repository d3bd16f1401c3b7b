//! A new table for a file: its statement, from the columns that the file is found to have.

use sqlx::PgConnection;
use waybill_messages::Message;
use waybill_sheets::infer::{Column, Inferred};

use crate::sql;

/// The words that PostgreSQL does not take as a column's name without quotes.
const RESERVED: &str = "all analyse analyze and any array as asc asymmetric authorization binary both case cast check \
    collate collation column concurrently constraint create cross current_catalog current_date current_role current_schema \
    current_time current_timestamp current_user default deferrable desc distinct do else end except false fetch for foreign \
    freeze from full grant group having ilike in initially inner intersect into is isnull join lateral leading left like limit \
    localtime localtimestamp natural not notnull null offset on only or order outer overlaps placing primary references \
    returning right select session_user similar some symmetric system_user table tablesample then to trailing true union \
    unique user using variadic verbose when where window with";

pub struct NewTable {
    /// As SQL spells it.
    name: String,
    /// With its capitals, under which an import would find another table first.
    written: String,
    statements: String,
    /// The column that could be its key, if it has none.
    pub suggested_key: Option<String>,
}

impl NewTable {
    /// `table` is written as an import takes it, and `key` names the columns of a primary key, if one is wanted.
    pub fn new(table: &str, inferred: &Inferred, key: &[String]) -> Result<Self, Message> {
        let parts = sql::split(table).filter(|parts| matches!(parts.len(), 1 | 2));
        let parts = parts.ok_or_else(|| message!(not_a_table_name, text = quoted(&table)))?;
        let written = sql::join(parts.iter().map(|part| spelt(part)), ".");
        let name = if table.contains('"') {
            written.clone()
        } else {
            sql::join(parts.iter().map(|part| spelt(&part.to_lowercase())), ".")
        };
        let columns = &inferred.columns;
        let key = key.iter().map(|wanted| key_column(columns, wanted).map(spelt)).collect::<Result<Vec<_>, _>>()?;

        let width = columns.iter().map(|column| spelt(&column.name).chars().count()).max().unwrap_or(0);
        let lines =
            columns.iter().map(|column| format!("    {:width$} {}", spelt(&column.name), column.column_type.sql()));
        let lines = lines.chain((!key.is_empty()).then(|| format!("    PRIMARY KEY ({})", sql::list(&key))));
        let mut statements = format!("CREATE TABLE {name} (\n{}\n);\n", sql::join(lines, ",\n"));
        // A header matches a column's comment too.
        for (column, header) in columns.iter().filter_map(|column| Some((&column.name, column.header.as_ref()?))) {
            statements += &format!("COMMENT ON COLUMN {name}.{} IS {};\n", spelt(column), text(header));
        }
        let suggested_key = inferred.key.filter(|_| key.is_empty()).map(|column| columns[column].name.clone());
        Ok(Self { name, written, statements, suggested_key })
    }

    pub fn sql(&self) -> &str {
        &self.statements
    }

    /// The statement that would make the suggested key the table's.
    pub fn key_sql(&self) -> Option<String> {
        self.suggested_key
            .as_ref()
            .map(|column| format!("ALTER TABLE {} ADD PRIMARY KEY ({});", self.name, spelt(column)))
    }

    /// Returns false if a table has that name already, be it further along the search path.
    pub async fn create(&self, db: &mut PgConnection) -> sqlx::Result<bool> {
        let is_free = sql::query("SELECT WHERE to_regclass($1) IS NULL AND to_regclass($2) IS NULL")
            .bind(&self.name)
            .bind(&self.written)
            .fetch_optional(&mut *db)
            .await?
            .is_some();
        if is_free {
            // Statements that are sent together are one transaction.
            sql::run(db, &self.statements).await?;
        }
        Ok(is_free)
    }
}

fn key_column<'c>(columns: &'c [Column], wanted: &str) -> Result<&'c str, Message> {
    let names = || columns.iter().map(|column| column.name.as_str());
    let found = names().find(|name| *name == wanted || *name == wanted.to_lowercase());
    found.ok_or_else(|| message!(key_not_in_new_table, wanted = quoted(&wanted), names = sql::list(names())))
}

/// In quotes only where it needs them.
fn spelt(name: &str) -> String {
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && name.starts_with(|c: char| !c.is_ascii_digit())
        && RESERVED.split(' ').all(|word| word != name);
    if is_plain { name.to_owned() } else { sql::ident(name) }
}

/// A literal on one line, with nothing in it that a terminal would obey.
fn text(text: &str) -> String {
    if !text.contains(|c: char| c == '\\' || c.is_control()) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let spell = |c: char| if c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    sql::literal(text).chars().map(spell).collect()
}
