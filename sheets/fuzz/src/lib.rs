//! What the targets share. Any input must be read or refused, with no panic, in bounded time and memory.

use std::io::{Cursor, Write};

use serde_json::{Value, json};
use waybill_sheets::read::{Cell, Input, Row};
use waybill_sheets::values::{ColumnReader, ColumnType, LonePoint, Reading, ValueOptions};
use zip::write::SimpleFileOptions;

/// Parts an input into a workbook's files, or into a pattern and its text.
pub const BOUNDARY: &[u8] = b"\n--\n";

pub fn parts(mut data: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = data.windows(BOUNDARY.len()).position(|window| window == BOUNDARY).unwrap_or(data.len());
        let part = &data[..end];
        data = data.get(end + BOUNDARY.len()..).unwrap_or_default();
        Some(part)
    })
}

pub fn zip<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(name, SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// The limits are low, so that a file which repeats its rows costs little.
pub fn read_file(name: &str, bytes: &[u8], options: Value) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let limits =
        json!({ "rows": 2000, "loaded_cells": 50_000, "workbook_bytes": 8 << 20, "shared_strings_bytes": 8 << 20 });
    let (options, limits) = (serde_json::from_value(options).unwrap(), serde_json::from_value(limits).unwrap());
    let mut input = Input::new(file.path().into(), name.into(), options, limits);
    let Ok(mut sheet) = input.open(&|header| ["id", "name"].contains(&header)) else { return };
    let (mut row, mut last) = (Row::default(), 0);
    while let Ok(true) = sheet.read(&mut row) {
        assert!(row.number() > last, "the rows are out of order");
        last = row.number();
        (0..row.cells().len()).for_each(|column| drop(row.shown(column).to_string()));
    }
}

/// The value that a text gives must, read again, give itself.
pub fn read_text(text: &str, column_type: &ColumnType, options: &ValueOptions) {
    let read = |text: &str, options: &ValueOptions| {
        let (mut reader, mut value) = (ColumnReader::new(column_type.clone(), options), String::new());
        (reader.read_alone(Cell::Text(text), LonePoint::Decimal, &mut value) == Reading::Value).then_some(value)
    };
    if let Some(value) = read(text, options) {
        let plain =
            ValueOptions { decimal: Some(waybill_sheets::values::DecimalMark::Point), ..ValueOptions::default() };
        assert_eq!(read(&value, &plain).as_ref(), Some(&value), "{text:?} as {column_type:?}");
    }
}
