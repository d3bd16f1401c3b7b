//! Files with a byte changed, or their end cut off.

use std::io::{Cursor, Read};

use serde_json::json;

use super::{binary, build, ods, try_read};
use crate::read::ReadError;
use crate::write::parquet::Kind;

/// Each damaged form of `bytes`, at about so many places.
fn damaged(bytes: &[u8], places: usize) -> impl Iterator<Item = (usize, Vec<u8>)> {
    (0..bytes.len()).step_by(bytes.len() / places + 1).flat_map(|at| {
        let with = |byte| [&bytes[..at], &[byte], &bytes[at + 1..]].concat();
        [with(bytes[at] ^ 0x16), with(if bytes[at] == 0 { 0xff } else { 0 }), bytes[..at].to_vec()]
            .map(|form| (at, form))
    })
}

/// A workbook's parser has a thread of its own, whose panic only the message shows.
fn is_read_or_refused(name: &str, bytes: &[u8]) -> bool {
    match try_read(name, bytes, json!({ "record": name.ends_with(".xml").then_some("row") })) {
        Err(ReadError::Io(_)) => false,
        Err(error) => error.to_string() != message!(workbook_unreadable).english(),
        Ok(_) => true,
    }
}

fn zipped_workbooks() -> [(&'static str, Vec<u8>); 3] {
    let cells =
        r#"<row r="1"><c r="A1" t="inlineStr"><is><t>id</t></is></c></row><row><c s="1"><f>1</f><v>2</v></c></row>"#;
    let sheet = format!(r#"<dimension ref="A1:B2"/><sheetData>{cells}</sheetData><mergeCell ref="A2:A3"/><!-- - -->"#);
    let time = ods::cell(r#"office:value-type="time" office:time-value="PT1H" table:number-rows-spanned="2""#, "");
    let row = ods::row(r#"table:number-rows-repeated="2""#, &[time, ods::text(r#"é<text:s text:c="2"/>&amp;"#)]);
    [
        ("a.xlsx", build::raw_xlsx("", &sheet)),
        ("a.xlsb", binary::xlsb()),
        ("a.ods", ods::book(&ods::sheet("Data", &row))),
    ]
}

#[test]
fn a_damaged_file_is_read_or_refused_and_never_panics() {
    let files = [
        ("a.csv.gz", build::gzip("id,name\n1,\"a\"\"b\"\n")),
        ("a.csv", "sep=;\r\nid;name\r\n1;\"é\r\nb\"\r\n".into()),
        ("a.json", r#"[{"id":1,"name":"é\n","note":[{}]}]"#.into()),
        ("a.xml", "<a><row id='1'><name>é&amp;<![CDATA[x]]></name></row></a>".into()),
        ("a.xlsx", build::xlsx(&[("Data", &[&["id", "name"], &["1", "a"]])])),
        ("a.xls", binary::xls(&[])),
        ("a.csv.zst", build::zstd("id,name\n1,a\n")),
        ("a.tar", build::tar(&[("a.csv", b"id,name\n1,a\n")])),
        (
            "a.parquet",
            build::parquet(
                &[("id", Kind::Int32), ("name", Kind::List(Kind::Text.into()))],
                &[vec![Some("1"), Some("[\"a\"]")]],
            ),
        ),
    ];
    for (name, bytes) in files.into_iter().chain(zipped_workbooks()) {
        try_read(name, &bytes, json!({ "record": name.ends_with(".xml").then_some("row") })).unwrap();
        for (at, form) in damaged(&bytes, 60) {
            assert!(is_read_or_refused(name, &form), "{name} at {at}");
        }
    }
}

/// A checksum stops most damage before any parser sees it, so here the parts are packed afresh.
#[test]
fn a_workbook_with_a_damaged_part_is_read_or_refused_and_never_panics() {
    let mut panics = Vec::new();
    for (name, bytes) in zipped_workbooks() {
        let mut zip = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
        let mut parts = Vec::new();
        for index in 0..zip.len() {
            let (mut part, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
            part.read_to_end(&mut bytes).unwrap();
            parts.push((String::from_utf8(part.name_raw().to_vec()).unwrap(), bytes));
        }
        for (index, (part, bytes)) in parts.iter().enumerate() {
            for (at, form) in damaged(bytes, if part.ends_with(".bin") { 400 } else { 60 }) {
                let mut parts: Vec<_> = parts.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())).collect();
                parts[index].1 = &form;
                if !is_read_or_refused(name, &build::zip(&parts)) {
                    panics.push(format!("{name}, {part} at {at}"));
                }
            }
        }
    }
    for (at, form) in damaged(&binary::xls_with_strings(&["id", "name"], 2), 1000) {
        if !is_read_or_refused("a.xls", &build::compound("Workbook", &form)) {
            panics.push(format!("a.xls at {at}"));
        }
    }
    assert_eq!(panics, [""; 0]);
}
