//! xls and xlsb, put together record by record.

use serde_json::json;

use super::build::{compound, relation, zip};
use super::{assert_refused, read, refusal};

pub fn shorts(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn longs(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn biff(kind: u16, fields: &[&[u8]]) -> Vec<u8> {
    [shorts(&[kind, fields.concat().len() as u16]), fields.concat()].concat()
}

/// `globals` are further records of the workbook. Style 1 is a date.
pub fn xls(globals: &[u8]) -> Vec<u8> {
    xls_with_formula(globals, 0x6)
}

fn xls_with_formula(globals: &[u8], formula: u16) -> Vec<u8> {
    compound("Workbook", &xls_records(globals, formula, &[]))
}

/// The records of a workbook that has the last of these shared strings in so many further rows.
pub fn xls_with_strings(strings: &[&str], rows: u16) -> Vec<u8> {
    // Each string's second half is in a record of its own.
    let mut table = biff(0xfc, &[&longs(&[0, strings.len() as u32])]);
    for text in strings {
        let (start, end) = text.as_bytes().split_at(text.len() / 2);
        table.extend([biff(0x3c, &[&shorts(&[text.len() as u16]), &[0], start]), biff(0x3c, &[&[0], end])].concat());
    }
    let cell = |row| biff(0xfd, &[&shorts(&[row, 0, 0]), &longs(&[strings.len() as u32 - 1])]);
    let numbers = biff(0xbd, &[&shorts(&[4, 0, 0, 6, 0, 0, 10, 0, 1])]);
    xls_records(&table, 0x6, &[numbers, (5..5 + rows).flat_map(cell).collect()].concat())
}

/// `cells` are further records of the sheet.
fn xls_records(globals: &[u8], formula: u16, cells: &[u8]) -> Vec<u8> {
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
        cells.to_vec(),
        biff(0xa, &[]),
    ];
    records.concat()
}

pub fn record(kind: u16, fields: &[&[u8]]) -> Vec<u8> {
    let varint = |value: usize| {
        let rests = std::iter::successors(Some(value), |rest| (*rest > 0x7f).then_some(rest >> 7));
        rests.map(|rest| (rest & 0x7f) as u8 | if rest > 0x7f { 0x80 } else { 0 }).collect()
    };
    [varint(kind.into()), varint(fields.concat().len()), fields.concat()].concat()
}

pub fn wide(text: &str) -> Vec<u8> {
    let units: Vec<u16> = text.encode_utf16().collect();
    [longs(&[units.len() as u32]), shorts(&units)].concat()
}

pub fn xlsb() -> Vec<u8> {
    xlsb_with("a", &[], &[])
}

/// A workbook that has this shared string in so many further rows.
pub fn xlsb_with_string(shared: &str, rows: u32) -> Vec<u8> {
    let row = |index| [record(0, &[&longs(&[index]), &[0; 21]]), record(7, &[&longs(&[0, 0, 0])])].concat();
    xlsb_with(shared, &[], &(4..4 + rows).flat_map(row).collect::<Vec<_>>())
}

/// `names` are further records of the workbook, and `cells` of the sheet.
fn xlsb_with(shared: &str, names: &[u8], cells: &[u8]) -> Vec<u8> {
    let strings = [record(0x9f, &[&longs(&[1, 1])]), record(0x13, &[&[0], &wide(shared)])];
    let row = |index| record(0, &[&longs(&[index]), &[0; 21]]);
    let text = |column, text| record(6, &[&longs(&[column, 0]), &wide(text)]);
    let book = [
        record(0x9c, &[&longs(&[0, 1]), &wide("r1"), &wide("Data")]),
        record(0x90, &[]),
        names.to_vec(),
        record(0x84, &[]),
    ];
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
        cells.to_vec(),
        record(0x92, &[]),
        record(0xb1, &[&longs(&[1])]),
        record(0xb0, &[&longs(&[1, 2, 1, 1])]),
        record(0xb2, &[]),
        record(0x82, &[]),
    ];
    zip(&[
        ("_rels/.rels", relation("officeDocument", "xl/workbook.bin").as_bytes()),
        ("xl/sharedStrings.bin", &strings.concat()),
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
    let text = [biff(0x207, &[&[2, 0, 0, b'a']]), biff(0x3c, &[&[0, b'b']])].concat();
    assert_refused("a.xls", compound("Workbook", &xls_records(&[], 0x6, &text)), "save it as xlsx");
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

/// The number 2 inside as many subexpressions as fit, each of which calamine would read by recursion.
fn nested_formula() -> Vec<u8> {
    let heads = (1..=21_000).rev().flat_map(|depth| [vec![0x29], shorts(&[3 * depth])].concat());
    heads.chain([0x1e, 2, 0]).collect()
}

#[test]
fn a_deeply_nested_formula_overflows_no_stack() {
    let (tokens, value) = (nested_formula(), 2_f64.to_le_bytes());
    let cell = biff(0x6, &[&shorts(&[4, 0, 0]), &value, &[0; 6], &shorts(&[tokens.len() as u16]), &tokens]);
    assert_eq!(read("a.xls", compound("Workbook", &xls_records(&[], 0x6, &cell))).rows[3], "5: =2");

    let tokens = [longs(&[tokens.len() as u32]), tokens].concat();
    let cell = record(9, &[&longs(&[1, 0]), &value, &[0, 0], &tokens]);
    assert_eq!(read("a.xlsb", xlsb_with("a", &[], &cell)).rows[2], "4: <#N/A> | =2");
    let name = record(0x27, &[&[0; 9], &wide("name"), &tokens]);
    assert_eq!(read("a.xlsb", xlsb_with("a", &name, &[])).rows.len(), 3);
}

#[test]
fn a_number_format_that_carries_meaning_is_shown_in_both_binary_formats() {
    let format = biff(0x41e, &[&shorts(&[164, 3]), &[0], b"000"]);
    // The first style is that of cells which name none.
    let padded = [format, biff(0xe0, &[&shorts(&[0, 164]), &[0; 16]])].concat();
    assert_eq!(read("a.xls", xls(&padded)).rows[0], "2: 007 | a");

    let styles = [
        record(0x267, &[&longs(&[1])]),
        record(0x2c, &[&shorts(&[164]), &wide("000")]),
        record(0x269, &[&longs(&[1])]),
        record(0x2f, &[&shorts(&[0, 164]), &[0; 12]]),
    ];
    assert_eq!(read("a.xlsb", styled(xlsb(), &styles.concat())).rows[0], "2: 007 | a");
}

fn styled(xlsb: Vec<u8>, styles: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new_append(std::io::Cursor::new(xlsb)).unwrap();
    archive.start_file("xl/styles.bin", zip::write::SimpleFileOptions::default()).unwrap();
    std::io::Write::write_all(&mut archive, styles).unwrap();
    archive.finish().unwrap().into_inner()
}

#[test]
fn an_xlsb_number_is_what_its_format_makes_of_it_whatever_other_styles_hold() {
    // This colour's bytes spell the record that starts the cells' styles.
    let font = record(0x2b, &[&[0xe9, 0x04, 0x01, 0xff]]);
    let formats = [
        ("General", "<7>"),
        ("0.0E+00;d", "<7>"),
        (r#"[Red]#,##0_d\ "days""#, "<7>"),
        ("[>0]yyyy-mm-dd;;", "<1900-01-07>"),
        ("[$-411]ge", "<1900-01-07>"),
        ("[h]:mm", "<168:00:00>"),
    ];
    for (format, cell) in formats {
        let own = record(0x2c, &[&shorts(&[164]), &wide(format)]);
        let styles = [own, font.clone(), record(0x269, &[&longs(&[1])]), record(0x2f, &[&shorts(&[0, 164]), &[0; 12]])];
        assert_eq!(read("a.xlsb", styled(xlsb(), &styles.concat())).rows[0], format!("2: {cell} | a"), "{format}");
    }
}

#[test]
fn xlsb_gives_packed_numbers_rich_text_and_cells_that_name_no_column() {
    let row = |index| record(0, &[&longs(&[index]), &[0; 21]]);
    let cells = [
        row(4),
        record(0x2, &[&longs(&[0, 0, (-1999_i32 << 2 | 3) as u32])]),
        record(0x3e, &[&longs(&[1, 0]), &[0], &wide("bold")]),
        row(5),
        record(0xd, &[&longs(&[0, (1.5_f64.to_bits() >> 32) as u32])]),
        record(0x12, &[&longs(&[0, 0])]),
    ];
    assert_eq!(read("a.xlsb", xlsb_with("b", &[], &cells.concat())).rows[3..], ["5: <-19.99> | bold", "6: <1.5> | b"]);
}
