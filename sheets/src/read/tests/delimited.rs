use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::build::gzip;
use super::{assert_refused, read, refusal, rows};
use crate::read::{Row, Sheet};

#[test]
fn any_separator_line_end_and_bom_give_the_same_rows() {
    for separator in [",", ";", "\t", "|"] {
        for end in ["\n", "\r\n", "\r"] {
            for start in [String::new(), "\u{feff}".into(), format!("sep={separator}{end}")] {
                let text = "\"id\"~name$1~\"a,;|\t\"\"b\"$$~$ 2 ~\u{3000}c\u{a0}".replace('~', separator);
                let table = read("a.csv", start + &text.replace('$', end));
                assert_eq!(table.headers, ["id", "name"]);
                assert_eq!(table.rows, ["2: 1 | a,;|\t\"b", "5: 2 | c"]);
            }
        }
    }
}

#[test]
fn the_separator_is_the_one_that_finds_the_columns_and_not_the_commonest() {
    assert_eq!(read("a.csv", "id;note\n1;a,b,c,d\n2;e,f,g,h\n").rows, ["2: 1 | a,b,c,d", "3: 2 | e,f,g,h"]);
    assert_eq!(read("a.csv", "note\na;b\nc|d\n").rows, ["2: a;b", "3: c|d"]);
    assert_eq!(rows("a.txt", "id^note\n1^a,b\n", json!({ "separator": "^" })), ["2: 1 | a,b"]);
}

#[test]
fn a_cell_of_several_lines_is_one_row() {
    assert_eq!(read("a.csv", "id,note\n1,\"a\nb\"\n2,c\n").rows, ["2: 1 | a\nb", "3: 2 | c"]);
}

#[test]
fn a_short_row_fails_unless_most_are_short_and_a_dos_end_mark_is_no_row() {
    assert_eq!(read("a.csv", "id,note\r\n1,\r\n2\r\n\u{1a}").rows, ["2: 1", "3: short_rows"]);
    let table = read("a.csv", "id,name,note\n1,a\n2,b,c\n3,d\n");
    assert_eq!(table.rows, ["2: 1 | a", "3: 2 | b | c", "4: 3 | d"]);
    assert!(table.warnings[0].contains("fewer cells than the header"), "{:?}", table.warnings);
}

#[test]
fn a_line_with_no_separator_in_a_wide_table_fails_as_a_row() {
    assert_eq!(read("a.csv", "id,name,note\n1,,\nExported on Monday\n").rows, ["2: 1", "3: malformed_row"]);
}

#[test]
fn a_short_row_fails_where_the_file_breaks_off_and_in_a_dump() {
    assert_eq!(read("a.csv", "id,name,note\n1,a,b\n2,c").rows, ["2: 1 | a | b", "3: malformed_row"]);
    assert_eq!(read("a.csv", "id,name,note\n1,a\n2,c").rows, ["2: 1 | a", "3: 2 | c"]);
    assert_eq!(rows("a.csv", "id,name\n1,a\n\\.\n", json!({ "no_trim": true })), ["2: 1 | a", "3: malformed_row"]);
}

#[test]
fn empty_lines_count_as_rows_across_block_ends() {
    for end in ["\n", "\r\n", "\r"] {
        assert_eq!(read("a.csv", format!("id,name{}1,a", end.repeat(70_000))).rows, ["70001: 1 | a"]);
    }
}

#[test]
fn digits_that_are_shielded_from_a_spreadsheet_are_the_digits() {
    let text = "id,note\n=\"007\",=1+1\n\"=\"\"11X\"\"\",=\"a\"\n";
    assert_eq!(read("a.csv", text).rows, ["2: 007 | =1+1", "3: 11X | a"]);
}

#[test]
fn quotes_inside_text_stay_as_typed() {
    assert_eq!(read("a.csv", "id,note\n1,5\" nail\n2,\"Big\" box\n").rows, ["2: 1 | 5\" nail", "3: 2 | \"Big\" box"]);
    assert_eq!(read("a.csv", "id, note\n1, \"a,b\" \n").rows, ["2: 1 | a,b"]);
}

#[test]
fn a_stray_quote_never_swallows_rows_in_silence() {
    assert_refused("a.csv", "id,note\n1,\"a\n2,b\n", "cell B2 opens a quote");
    assert_refused("a.csv", "id,note\n1,\"a\n2,\"b\"\n", "cell B2 opens a quote");
    assert!(
        read("a.csv", "id,note\n1,\"\n2,b\n3,\"\n").warnings[0].contains("cell B2 holds lines that look like rows")
    );
    assert_eq!(read("a.csv", "id,note\n1,\"a \"b\" c\"\n2,d\n").rows, ["2: malformed_row", "3: 2 | d"]);
}

