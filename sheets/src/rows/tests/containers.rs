use super::*;
use crate::read::tests::build::{gzip, parquet, tar, xlsx, zip, zstd};
use crate::write::parquet::Kind;

#[test]
fn an_archive_gives_its_one_data_file_or_the_one_that_is_named() {
    let one = zip(&[("out/rows.csv", b"a,b\n1,2\n"), ("__MACOSX/out/._rows.csv", b"\0"), ("README.txt", b"Hello")]);
    file("out.zip", one).load("a b").is(&["1|2"], &["other_files"]);
    let two = file("out.zip", zip(&[("x.csv", b"a\n1\n"), ("y.xlsx", &xlsx(&[("S", &[&["a"], &["2"]])]))]));
    assert!(two.refusal("a").sentence().english().contains("--entry"));
    two.with("a", json!({ "entry": "y.xlsx" })).is(&["2"], &[]);
    let mut damaged = zip(&[("x.csv", "a\n1\n".repeat(100).as_bytes())]);
    damaged[40] ^= 0xff;
    assert_eq!(file("out.zip", damaged).refusal("a").code, "format");
}

#[test]
fn records_are_found_under_a_key() {
    let json = |text: &str| file("rows.json", text);
    let answer =
        r#"{"a": "[\"", "tags": ["x"], "result": {"rows": [{"a": 1, "b": [{"c": 1}]}, {"a": 2}]}, "next": null}"#;
    json(answer).load("a b").is(&[r#"1|[{"c": 1}]"#, "2|"], &[]);
    json("{\n \"rows\": []\n}").load("a").is(&[], &["no_rows"]);
    let both = json(r#"{"new": [{"a": 1}], "old": [{"a": 2}]}"#);
    assert!(both.refusal("a").sentence().english().contains("--record"));
    both.with("a", json!({ "record": "old" })).is(&["2"], &[]);
}

#[test]
fn a_lone_record_with_a_list_in_it_stays_one_row() {
    file("rows.json", r#"{"a": 1, "b": [{"a": 2, "b": 3, "c": 4}]}"#)
        .load("a b c")
        .is(&[r#"1|[{"a": 2, "b": 3, "c": 4}]|"#], &[]);
    assert_eq!(file("rows.jsonl", "{\"a\": 1, \"x\": [{\"a\": 2}]}\n{\"a\": 3}\n").load("a").rows, ["1", "3"]);
}

#[test]
fn any_file_may_be_packed_and_a_cut_archive_is_refused() {
    let archive = tar(&[("./out/rows.csv", b"a,b\n1,2\n"), ("./out/._rows.csv", b"\0")]);
    let workbook = xlsx(&[("S", &[&["a", "b"], &["1", "2"]])]);
    for bytes in
        [gzip(&archive), zstd(&archive), zstd("a,b\n1,2\n"), gzip(workbook), [gzip("a,b\n1,2\n"), vec![0; 99]].concat()]
    {
        file("rows", &bytes).load("a b").is(&["1|2"], &[]);
        assert_eq!(file("rows", &bytes[..15]).refusal("a b").code, "format");
    }
}

#[test]
fn json_is_read_in_the_shapes_that_programs_write() {
    for text in [
        r#"[["a", "b"], [1, "x"], [2, "y"]]"#,
        r#"{"columns": ["a", "b"], "index": [0, 1], "data": [[1, "x"], [2, "y"]]}"#,
        r#"{"a": {"0": 1, "1": 2}, "b": {"0": "x", "1": "y"}}"#,
        r#"{"a": [1, 2], "b": ["x", "y"]}"#,
        r#"[{"a": {"$numberLong": "1"}, "b": {"$oid": "x"}}, {"a": 2, "b": "y"}]"#,
    ] {
        assert_eq!(file("rows.json", text).load("a:int4 b").rows, ["1|x", "2|y"], "{text}");
    }
}

#[test]
fn nested_data_has_paths_and_a_record_gets_the_values_around_it() {
    let people = file("rows.jsonl", "{\"a\": 1, \"to\": {\"city\": \"Graz\"}}\n{\"a\": 2, \"to\": null}\n");
    assert_eq!(people.load("a to_city").rows, ["1|Graz", "2|"]);
    let json = r#"{"orders": [{"no": 1, "lines": [{"sku": "x"}, {"sku": "y"}]}, {"lines": [{"sku": "z"}], "no": 2}]}"#;
    let xml = r#"<all><orders no="1"><lines sku="x"/><lines sku="y"/></orders><orders><lines sku="z"/><no>2</no></orders></all>"#;
    for orders in [file("rows.json", json), file("rows.xml", xml)] {
        assert_eq!(orders.with("no sku", json!({ "record": "orders.lines" })).rows, ["1|x", "1|y", "2|z"]);
    }
    let marked = file("rows.xml", r#"<all><row><field name="a">1</field><b>very <i>good</i></b></row></all>"#);
    assert_eq!(marked.with("a b", json!({ "record": "row" })).rows, ["1|very good"]);
}

#[test]
fn parquet_gives_every_digit_and_its_lists_and_structs_as_json() {
    let place = Kind::Struct(vec![("city".into(), Kind::Text), ("zip".into(), Kind::Int32)]);
    let kinds = [
        ("n", Kind::Decimal { precision: 38, scale: 10 }),
        ("at", Kind::Timestamp { is_utc: true }),
        ("tags", Kind::List(Kind::Text.into())),
        ("to", place),
    ];
    let first = [
        "-1234567890123456789012345678.0123456789",
        "0044-03-15 12:00:00.000001+01 BC",
        r#"["a",null]"#,
        r#"{"city":"Graz","zip":null}"#,
    ];
    let rows = file(
        "rows.bin",
        parquet(&kinds, &[first.map(Some).into(), vec![Some("1"), Some("infinity"), Some("[]"), None]]),
    );
    let whole = r#"-1234567890123456789012345678.0123456789|0044-03-15 11:00:00.000001+00 BC|{"a",NULL}|{"city":"Graz","zip":null}"#;
    rows.load("n:numeric at:timestamptz tags:_text to:jsonb").is(&[whole, "1|infinity|{}|"], &[]);
    assert_eq!(rows.load("to_city").rows, ["Graz", ""]);
}

#[test]
fn a_json_string_stays_one_when_another_cell_of_its_row_is_edited() {
    let rows = file("rows.jsonl", r#"{"qty": "x", "meta": "123"}"#).edited(1, 0, "2");
    assert_eq!(rows.load("qty:int4 meta:jsonb").rows, [r#"2|"123""#]);
}

#[test]
fn a_list_of_nulls_is_a_row_in_a_dump() {
    let rows = file("rows.json", r#"[["a", "b"], [null, null], [1, 2]]"#);
    assert_eq!(rows.with("a b", json!({ "no_trim": true })).rows, ["|", "1|2"]);
}
