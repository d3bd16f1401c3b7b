//! Small files that would take much memory, or expand to many bytes.

use serde_json::json;

use super::build::{RELATIONS, compound, relation, zip};
use super::limits::assert_passes;
use super::{assert_refused, binary, ods, rows, try_read};
use crate::ReadOptions;
use crate::read::{Limits, Row, Sheet};

const HEADER: &str = r#"<row><c t="inlineStr"><is><t>id</t></is></c><c t="inlineStr"><is><t>name</t></is></c></row>"#;

/// An xlsx workbook none of whose parts has its usual name. `more` are further parts, or replace the main one.
fn renamed(sheet: impl AsRef<[u8]>, more: &[(&str, &str)]) -> Vec<u8> {
    let main = format!(r#"<workbook xmlns:r="{RELATIONS}"><sheets><sheet name="Data" r:id="r1"/></sheets></workbook>"#);
    let (root, links) = (relation("officeDocument", "a/b.png"), relation("worksheet", "c.png"));
    let mut parts =
        vec![("_rels/.rels", root.as_bytes()), ("a/_rels/b.png.rels", links.as_bytes()), ("a/c.png", sheet.as_ref())];
    parts.extend(more.iter().map(|(name, text)| (*name, text.as_bytes())));
    if more.iter().all(|(name, _)| *name != "a/b.png") {
        parts.push(("a/b.png", main.as_bytes()));
    }
    zip(&parts)
}

fn sheet(rows: &str, after: &str) -> String {
    format!("<worksheet><sheetData>{HEADER}{rows}</sheetData>{after}</worksheet>")
}

/// A workbook that has this shared string in so many rows.
fn shared(text: &str, rows: usize) -> Vec<u8> {
    let strings = format!(r#"<sst><si><t xml:space="preserve">{text}</t></si></sst>"#);
    renamed(sheet(&r#"<row><c t="s"><v>0</v></c></row>"#.repeat(rows), ""), &[("a/sharedStrings.xml", &strings)])
}

/// Nine MiB in pieces of 64 KiB, with this between them.
fn pieces(between: &str) -> String {
    [&"x".repeat(64 << 10), between].concat().repeat(9 * 16)
}

#[test]
fn a_huge_cell_is_refused_however_it_is_split_and_wherever_it_is() {
    // Had a parser held the cell, the message would name it.
    let assert_early = |bytes| assert_refused("a.xlsx", bytes, "a cell has over 1048576 bytes");
    let betweens =
        ["", "<!-- </t></is></c> -->", "<![CDATA[</c>]]>", "<?a </c>?>", "</t></r><r><t>", "<a b='</c>'/>", "<c/>"];
    for between in betweens {
        let text = format!("<r><t>{}</t></r>", pieces(between));
        assert_early(renamed(sheet(&format!(r#"<row><c t="inlineStr"><is>{text}</is></c></row>"#), ""), &[]));
    }
    let split = pieces("<!---->");
    assert_early(renamed(sheet(&format!(r#"<row><é.x:c t="str"><é.x:v>{split}</é.x:v></é.x:c></row>"#), ""), &[]));
    assert_early(renamed(sheet(&format!("<row a='{}'/>", pieces("<c/>")), ""), &[]));
    assert_early(renamed(sheet(&format!("<!--{}-->", pieces("<c/>")), ""), &[]));
    assert_early(shared(&split, 1));
    assert_refused("a.xlsx", renamed(sheet(&format!("<row><c><is><t>{}", pieces("</c>")), ""), &[]), "not well formed");
    assert_refused("a.xlsb", binary::xlsb_with_string(&"x".repeat(5 << 20), 1), "a cell has over");
    let comment = format!("<!--{}-->", pieces("<a/>"));
    assert_refused("a.ods", ods::book(&ods::sheet("Data", &comment)), "a cell has over");
}

#[test]
fn a_sheet_is_read_whatever_its_part_is_named_and_its_ranges_claim() {
    let cells = "<row><c><v>1</v></c><c><v>2</v></c></row><row><c><v>3</v></c></row>";
    let merges =
        r#"<!-- <mergeCell ref="A2:A3"/> --><mergeCells><mergeCell a=">" ref="B2:XFD4294967295"/></mergeCells>"#;
    let text = sheet(cells, merges).replace("<sheetData>", r#"<dimension ref="A1:XFD1048576"/><sheetData>"#);
    assert_eq!(rows("a.xlsx", renamed(&text, &[]), json!({})), ["2: <1> | <2>", "3: <3> | <2>"]);

    let wide: Vec<u8> = ['\u{feff}' as u16].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    assert_refused("a.xlsx", renamed(wide, &[]), "UTF-16");
}

#[test]
fn what_a_parser_would_keep_besides_cells_is_bounded() {
    let with = |name, text: &str| renamed(sheet("", ""), &[(name, text)]);
    assert_passes("a.xlsx", renamed(sheet(&"<a>".repeat(1000), ""), &[]), "depth", json!({}));
    let empty = with("a/sharedStrings.xml", &format!("<sst>{}</sst>", "<si/>".repeat(1000)));
    assert_passes("a.xlsx", empty, "shared_strings_bytes", json!({ "shared_strings_bytes": 10_000 }));

    let font = format!(r#"<fonts><font><name val="{}"/></font></fonts>"#, "x".repeat(1 << 20));
    let styles = format!("<styleSheet>{font}<cellXfs>{}</cellXfs></styleSheet>", r#"<xf fontId="0"/>"#.repeat(600));
    assert_refused("a.xlsx", with("a/styles.xml", &styles), "take too much memory");
    assert_refused("a.xlsx", with("a/b.png", &" ".repeat(33 << 20)), "take too much memory");
    let twice = r#"<workbook><sheet name="A" r:id="r1"/><sheet name="B" r:id="r1"/></workbook>"#;
    assert_refused("a.xlsx", with("a/b.png", twice), "two of its sheets have one part");
    let tables = format!(r#"<table:table table:name="{}"/>"#, "x".repeat(1 << 20)).repeat(33);
    assert_refused("a.ods", ods::book(&tables), "take too much memory");
}

#[test]
fn what_repeats_shared_strings_and_merged_ranges_expand_to_is_limited() {
    let long = "x".repeat(10_000);
    let first = format!(r#"<row><c/><c t="inlineStr"><is><t>{long}</t></is></c></row>"#);
    let below = "<row><c><v>1</v></c></row>".repeat(99);
    let repeated = |text: &str| {
        ods::book(&ods::sheet("Data", &ods::row(r#"table:number-rows-repeated="100""#, &[ods::text(text)])))
    };
    let files = [
        ("a.xlsx", shared(&long, 100)),
        ("a.xlsx", shared(&" ".repeat(10_000), 100)),
        ("a.xlsx", renamed(sheet(&(first + &below), r#"<mergeCells><mergeCell ref="B2:B200"/></mergeCells>"#), &[])),
        ("a.xlsb", binary::xlsb_with_string(&long, 100)),
        ("a.xls", compound("Workbook", &binary::xls_with_strings(&["id", &long], 100))),
        ("a.ods", repeated(&long)),
        ("a.ods", repeated(r#"a<text:s text:c="9998"/>b"#)),
    ];
    for (name, bytes) in files {
        try_read(name, &bytes, json!({ "limits": { "workbook_bytes": 1_010_000 } })).unwrap();
        assert_passes(name, &bytes, "workbook_bytes", json!({ "workbook_bytes": 990_000 }));
    }
}

#[test]
fn an_xls_string_counts_for_each_cell_before_it_is_loaded() {
    let bytes = compound("Workbook", &binary::xls_with_strings(&["id", &"x".repeat(10_000)], 100));
    try_read("a.xls", &bytes, json!({ "limits": { "shared_strings_bytes": 1_010_000 } })).unwrap();
    assert_passes("a.xls", bytes, "shared_strings_bytes", json!({ "shared_strings_bytes": 990_000 }));
}

#[test]
fn the_empty_cells_that_short_records_stand_for_are_limited() {
    let keys: String = (0..1000).map(|key| format!(r#","{key}":1"#)).collect();
    let lines = format!("{{\"id\":1{keys}}}\n{}", "{\"id\":1}\n".repeat(1000));
    try_read("a.jsonl", &lines, json!({ "limits": { "file_bytes": 260_000 } })).unwrap();
    assert_passes("a.jsonl", lines, "file_bytes", json!({ "file_bytes": 240_000 }));
}

#[test]
fn a_file_that_far_outgrows_itself_is_refused_long_before_the_limit_or_else_read_whole() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, shared(&"x".repeat(1_000_000), 300)).unwrap();
    let read = |workbook_bytes| {
        let limits = Limits { workbook_bytes, ..Limits::default() };
        let mut sheet =
            Sheet::open(file.path(), "a.xlsx", &ReadOptions::default(), &limits, &|name| name == "id").unwrap();
        let (mut row, mut count) = (Row::default(), 0);
        loop {
            match sheet.read(&mut row) {
                Ok(true) => count += 1,
                end => return (count, end),
            }
        }
    };
    assert!(
        matches!(read(290_000_000), (..40, Err(error)) if error.hint() == Some(&crate::Hint::Limit { limit: "workbook_bytes" }))
    );
    assert!(matches!(read(310_000_000), (300, Ok(false))));
}
