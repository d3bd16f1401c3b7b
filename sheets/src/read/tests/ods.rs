use serde_json::json;

use super::build::zip;
use super::{read, refusal};

pub fn book(tables: &str) -> Vec<u8> {
    let hidden = r#"<style:style style:name="off"><style:table-properties table:display="false"/></style:style>"#;
    let body = format!("<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>");
    let content = format!("<office:document-content>{hidden}{body}</office:document-content>");
    zip(&[("mimetype", b"application/vnd.oasis.opendocument.spreadsheet"), ("content.xml", content.as_bytes())])
}

pub fn sheet(name: &str, rows: &str) -> String {
    format!(r#"<table:table table:name="{name}">{}{rows}</table:table>"#, row("", &[text("id"), text("name")]))
}

pub fn row(attributes: &str, cells: &[String]) -> String {
    format!("<table:table-row {attributes}>{}</table:table-row>", cells.concat())
}

pub fn cell(attributes: &str, inside: &str) -> String {
    format!("<table:table-cell {attributes}>{inside}</table:table-cell>")
}

pub fn text(text: &str) -> String {
    cell(r#"office:value-type="string""#, &format!("<text:p>{text}</text:p>"))
}

#[test]
fn cells_give_their_stored_values_and_not_their_looks() {
    let stored = |kind, name, value| {
        cell(&format!(r#"office:value-type="{kind}" office:{name}="{value}""#), "<text:p>x</text:p>")
    };
    let comment = "<office:annotation><text:p>no</text:p></office:annotation>";
    let cases = [
        (stored("percentage", "value", "0.25"), "<0.25>"),
        (stored("date", "date-value", "2024-01-31"), "<2024-01-31>"),
        (stored("time", "time-value", "PT13H05M09.5S"), "<13:05:09.500>"),
        (stored("time", "time-value", "PT36H00M00S"), "<36:00:00>"),
        (stored("boolean", "boolean-value", "false"), "<false>"),
        (cell("", &format!(r#"{comment}<text:p>a<text:s text:c="2"/>&amp;</text:p><text:p>b</text:p>"#)), "a  &\nb"),
        (cell(r#"table:formula="of:=1/0" calcext:value-type="error""#, "<text:p>#DIV/0!</text:p>"), "<#DIV/0!>"),
        (cell(r#"table:formula="of:=1""#, ""), "<unsaved>"),
    ];
    for (cell, shown) in cases {
        assert_eq!(read("a.ods", book(&sheet("Data", &row("", &[cell])))).rows, [format!("2: {shown}")]);
    }
}

#[test]
fn a_formula_that_gave_no_text_is_an_empty_cell() {
    let cells = [text("1"), cell(r#"table:formula="of:=&quot;&quot;""#, "<text:p/>")];
    assert_eq!(read("a.ods", book(&sheet("Data", &row("", &cells)))).rows, ["2: 1"]);
}

#[test]
fn repeats_and_merged_ranges_are_laid_out() {
    let rows = [
        row(r#"table:number-rows-repeated="2""#, &[cell(r#"table:number-columns-repeated="2""#, "<text:p>a</text:p>")]),
        row(r#"table:number-rows-repeated="1000000""#, &[cell(r#"table:number-columns-repeated="16384""#, "")]),
        row("", &[cell(r#"table:number-rows-spanned="2""#, "<text:p>b</text:p>"), text("c")]),
        row("", &["<table:covered-table-cell><text:p>old</text:p></table:covered-table-cell>".into(), text("d")]),
    ];
    let expected = ["2: a | a", "3: a | a", "1000004: b | c", "1000005: b | d"];
    assert_eq!(read("a.ods", book(&sheet("Data", &rows.concat()))).rows, expected);
}

#[test]
fn a_hidden_sheet_is_passed_over() {
    let hidden = sheet("Old", &row("", &[text("1")])).replace("table:name", r#"table:style-name="off" table:name"#);
    assert_eq!(read("a.ods", book(&(hidden + &sheet("Now", &row("", &[text("2")]))))).rows, ["2: 2"]);
}

#[test]
fn a_password_is_refused_by_name() {
    let manifest = b"<manifest:manifest><manifest:encryption-data/></manifest:manifest>";
    let bytes = zip(&[("mimetype", b""), ("META-INF/manifest.xml", manifest), ("content.xml", b"\x93\x01")]);
    assert_eq!(refusal("a.ods", bytes, json!({})).1["code"], "password");
}

#[test]
fn names_count_by_their_namespace_and_not_by_their_prefix() {
    let foreign = r#"<table:table-cell xmlns:table="urn:other"/>"#.to_owned();
    let number = cell(r#"office:value-type="float" office:value="1" table:number-columns-repeated="2""#, "");
    let rows = [row("", &[foreign, number]), row("", &[text(r#"a<text:s text:c="2"/>b"#)])];
    let usual = format!("<office:spreadsheet>{}</office:spreadsheet>", sheet("Data", &rows.concat()));
    // Two prefixes trade places, and the third is the default for elements.
    let swapped = usual.replace("office:", "@").replace("table:", "office:").replace('@', "table:");
    let swapped = swapped.replace("xmlns:table", "xmlns:office").replace("text:c", "t:c").replace("text:", "");
    let bindings = [(":table", "office"), (":office", "table"), ("", "text"), (":t", "text")]
        .map(|(prefix, name)| format!(r#"xmlns{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0""#));
    for content in [usual, format!("<all {}>{swapped}</all>", bindings.join(" "))] {
        assert_eq!(read("a.ods", zip(&[("content.xml", content.as_bytes())])).rows, ["2: <1> | <1>", "3: a  b"]);
    }
}

#[test]
fn shown_text_is_kept_where_it_means_more_than_the_value() {
    for (kind, value, shown, expected) in [
        ("float", r#"value="501""#, "00501", "00501"),
        ("float", r#"value="5550100""#, "555-0100", "555-0100"),
        ("float", r#"value="1200""#, "1,200", "<1200>"),
        ("percentage", r#"value="0.15""#, "15%", "15%"),
        ("date", r#"date-value="2024-03-01""#, "Mar-24", "Mar-24"),
        ("date", r#"date-value="2024-03-24""#, "24-Mar", "<2024-03-24>"),
    ] {
        let cell = cell(&format!(r#"office:value-type="{kind}" office:{value}"#), &format!("<text:p>{shown}</text:p>"));
        assert_eq!(read("a.ods", book(&sheet("Data", &row("", &[cell])))).rows, [format!("2: {expected}")]);
    }
}
