use rust_xlsxwriter::{DocProperties, Format};
use serde_json::json;

use super::build::{compound, raw_xlsx, workbook, xlsx, zip};
use super::{assert_refused, read, refusal, rows};
use crate::read::CONTINUED_PROPERTY;

const HEADER: &str = r#"<row r="1"><c r="A1" t="inlineStr"><is><t>id</t></is></c></row>"#;

/// Reads these cells, each given from its attributes on, as one column.
fn column(properties: &str, cells: &[&str]) -> Vec<String> {
    let rows: String =
        (2..).zip(cells).map(|(no, cell)| format!(r#"<row r="{no}"><c r="A{no}"{cell}</c></row>"#)).collect();
    let sheet = format!(r#"<dimension ref="A1:A1"/><sheetData>{HEADER}{rows}</sheetData>"#);
    read("a.xlsx", raw_xlsx(properties, &sheet)).rows.iter().map(|row| row.split_once(": ").unwrap().1.into()).collect()
}

#[test]
fn cells_keep_their_kind_whatever_size_the_sheet_declares() {
    let cases = [
        ("><v>0.30000000000000004</v>", "<0.3>"),
        ("><f>1+1</f><v>2</v>", "=2"),
        ("><f>1+1</f>", "<unsaved>"),
        ("><f>1+1</f><v></v>", "<unsaved>"),
        (r#" t="str"><f>A1</f>"#, "<unsaved>"),
        (r#" t="e"><v>#N/A</v>"#, "<#N/A>"),
        (r#" t="e"><v>#SPILL!</v>"#, "<#SPILL!>"),
        (r#" t="b"><v>1</v>"#, "<true>"),
        (r#" t="d"><v>2024-01-31T09:00:00</v>"#, "<2024-01-31 09:00:00>"),
        (r#" t="inlineStr"><is><r><t>0</t></r><r><t>07</t></r><rPh><t>x</t></rPh></is>"#, "007"),
        (r#" t="inlineStr"><is><t>a_x000D_b_x005F_x0041_</t></is>"#, "a\rb_x0041_"),
        (r#" t="str"><f>A1</f><v>a_x000D_&amp;b</v>"#, "a\r&b"),
    ];
    assert_eq!(column("", &cases.map(|(cell, _)| cell)), cases.map(|(_, shown)| shown));
    assert_eq!(column("", &[r#" t="str"><f>""</f><v></v>"#]), [""; 0]);
}

#[test]
fn the_zero_that_a_library_saves_for_a_formula_is_no_value() {
    let mut book = workbook(&[("Data", &[&["id", "qty"]])]);
    let sheet = book.worksheet_from_index(0).unwrap();
    sheet.write(1, 0, 0).unwrap().write_formula(1, 1, "=1+1").unwrap();
    sheet.write_formula(2, 0, "=1+1").unwrap().set_formula_result(2, 0, "2");
    assert_eq!(read("a.xlsx", book.save_to_buffer().unwrap()).rows, ["2: <0> | <unsaved>", "3: =2"]);
    assert_eq!(column(r#"<calcPr calcId="191029"/>"#, &["><f>1-1</f><v>0</v>"]), ["=0"]);
}

#[test]
fn dates_follow_the_workbooks_epoch() {
    let serials = ["45322.5", "45322.9999999999", "59", "60", "0.25", "-1", "2958466"];
    let cells = serials.map(|serial| format!(r#" s="1"><v>{serial}</v>"#));
    let cells = cells.each_ref().map(String::as_str);
    let bad = "<bad date>";
    assert_eq!(
        column("", &cells),
        ["<2024-01-31 12:00:00>", "<2024-02-01>", "<1900-02-28>", bad, "<06:00:00>", bad, bad]
    );
    assert_eq!(column(r#"<workbookPr date1904="1"/>"#, &cells[..1]), ["<2028-02-01 12:00:00>"]);
}

#[test]
fn a_merged_value_holds_for_every_row_that_it_covers() {
    let mut book = workbook(&[("Data", &[&["id", "name"], &["1"], &["2"], &[], &["3"]])]);
    book.worksheet_from_index(0).unwrap().merge_range(1, 1, 3, 1, "a", &Format::new()).unwrap();
    assert_eq!(read("a.xlsx", book.save_to_buffer().unwrap()).rows, ["2: 1 | a", "3: 2 | a", "5: 3"]);
}

#[test]
fn styled_empty_rows_are_not_items_and_far_cells_cost_nothing() {
    let mut book = workbook(&[("Data", &[&["id"], &["1"]])]);
    let (sheet, bold) = (book.worksheet_from_index(0).unwrap(), Format::new().set_bold());
    sheet.write_blank(5, 16_000, &bold).unwrap().write(1_048_575, 0, "2").unwrap();
    assert_eq!(read("a.xlsx", book.save_to_buffer().unwrap()).rows, ["2: 1", "1048576: 2"]);
}

#[test]
fn the_first_visible_sheet_is_read_and_others_with_data_are_named() {
    let mut book = workbook(&[("Old", &[&["id"], &["1"]]), ("Now", &[&["id"], &["2"]]), ("Blank", &[])]);
    book.worksheet_from_index(0).unwrap().set_hidden(true);
    book.worksheet_from_index(1).unwrap().set_active(true);
    let bytes = book.save_to_buffer().unwrap();
    let table = read("a.xlsx", &bytes);
    assert_eq!(table.rows, ["2: 2"]);
    assert_eq!(table.warnings, [r#"only sheet "Now" was read; there is also data in ["Old"]"#]);
    assert_eq!(rows("a.xlsx", &bytes, json!({ "sheet": "old" })), ["2: 1"]);
    let choice = json!({ "code": "sheet", "sheets": ["Old", "Now", "Blank"] });
    assert_eq!(refusal("a.xlsx", &bytes, json!({ "sheet": "New" })).1, choice);
}

#[test]
fn a_cover_sheet_asks_for_another() {
    let (message, data) = refusal("a.xlsx", xlsx(&[("Cover", &[&["Stock"]]), ("Data", &[&["id"]])]), json!({}));
    assert!(message.contains("--sheet"), "{message}");
    assert_eq!(data, json!({ "code": "sheet", "sheets": ["Data", "Cover"] }));
}

#[test]
fn only_a_marked_workbook_goes_on_over_sheets_with_its_header() {
    let sheets: [(&str, &[&[&str]]); 3] = [("A", &[&["id"], &["1"]]), ("B", &[&["id"], &["2"]]), ("C", &[&["note"]])];
    assert_eq!(read("a.xlsx", xlsx(&sheets)).rows, ["2: 1"]);
    let mut book = workbook(&sheets);
    book.set_properties(&DocProperties::new().set_custom_property(CONTINUED_PROPERTY, true));
    let table = read("a.xlsx", book.save_to_buffer().unwrap());
    assert_eq!(table.rows, ["2: 1", "1048578: 2"]);
    assert!(table.warnings[0].ends_with(r#"["C"]"#));
}

#[test]
fn a_workbook_is_read_under_any_name() {
    for name in ["a.xls", "a.et", "a.xlsm", "a.csv", "stdin"] {
        assert_eq!(read(name, xlsx(&[("Data", &[&["id"], &["1"]])])).rows, ["2: 1"]);
    }
}

#[test]
fn what_is_no_readable_workbook_is_refused_by_name() {
    assert_eq!(refusal("a.xlsx", compound("EncryptedPackage", b"x"), json!({})).1["code"], "password");
    assert_refused("a.xlsx", zip(&[("a.csv", b"id"), ("b.csv", b"id")]), "several files");
    assert_refused("a.xls", compound("WordDocument", b"x"), "not a workbook");
    assert_refused("a.xlsx", &xlsx(&[("Data", &[&["id"]])])[..2000], "damaged");
    assert_refused("a.xlsx", raw_xlsx("", &format!(r#"<sheetData>{HEADER}<row r="2"><c r="A2"><v>1"#)), "damaged");
}
