//! The columns that a table may have, with cells for them. PostgreSQL alone judges a cell, so these are spelt in ways
//! that the manual and PostgreSQL read alike.

use super::Row;

#[derive(Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    pub sql_type: &'static str,
    pub not_null: bool,
    pub default: Option<&'static str>,
    pub good: &'static [&'static str],
    pub bad: &'static [&'static str],
}

type Cells = &'static [&'static str];

impl Column {
    pub const fn new(name: &'static str, sql_type: &'static str) -> Self {
        Self { name, sql_type, not_null: false, default: None, good: &[], bad: &[] }
    }

    pub const fn not_null(self) -> Self {
        Self { not_null: true, ..self }
    }

    /// An empty cell is NULL, or the default if the column is NOT NULL and has one.
    pub fn value<'a>(&self, row: &'a Row) -> Option<&'a str> {
        Some(row.cell(self.name)).filter(|cell| !cell.is_empty()).or(self.default.filter(|_| self.not_null))
    }

    const fn default(self, value: &'static str) -> Self {
        Self { default: Some(value), ..self }
    }

    const fn cells(self, good: Cells, bad: Cells) -> Self {
        Self { good, bad, ..self }
    }
}

pub const NAME: Column = Column::new("name", "text").not_null().cells(&["Ann", "ann", "O'Neil, \"Bo\"", "李"], &[""]);
/// Triggers and the policy act on certain notes.
pub const NOTE: Column = Column::new("note", "text").cells(&["", "a\\b", "two\nlines", "NULL"], &[]);
pub const QTY: Column = Column::new("qty", "int").cells(&["", "0", "7", "20"], &["x", "-7", "-7", "30", "60", "600"]);
/// With a stored `qty`, a low `cap` breaks the check of both.
pub const CAP: Column = Column::new("cap", "int").default("50").cells(&["", "25", "700"], &["5"]);
pub const SITE: Column = Column::new("site", "int").cells(&["", "1", "2", "3"], &["9", "9", "4", "4", "8"]);

pub const EXTRAS: &[Column] = &[
    Column::new("small", "smallint").cells(&["", "-7", "32767"], &["32768", "one"]),
    Column::new("big", "bigint").default("3").cells(&["", "0", "9223372036854775807"], &["9223372036854775808"]),
    Column::new("price", "numeric(8, 2)").cells(&["", "12.5", "12.50", "999999.99"], &["1000000.00"]),
    Column::new("amount", "numeric").cells(&["", "1.5", "1.50", "NaN"], &["much"]),
    Column::new("ratio", "double precision").cells(&["", "0.1", "-2.5", "Infinity"], &["1e999"]),
    Column::new("short", "varchar(4)").cells(&["", "007", "ÄÖÜß"], &["fiver"]),
    Column::new("padded", "char(4)").cells(&["", "ab", "abcd"], &["fiver"]),
    Column::new("day", "date").cells(&["", "2024-02-29", "1999-12-31", "infinity"], &["2023-02-29"]),
    Column::new("moment", "timestamptz")
        .cells(&["", "2024-01-31 09:00", "2024-01-31 01:00Z", "2024-01-31 09:00+02"], &["2024-01-31 25:00"]),
    Column::new("span", "interval").cells(&["", "1 day", "24 hours"], &["a while"]),
    Column::new("flag", "boolean").not_null().default("false").cells(&["", "yes", "t", "0"], &["perhaps"]),
    Column::new("state", "text").not_null().default("new").cells(&["", "new", "old"], &[]),
    Column::new("memo", "text").default("none").cells(&["", "none", "some"], &[]),
    Column::new("uid", "uuid").cells(&["", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"], &["a0eebc99"]),
    Column::new("doc", "jsonb").cells(&["", "null", "{\"a\": 1}", "{\"a\":1.0}"], &["{a}"]),
    Column::new("tags", "int[]").cells(&["", "{}", "{1,NULL}"], &["{x}"]),
    Column::new("mood", "ext.mood").cells(&["", "calm", "cross"], &["glad"]),
    Column::new("even", "ext.even").cells(&["", "2", "4"], &["3"]),
    Column::new("mail", "ext.citext").cells(&["", "a@b.c", "A@B.C"], &[]),
    Column::new("word", "text COLLATE ext.nocase").cells(&["", "word", "WORD"], &[]),
];
