//! xls and xlsb, put together record by record.

use serde_json::json;

use super::build::{compound, relation, zip};
use super::{assert_refused, read, refusal};

fn shorts(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn longs(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn biff(kind: u16, fields: &[&[u8]]) -> Vec<u8> {
    [shorts(&[kind, fields.concat().len() as u16]), fields.concat()].concat()
}

/// `globals` are further records of the workbook. Style 1 is a date.
pub fn xls(globals: &[u8]) -> Vec<u8> {
    xls_with_formula(globals, 0x6)
}

fn xls_with_formula(globals: &[u8], formula: u16) -> Vec<u8> {
    let begin = |part| biff(0x809, &[&shorts(&[0x600, part, 0, 0, 0, 0, 0, 0])]);
    let style = |format| biff(0xe0, &[&shorts(&[0, format]), &[0; 16]]);
    let label =
        |row, column, text: &str| biff(0x204, &[&shorts(&[row, column, 0, text.len() as u16]), &[0], text.as_bytes()]);
    let number = |row, column, style, value: f64| biff(0x203, &[&shorts(&[row, column, style]), &value.to_le_bytes()]);
    let book = |sheet_at| {
        let sheet = biff(0x85, &[&longs(&[sheet_at]), &[0, 0, 4, 0], b"Data"]);
        [begin(5), globals.to_vec(), style(0), style(14), sheet, biff(0xa, &[])].concat()
    };
    let records = [
        book(book(0).len() as u32),
        begin(0x10),
        label(0, 0, "id"),
        label(0, 1, "name"),
        number(1, 0, 0, 7.0),
        label(1, 1, "a"),
        number(2, 0, 1, 45322.0),
        biff(formula, &[&shorts(&[3, 0, 0]), &2_f64.to_le_bytes(), &[0; 6], &shorts(&[3]), &[0x1e, 2, 0]]),
        biff(0x205, &[&shorts(&[3, 1, 0]), &[0x2a, 1]]),
        biff(0xe5, &[&shorts(&[1, 1, 2, 1, 1])]),
        biff(0xa, &[]),
    ];
    compound("Workbook", &records.concat())
}

pub fn xlsb() -> Vec<u8> {
    let record = |kind: u16, fields: &[&[u8]]| {
        let kind = if kind < 0x80 { vec![kind as u8] } else { vec![kind as u8 | 0x80, (kind >> 7) as u8] };
        [kind, vec![fields.concat().len() as u8], fields.concat()].concat()
    };
    let wide = |text: &str| [longs(&[text.len() as u32]), shorts(&text.encode_utf16().collect::<Vec<_>>())].concat();
    let row = |index| record(0, &[&longs(&[index]), &[0; 21]]);
    let text = |column, text| record(6, &[&longs(&[column, 0]), &wide(text)]);
    let book = [record(0x9c, &[&longs(&[0, 1]), &wide("r1"), &wide("Data")]), record(0x90, &[]), record(0x84, &[])];
    let sheet = [
        record(0x81, &[]),
        record(0x94, &[&longs(&[0, 2, 0, 1])]),
        record(0x91, &[]),
        row(0),
        text(0, "id"),
        text(1, "name"),
        row(1),
        record(5, &[&longs(&[0, 0]), &7_f64.to_le_bytes()]),
        text(1, "a"),
        row(2),
        record(9, &[&longs(&[0, 0]), &2_f64.to_le_bytes(), &[0, 0], &longs(&[3]), &[0x1e, 2, 0], &longs(&[0])]),
        row(3),
        record(11, &[&longs(&[0, 0]), &[0x2a, 0, 0], &longs(&[2]), &[0x1c, 0x2a], &longs(&[0])]),
        record(0x92, &[]),
        record(0xb1, &[&longs(&[1])]),
        record(0xb0, &[&longs(&[1, 2, 1, 1])]),
        record(0xb2, &[]),
        record(0x82, &[]),
    ];
    zip(&[
        ("_rels/.rels", relation("officeDocument", "xl/workbook.bin").as_bytes()),
        ("xl/workbook.bin", &book.concat()),
        ("xl/_rels/workbook.bin.rels", relation("worksheet", "worksheets/sheet1.bin").as_bytes()),
        ("xl/worksheets/sheet1.bin", &sheet.concat()),
    ])
}

#[test]
fn xls_gives_numbers_dates_formulas_errors_and_merged_values() {
    assert_eq!(read("a.xlsx", xls(&[])).rows, ["2: <7> | a", "3: <2024-01-31> | a", "4: =2 | <#N/A>"]);
    assert_eq!(read("a.xls", xls(&biff(0x22, &[&[1, 0]]))).rows[1], "3: <2028-02-01> | a");
}

#[test]
fn an_xls_formula_of_an_older_record_type_is_not_lost() {
    for formula in [0x206, 0x406] {
        assert_eq!(read("a.xls", xls_with_formula(&[], formula)).rows[2], "4: =2 | <#N/A>");
    }
}

#[test]
fn an_xls_formulas_text_of_several_records_is_never_cut_short() {
    assert_refused(
        "a.xls",
        xls(&[biff(0x207, &[&[2, 0, 0, b'a']]), biff(0x3c, &[&[0, b'b']])].concat()),
        "save it as xlsx",
    );
}

#[test]
fn xls_with_any_encryption_is_refused_by_name() {
    for method in [0, 1] {
        assert_eq!(refusal("a.xls", xls(&biff(0x2f, &[&shorts(&[method, 1, 1])])), json!({})).1["code"], "password");
    }
}

#[test]
fn xlsb_gives_numbers_formulas_errors_and_merged_values() {
    assert_eq!(read("a.xlsb", xlsb()).rows, ["2: <7> | a", "3: =2 | a", "4: <#N/A>"]);
}
