//! Each test builds its own file, and compares the rows as `number: cell | cell`.

pub(crate) mod binary;
mod bombs;
pub(crate) mod build;
mod damage;
mod delimited;
mod keyed;
mod layout;
mod limits;
pub(crate) mod ods;
mod xlsx;

use serde_json::{Value, json};

use super::{Cell, Limits, Result, Row, Sheet, normalize};
use crate::ReadOptions;

const COLUMNS: [&str; 5] = ["id", "name", "note", "qty", "名称"];

#[derive(Debug)]
struct Table {
    headers: Vec<String>,
    rows: Vec<String>,
    warnings: Vec<String>,
}

/// `settings` holds the fields of [`ReadOptions`], and those of [`Limits`] under `limits`.
fn try_read(name: &str, bytes: impl AsRef<[u8]>, mut settings: Value) -> Result<Table> {
    let limits = settings.as_object_mut().unwrap().remove("limits").unwrap_or(json!({}));
    let limits: Limits = serde_json::from_value(limits).unwrap();
    // As a flag gives it, unchecked.
    let encoding = settings.as_object_mut().unwrap().remove("encoding").map(|label| label.as_str().unwrap().to_owned());
    let options = ReadOptions { encoding, ..serde_json::from_value(settings).unwrap() };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let mut sheet =
        Sheet::open(file.path(), name, &options, &limits, &|header| COLUMNS.contains(&&*normalize(header)))?;
    let (mut row, mut rows) = (Row::default(), Vec::new());
    while sheet.read(&mut row)? {
        rows.push(show(&row));
    }
    Ok(Table {
        headers: sheet.headers().to_vec(),
        rows,
        warnings: sheet.warnings().iter().map(|warning| warning.sentence().english()).collect(),
    })
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Table {
    try_read(name, bytes, json!({})).unwrap()
}

fn rows(name: &str, bytes: impl AsRef<[u8]>, settings: Value) -> Vec<String> {
    try_read(name, bytes, settings).unwrap().rows
}

/// The message and data of the error that fails the task.
fn refusal(name: &str, bytes: impl AsRef<[u8]>, settings: Value) -> (String, Value) {
    let error = try_read(name, bytes, settings).unwrap_err();
    (error.to_string(), json!(error.hint().unwrap()))
}

#[track_caller]
fn assert_refused(name: &str, bytes: impl AsRef<[u8]>, words: &str) {
    let (message, _) = refusal(name, bytes, json!({}));
    assert!(message.contains(words), "{message}");
}

fn show(row: &Row) -> String {
    if let Some(fault) = row.fault() {
        return format!("{}: {}", row.number(), fault.code());
    }
    let cells = (0..row.cells().len()).map(|column| match row.shown(column) {
        Cell::Empty => "-".to_owned(),
        Cell::Text(text) => text.to_owned(),
        cell @ Cell::Number { computed: true, .. } => format!("={cell}"),
        Cell::Unsaved => "<unsaved>".to_owned(),
        Cell::BadDate(_) => "<bad date>".to_owned(),
        cell => format!("<{cell}>"),
    });
    format!("{}: {}", row.number(), cells.collect::<Vec<_>>().join(" | "))
}

#[test]
fn headers_compare_without_case_width_spaces_and_marks() {
    for header in ["Order No", "ORDER_NO", "order-no *", "Ｏｒｄｅｒ　Ｎｏ", "\u{feff}order\nno"] {
        assert_eq!(normalize(header), "orderno");
    }
    assert_ne!(normalize("-"), normalize(""));
}
