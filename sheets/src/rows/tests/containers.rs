use super::*;
use crate::read::tests::build::{xlsx, zip};

#[test]
fn an_archive_gives_its_one_data_file_or_the_one_that_is_named() {
    let one = zip(&[("out/rows.csv", b"a,b\n1,2\n"), ("__MACOSX/out/._rows.csv", b"\0"), ("README.txt", b"Hello")]);
    file("out.zip", one).load("a b").is(&["1|2"], &["other_files"]);
    let two = file("out.zip", zip(&[("x.csv", b"a\n1\n"), ("y.xlsx", &xlsx(&[("S", &[&["a"], &["2"]])]))]));
    assert!(two.refusal("a").to_string().contains("--entry"));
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
    assert!(both.refusal("a").to_string().contains("--record"));
    both.with("a", json!({ "record": "old" })).is(&["2"], &[]);
}

#[test]
fn a_lone_record_with_a_list_in_it_stays_one_row() {
    file("rows.json", r#"{"a": 1, "b": [{"a": 2, "b": 3, "c": 4}]}"#)
        .load("a b c")
        .is(&[r#"1|[{"a": 2, "b": 3, "c": 4}]|"#], &[]);
    assert_eq!(file("rows.jsonl", "{\"a\": 1, \"x\": [{\"a\": 2}]}\n{\"a\": 3}\n").load("a").rows, ["1", "3"]);
}
