//! The columns that a table may have, with cells for them. PostgreSQL alone judges a cell, so these are spelt in ways
//! that the manual and PostgreSQL read alike.

use super::Row;

#[derive(Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    pub sql_type: &'static str,
    pub not_null: bool,
    pub default: Option<&'static str>,
    /// Whether the template gives its values, so that no file has it.
    pub is_filled: bool,
    pub good: &'static [&'static str],
    pub bad: &'static [&'static str],
}

type Cells = &'static [&'static str];

impl Column {
    pub const fn new(name: &'static str, sql_type: &'static str) -> Self {
        Self { name, sql_type, not_null: false, default: None, is_filled: false, good: &[], bad: &[] }
    }

    pub const fn not_null(self) -> Self {
        Self { not_null: true, ..self }
    }

    /// An empty cell is NULL, or the default if the column is NOT NULL and has one.
    pub fn value<'a>(&self, row: &'a Row) -> Option<&'a str> {
        let cell = row.cell(self.name);
        let stands_for =
            MEANINGS.iter().find(|(column, word, _)| *column == self.name && word.eq_ignore_ascii_case(cell));
        Some(stands_for.map_or(cell, |it| it.2))
            .filter(|cell| !cell.is_empty())
            .or(self.default.filter(|_| self.not_null))
    }

    const fn filled(self) -> Self {
        Self { is_filled: true, ..self }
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

pub const GRADE: Column = Column::new("grade", "varchar(1)").cells(&["", "Good", "POOR", "G"], &["fair"]);
/// Only a lookup that creates rows knows the bad names.
pub const OWNER: Column = Column::new("owner", "text").cells(&["", "Ada", "ADA", "Bob"], &["Zed", "ZED", "Yan"]);
pub const DOUBLE: Column = Column::new("double", "int").filled();
pub const SOURCE: Column = Column::new("source", "text").filled();

/// What the words of a map and the names of a lookup stand for.
const MEANINGS: [(&str, &str, &str); 6] = [
    ("grade", "Good", "G"),
    ("grade", "Poor", "P"),
    ("owner", "Ada", "ada"),
    ("owner", "Bob", "bob"),
    ("owner", "Yan", "yan"),
    ("owner", "Zed", "zed"),
];

pub const EXTRAS: &[Column] = &[
    Column::new("tiny", "real").cells(&["", "0", "-0", "0.1", "NaN"], &["1e39"]),
    Column::new("cash", "money").cells(&["", "12.5", "-3"], &["much"]),
    Column::new("hundreds", "numeric(3, -2)").cells(&["", "0", "1200"], &["100000"]),
    Column::new("mask", "bit(3)").cells(&["", "101", "000"], &["10", "102"]),
    Column::new("bits", "varbit(4)").cells(&["", "1", "0110"], &["01101"]),
    Column::new("blob", "bytea").cells(&["", "\\x00ff", "text"], &["\\xzz"]),
    Column::new("clock", "time(0)").cells(&["", "09:30", "23:59:59"], &["25:00"]),
    Column::new("zoned", "timetz(1)").cells(&["", "09:30+02", "09:30:00.5"], &["25:00"]),
    Column::new("wall", "timestamp(0)").cells(&["", "2024-03-04 09:00", "infinity"], &["2024-13-01 09:00"]),
    Column::new("instant", "timestamptz(3)").cells(&["", "2024-07-01 09:00:00.25", "2024-07-01 09:00Z"], &["soon"]),
    Column::new("lap", "interval minute to second").cells(&["", "3:45", "00:03:45", "59 seconds"], &["100:00"]),
    Column::new("term", "interval year to month").cells(&["", "1-2", "14 months"], &["a while"]),
    Column::new("pause", "interval(1)").cells(&["", "1.5 seconds", "-1 day +2 hours"], &["a while"]),
    Column::new("host", "inet").cells(&["", "192.0.2.1", "192.0.2.1/24"], &["192.0.2"]),
    Column::new("net", "cidr").cells(&["", "192.0.2.0/24", "2001:db8::/32"], &["192.0.2.1/24"]),
    Column::new("mac", "macaddr").cells(&["", "08:00:2b:01:02:03", "0800.2b01.0203"], &["08:00"]),
    Column::new("mac8", "macaddr8").cells(&["", "08:00:2b:01:02:03:04:05"], &["08:00"]),
    Column::new("raw", "json").cells(&["", "{\"a\": 1}", "{\"a\":1}"], &["{a}"]),
    Column::new("route", "jsonpath").cells(&["", "$.a", "$.\"a\""], &["$."]),
    Column::new("markup", "xml").cells(&["", "<a/>", "<a>b</a>"], &["<a>"]),
    Column::new("spot", "point").cells(&["", "(1,2)", "(1.0,2)"], &["(1)"]),
    Column::new("straight", "line").cells(&["", "{1,2,3}"], &["{0,0,1}"]),
    Column::new("segment", "lseg").cells(&["", "[(0,0),(1,1)]"], &["[(0,0)]"]),
    Column::new("frame", "box").cells(&["", "(1,1),(0,0)", "(0,0),(1,1)"], &["(1)"]),
    Column::new("trail", "path").cells(&["", "[(0,0),(1,1)]"], &["[(0)]"]),
    Column::new("shape", "polygon").cells(&["", "((0,0),(1,1),(1,0))"], &["((0))"]),
    Column::new("ring", "circle").cells(&["", "<(0,0),2>"], &["<(0,0),-2>"]),
    Column::new("lexemes", "tsvector").cells(&["", "b a", "a b"], &["a:x"]),
    Column::new("search", "tsquery").cells(&["", "a & b", "a&b"], &["a &"]),
    Column::new("seats", "int4range").cells(&["", "[1,3)", "[1,2]", "empty"], &["[3,1)"]),
    Column::new("band", "numrange").cells(&["", "[1.5,)"], &["[x,)"]),
    Column::new("stay", "daterange").cells(&["", "[2024-03-04,2024-04-03)"], &["[2024-02-30,)"]),
    Column::new("shift", "tstzrange").cells(&["", "[2024-03-04 09:00,)"], &["[soon,)"]),
    Column::new("blocks", "int8multirange").cells(&["", "{[1,3),[2,5)}", "{[1,5)}"], &["{[3,1)}"]),
    Column::new("ident", "name").cells(&["", "abc"], &[]),
    Column::new("letter", "\"char\"").cells(&["", "a"], &[]),
    Column::new("object", "oid").cells(&["", "4294967295"], &["4294967296"]),
    Column::new("lsn", "pg_lsn").cells(&["", "16/B374D848"], &["16"]),
    Column::new("codes", "varchar(2)[]").cells(&["", "{ab,\"c,\"}"], &["{abc}"]),
    Column::new("rates", "numeric(3, 1)[]").cells(&["", "{1.5,2}", "{1.5,2.0}"], &["{100}"]),
    Column::new("days", "date[]").cells(&["", "{2024-03-04}"], &["{2024-02-30}"]),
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
