use serde_json::json;

use super::{read, refusal, rows};

#[test]
fn titles_and_notes_above_the_header_are_passed_over() {
    let table = read("a.csv", "Name\nPrinted, by, the, stock, office\n\nID;Name\n1;a\n");
    assert_eq!(table.headers, ["ID", "Name"]);
    assert_eq!(table.rows, ["5: 1 | a"]);
    assert_eq!(table.warnings, [""; 0]);
}

#[test]
fn a_title_with_a_stray_quote_does_not_hide_the_table() {
    assert_eq!(read("a.csv", "\"Spring\" stock, 5\" nails\nid,name\n1,a\n").rows, ["3: 1 | a"]);
}

#[test]
fn full_rows_above_the_header_get_a_warning() {
    assert!(read("a.csv", "1,a\nid,name\n2,b\n").warnings[0].contains("the header is in row 2"));
}

#[test]
fn a_named_header_row_is_taken_as_it_is() {
    assert_eq!(rows("a.csv", "id,name\nid,other\n1,a\n", json!({ "header_row": 2 })), ["3: 1 | a"]);
    assert_eq!(refusal("a.csv", "id\n\n1\n", json!({ "header_row": 2 })).1["code"], "header_row");
}

#[test]
fn unknown_headers_are_still_listed() {
    assert_eq!(read("a.csv", "Title\nfoo;bar\n1;2\n").headers, ["foo", "bar"]);
}

#[test]
fn a_file_with_nothing_in_it_has_no_rows() {
    for (name, text) in [("a.csv", ""), ("a.csv", "\n \n"), ("a.csv", "id,name"), ("a.json", "[ ]"), ("a.jsonl", "")] {
        assert_eq!(read(name, text).rows, [""; 0], "{name}: {text:?}");
    }
}

#[test]
fn totals_and_the_notes_below_them_fail_as_rows() {
    for label in [
        "Total",
        "TOTAL:",
        "Grand total",
        "Total (2 rows)",
        "合计",
        "合 计：",
        "總計",
        "Gesamtergebnis",
        "Total général",
        "ИТОГО",
    ] {
        let table = read("a.csv", format!("id,name,qty\n1,a,2\n,{label},2\n\nPrinted on Monday\n"));
        assert_eq!(table.rows, ["2: 1 | a | 2", "3: totals_row", "5: footnote"], "{label}");
    }
}

#[test]
fn a_row_that_only_sounds_like_totals_is_data() {
    let table = read("a.csv", "name,qty\nTotal,1\nSum,2\nTotal Quartz,3\n");
    assert_eq!(table.rows, ["2: Total | 1", "3: Sum | 2", "4: Total Quartz | 3"]);
    assert_eq!(table.warnings, ["row 2 starts like a totals row, but was read as data"]);
}

#[test]
fn a_subtotal_fails_anywhere_and_signatures_do_not_hide_a_total() {
    let table = read("a.csv", "id,name,qty\n1,a,2\n小计,,2\n2,b,3\n合计,,5\n制表人：,甲,\n");
    assert_eq!(table.rows, ["2: 1 | a | 2", "3: totals_row", "4: 2 | b | 3", "5: totals_row", "6: footnote"]);
}

#[test]
fn a_note_at_the_end_fails_as_a_row_without_totals_too() {
    for note in ["Exported on Monday,,", "Note: net, not gross", "注：不含税,,", ",,\nFor internal use,,"] {
        let rows = read("a.csv", format!("id,name,qty\n1,a,2\n{note}\n")).rows;
        assert!(rows.len() == 2 && rows[1].ends_with("footnote"), "{rows:?}");
    }
    assert_eq!(read("a.csv", "name,id,qty\na,1,2\nHex nut,,\n\nb,,\n").rows, ["2: a | 1 | 2", "3: Hex nut", "5: b"]);
}

#[test]
fn what_a_database_client_prints_around_its_rows_is_no_data() {
    assert_eq!(read("a.txt", " id | name \n----+------\n  1 | a\n(1 row)\n").rows, ["3: 1 | a", "4: footnote"]);
    assert_eq!(read("a.csv", "id\n--\n1\n--\n\n(2 rows affected)\n").rows, ["3: 1", "4: --", "6: footnote"]);
}

#[test]
fn the_header_of_a_joined_file_fails_as_a_row() {
    assert_eq!(
        read("a.csv", "id,name\n1,a\n\u{feff}id,name\n2,b\n").rows,
        ["2: 1 | a", "3: repeated_header", "4: 2 | b"]
    );
}

#[test]
fn a_value_under_no_header_fails_its_row() {
    let table = read("a.csv", ",id,,name,\n,1,,a,,\n,2,x,b\n,3,,c,,x\n");
    assert_eq!(table.headers, ["", "id", "", "name"]);
    assert_eq!(table.rows, ["2: - | 1 | - | a", "3: no_header", "4: no_header"]);
}
