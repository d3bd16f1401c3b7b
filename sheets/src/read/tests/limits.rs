use serde_json::{Value, json};

use super::build::{gzip, raw_xlsx, xlsx};
use super::{binary, ods, refusal, try_read};

/// The file is read where the limit is `enough`, and refused by the limit's name where it is one less.
#[track_caller]
fn assert_edge(name: &str, bytes: impl AsRef<[u8]>, limit: &str, enough: u64) {
    try_read(name, &bytes, settings(name, json!({ limit: enough }))).unwrap();
    assert_passes(name, bytes, limit, json!({ limit: enough - 1 }));
}

#[track_caller]
pub fn assert_passes(name: &str, bytes: impl AsRef<[u8]>, limit: &str, limits: Value) {
    let (message, data) = refusal(name, bytes, settings(name, limits));
    assert_eq!(data, json!({ "code": "limit", "limit": limit }), "{name}: {message}");
    assert!(message.contains(&format!("limits.{limit}")), "{message}");
}

fn settings(name: &str, limits: Value) -> Value {
    json!({ "limits": limits, "record": name.ends_with(".xml").then_some("row") })
}

#[test]
fn rows_columns_and_cells_are_limited_in_every_format() {
    let ods_rows = ods::row(r#"table:number-rows-repeated="2""#, &[ods::text("1"), ods::text("长ab")]);
    let files = [
        ("a.csv", "id,name\n1,长ab\n\n2,\"长ab\"\n".into()),
        ("a.jsonl", "{\"id\":1}\n{\"name\":\"长ab\"}".into()),
        ("a.json", r#"[{"id":1},{"name":"长ab"}]"#.into()),
        ("a.xml", "<all><row id='1'/><row><name>长ab</name></row></all>".into()),
        ("a.xlsx", xlsx(&[("Data", &[&["id", "name"], &["1", "长ab"], &["2"]])])),
        ("a.ods", ods::book(&ods::sheet("Data", &ods_rows))),
    ];
    for (name, bytes) in files {
        assert_edge(name, &bytes, "rows", 2);
        assert_edge(name, &bytes, "columns", 2);
        assert_edge(name, &bytes, "cell_bytes", 5);
    }
}

#[test]
fn too_many_rows_are_refused_also_after_a_start_of_long_ones() {
    let long_rows = format!("1,{}\n", "x".repeat(10_000)).repeat(500);
    assert_edge("a.csv", ["id,name\n", &long_rows, &"2,y\n".repeat(1_500)].concat(), "rows", 2_000);
}

#[test]
fn empty_cells_may_pad_a_row_to_a_spreadsheets_width() {
    let padded = |cells: usize| format!("id,name\n1{}", ",".repeat(cells - 1));
    assert_eq!(try_read("a.csv", padded(16_384), json!({})).unwrap().rows, ["2: 1"]);
    assert_passes("a.csv", padded(16_385), "columns", json!({}));
}

#[test]
fn a_files_size_counts_unpacked() {
    let text = ["id\n", &"1\n".repeat(1000)].concat();
    assert_edge("a.csv", &text, "file_bytes", 2003);
    assert_edge("a.csv.gz", gzip(&text), "file_bytes", 2003);
    assert_edge("a.csv.gz", [gzip(&text), gzip("2\n")].concat(), "file_bytes", 2005);
}

#[test]
fn nesting_is_limited() {
    assert_edge("a.json", r#"[{"id":[["[["]]}]"#, "depth", 3);
    assert_edge("a.jsonl", r#"{"id":[["[["]]}"#, "depth", 3);
    assert_edge("a.xml", "<all><row><id>1</id></row></all>", "depth", 3);
    assert_passes("a.json", "[".repeat(100_000), "depth", json!({}));
    assert_passes("a.jsonl", format!("{{\"id\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000)), "depth", json!({}));
}

#[test]
fn a_workbook_is_limited_by_what_it_unpacks_to() {
    let bytes = xlsx(&[("Data", &[&["id"], &[&"x".repeat(30_000)]])]);
    assert_passes("a.xlsx", &bytes, "workbook_bytes", json!({ "workbook_bytes": 30_000 }));
    assert_passes("a.xlsx", &bytes, "shared_strings_bytes", json!({ "shared_strings_bytes": 30_000 }));
}

#[test]
fn workbooks_that_load_whole_are_limited_in_cells() {
    assert_passes("a.xls", binary::xls(&[]), "loaded_cells", json!({ "loaded_cells": 4 }));
    let wide = ods::cell(r#"table:number-columns-repeated="1000""#, "<text:p>a</text:p>");
    let rows = ods::row(r#"table:number-rows-repeated="1000000""#, &[wide]);
    assert_passes("a.ods", ods::book(&ods::sheet("Data", &rows)), "loaded_cells", json!({}));
}

#[test]
fn a_huge_cell_is_refused_before_a_parser_holds_it() {
    let huge = "x".repeat(9 << 20);
    let sheet = format!(r#"<sheetData><row><c t="inlineStr"><is><t>{huge}</t></is></c></row></sheetData>"#);
    assert_passes("a.xlsx", raw_xlsx("", &sheet), "cell_bytes", json!({}));
    assert_passes("a.xml", format!("<all><row id='{huge}'/></all>"), "cell_bytes", json!({}));
    assert_passes("a.csv", format!("id\n\"{huge}"), "cell_bytes", json!({}));
    let spaces = ods::row("", &[ods::text(r#"a<text:s text:c="4000000000"/>b"#)]);
    assert_passes("a.ods", ods::book(&ods::sheet("Data", &spaces)), "cell_bytes", json!({}));
}