#[test]
fn bytes_that_do_not_decode_name_the_option() {
    let gbk = encoding_rs::GBK.encode("id,名称\n1,螺丝\n").0;
    let (message, data) = refusal("a.csv", &gbk, json!({}));
    assert!(message.contains("--encoding"), "{message}");
    assert_eq!(data, json!({ "code": "encoding" }));
    assert_eq!(rows("a.csv", &gbk, json!({ "encoding": "gbk" })), ["2: 1 | 螺丝"]);

    let late = ["id\n", &"1\n".repeat(100_000)].concat().into_bytes();
    assert_eq!(refusal("a.csv", [late, vec![0xe9]].concat(), json!({})).1["code"], "encoding");
    assert_eq!(refusal("a.csv", "id\n", json!({ "encoding": "runic" })).1["code"], "encoding");
}

#[test]
fn a_bom_outranks_the_named_encoding_and_utf_16_needs_one_of_them() {
    let utf_16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(rows("a.txt", utf_16("\u{feff}id\tname\r\n1\té\r\n"), json!({ "encoding": "gbk" })), ["2: 1 | é"]);
    assert_eq!(refusal("a.txt", utf_16("id\tname\r\n1\ta\r\n"), json!({})).1["code"], "encoding");
    assert_eq!(rows("a.txt", utf_16("id\tname\r\n1\ta\r\n"), json!({ "encoding": "utf-16le" })), ["2: 1 | a"]);
}

#[test]
fn gzip_is_read_by_its_bytes_to_its_last_member_and_refused_when_cut() {
    let joined = [gzip("id\n1\n"), gzip("2\n")].concat();
    assert_eq!(read("stdin", &joined).rows, ["2: 1", "3: 2"]);
    assert_refused("a.csv.gz", &joined[..joined.len() - 6], "damaged");
}

#[test]
fn a_dump_keeps_spaces_empty_strings_and_rows_of_nulls() {
    let dump = json!({ "columns": ["id", "note"], "no_trim": true, "null": "\\N" });
    let text = "1, a \n2,\n3,\"\\N\"\n4,\\N\n\\N,\\N\nTotal,5\n";
    assert_eq!(rows("a.csv", text, dump), ["1: 1 |  a ", "2: 2 | ", "3: 3 | \\N", "4: 4", "5: ", "6: Total | 5"]);
    assert_eq!(rows("a.csv", "id,note\n1,\"\"\n2,\n", json!({ "no_trim": true })), ["2: 1 | ", "3: 2"]);
}

#[test]
fn other_documents_are_refused_by_name() {
    assert_refused("a.xls", "\n<html><body><table><tr><td>id</td></tr></table>", "HTML");
    assert_refused("a.xls", "<meta charset=utf-8><table><tr><td>id</td></tr></table>", "HTML");
    assert_refused("a.xls", b"<html><table><tr><td>\xc3\xfb\xb3\xc6</td></tr></table>", "HTML");
    assert_refused(
        "a.xls",
        "<?xml version='1.0'?><Workbook xmlns='urn:schemas-microsoft-com:office:spreadsheet'>",
        "2003",
    );
    assert_refused("a.csv", "%PDF-1.7", "PDF");
    assert_refused("a.xls", [9, 4, 6, 0, 0, 0, 0x10, 0], "very old Excel");
    assert_refused("a.xlsx", gzip([0, 1, 2]), "not an xlsx workbook");
    assert_refused("a.xlsx", "", "not an xlsx workbook");
    assert_eq!(read("a.xls", "id\tname\n1\ta\n").rows, ["2: 1 | a"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_another_writer_wrote_is_read_back_across_block_ends(
        records in prop::collection::vec(["[a,;\"\r\n é长]{1,6}", "[a,;\"\r\n é长]{1,6}"], 1..8),
        padding in 65_490..65_536_usize,
    ) {
        let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
        writer.write_record(["id", "note"]).unwrap();
        writer.write_record(["0", &"x".repeat(padding)]).unwrap();
        records.iter().for_each(|record| writer.write_record(record).unwrap());
        let read = rows("a.csv", writer.into_inner().unwrap(), json!({ "no_trim": true }));
        let written: Vec<_> = (3..).zip(&records).map(|(no, [id, note])| format!("{no}: {id} | {note}")).collect();
        prop_assert_eq!(&read[1..], written);
    }
}

#[test]
fn only_plain_text_tells_how_far_its_file_is_read() {
    let bytes_read = |name: &str, bytes: &[u8]| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let mut sheet = Sheet::open(file.path(), name, &Default::default(), &Default::default(), &|_| true).unwrap();
        let at_first = sheet.bytes_read();
        while sheet.read(&mut Row::default()).unwrap() {}
        (at_first, sheet.bytes_read())
    };
    let text = ["id\n", &"1234567\n".repeat(20_000)].concat();
    assert_eq!(bytes_read("a.csv", text.as_bytes()), (65_536, 160_003));
    assert_eq!(bytes_read("a.csv.gz", &gzip(&text)), (0, 0));
}
