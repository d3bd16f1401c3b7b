use super::*;

#[test]
fn a_row_with_more_cells_than_most_fails_though_the_extra_one_is_empty() {
    csv("a,b,c\n1,x,\n2,Bell, Ltd,\n3,y,\n").load("a b c").is(&["1|x|", "!malformed_row", "3|y|"], &[]);
    csv("a,b\n1,x,\n2,,\n3,p,q,\n").load("a b").is(&["1|x", "2|", "!no_header"], &[]);
    csv("a,b,c\n1,x,,\n2,y,,\n3,Bell, Ltd,,\n").load("a b c").is(&["1|x|", "2|y|", "!malformed_row"], &[]);
    csv("a,b,,\n1,x,,\n2,y\n3,z\n").load("a b").is(&["1|x", "2|y", "3|z"], &[]);
    let late = format!("a,b\n{}{}", "1,x,\n".repeat(200), "2,y\n".repeat(201));
    assert_eq!(csv(&late).load("a b").rows[0], "!malformed_row");
}

#[test]
fn a_quote_that_swallows_whole_rows_fails_and_an_address_does_not() {
    let sizes = csv("a;b;c\n1;\"Long;x\n2;Short;y\n3;Nail;2\"\n4;End;z\n");
    let loaded = sizes.load("a b c");
    assert_eq!(loaded.rows, ["!malformed_row", "4|End|z"]);
    assert!(loaded.said().contains("--quote none"));
    sizes.with("a b c", json!({ "quote": "none" })).is(&["1|\"Long|x", "2|Short|y", "3|Nail|2\"", "4|End|z"], &[]);
    csv("a,b,c\n1,\"1 High St\nYork, YO1, UK\"\n").load("a b c").is(&["1|1 High St\nYork, YO1, UK|"], &["short_rows"]);
}

#[test]
fn backslashes_escape_on_request() {
    let titles = csv("a,b\n1,\"say \\\"hi\\\"\"\n2,\"C:\\\\new\\dir\"\n3,one\\, two\\tthree\n");
    assert!(titles.load("a b").said().contains("--escape backslash"));
    let rows = ["1|say \"hi\"", "2|C:\\new\\dir", "3|one, two\tthree"];
    titles.with("a b", json!({ "escape": "backslash" })).is(&rows, &[]);
    let dump = file("dump.tsv", "a\tb\n\\N\t\\\\N\n");
    assert_eq!(dump.with("a b", json!({ "escape": "backslash", "null": "\\N" })).rows, ["|\\N"]);
}

#[test]
fn guards_come_off_cells_and_headers_unless_nothing_is_trimmed() {
    let shields = csv("=\"a\",b\n=\"0 12-3\",\"=\"\"x\"\"\"\"y\"\"\"\n=\"\",=\"1\"&\"2\"\n");
    assert_eq!(shields.load("a b").rows, ["0 12-3|x\"y", "|=\"1\"&\"2\""]);
    let signs = csv("a,b\n'=1+1,'-3\n'tis,4\n");
    signs.load("a b:int4").is(&["=1+1|-3", "'tis|4"], &["marks_removed"]);
    signs.with("a b", json!({ "no_trim": true })).is(&["'=1+1|'-3", "'tis|4"], &[]);
}

#[test]
fn a_guard_of_a_whole_column_needs_the_whole_column() {
    assert_eq!(csv("a,b\n'007,'90s\n12,'05\n").load("a b").rows, ["007|'90s", "12|'05"]);
    assert_eq!(csv("a,b,c\n`1,`x,`ls`\n`2,y,`cd`\n").load("a b c").rows, ["1|`x|`ls`", "2|y|`cd`"]);
    let bill = "a,b,c,d\n`1,`x,`,`9\n`2,`y,`z,`8\ncount,sum\n`2,`17\n";
    for bill in [bill, &bill.replace("sum\n", "sum,,\n").replace("17\n", "17,,\n")] {
        assert_eq!(csv(bill).load("a b c d").rows, ["1|x||9", "2|y|z|8", "!footnote", "!footnote"]);
    }
}

#[test]
fn invisible_marks_are_trimmed_like_spaces() {
    let marked = csv("a,b\n\u{202a}+1 555\u{202c},\u{200b}7\u{feff}\n\u{200e},8\nഅവന്\u{200d},9\n");
    assert_eq!(marked.load("a b:int4").rows, ["+1 555|7", "|8", "അവന്\u{200d}|9"]);
}

#[test]
fn a_bare_null_in_text_names_the_option() {
    csv("a,b\n\"NULL\",1\n").load("a b").is(&["NULL|1"], &[]);
    assert!(csv("a,b\nNULL,1\n").load("a b").said().contains("--null"));
}

#[test]
fn other_separators_quotes_and_code_pages_are_read_once_they_are_named() {
    let long = csv("a~|~b\n1|2~|~\"x~|~y\"\n3~|~4\n");
    assert!(long.refusal("a b").sentence().english().contains("\"~|~\""));
    long.with("a b", json!({ "separator": "~|~" })).is(&["1|2|x~|~y", "3|4"], &[]);
    let single = csv("a,b\n1,'it''s'\n");
    single.load("a b").is(&["1|'it''s'"], &["single_quotes?"]);
    single.with("a b", json!({ "quote": "single" })).is(&["1|it's"], &[]);
    assert_eq!(file("rows.csv", b"a\n\xc3\xfb\n").with("a", json!({ "encoding": "cp936" })).rows, ["名"]);
    assert_eq!(file("rows.csv", b"a\n\xe9\n").with("a", json!({ "encoding": "latin-1" })).rows, ["é"]);
}

#[test]
fn columns_of_fixed_width_are_counted_in_characters() {
    let lines = file("rows.txt", "a     b   \nMüller  12\nLi    3   \nToo   45678\n");
    assert_eq!(lines.with("a b:int4", json!({ "widths": "6,4" })).rows, ["Müller|12", "Li|3", "!no_header"]);
}

#[test]
fn a_line_that_is_no_record_fails() {
    let broken = csv("a,b,c\n1,x,one\n2,y,call\nback\n3,z,two\n");
    assert_eq!(broken.load("a b c").rows, ["1|x|one", "!broken_line", "!malformed_row", "3|z|two"]);
    csv("a,b,c\n2,\",y\n3,\",z\n").load("a b c").is(&["2|,y\n3,|z"], &["rows_in_cell?"]);
    let second = csv("a,b\nx,1\ny,2\n\nCurrency,Rate\nUSD,3\n");
    assert_eq!(second.load("a b:int4").rows, ["x|1", "y|2", "!second_table", "!second_table"]);
    let groups = csv("a,b,c\nEast,x,2\nEast,y,3\nEast Total,,5\nTotal,z,9\n");
    assert_eq!(groups.load("a b c:int4").rows, ["East|x|2", "East|y|3", "!totals_row", "Total|z|9"]);
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    /// A NULL text that no cell has turns the splitter's short cut off.
    #[test]
    fn a_line_in_one_piece_is_read_as_cell_by_cell(text in "([ab \"',,,=é\n\r]|\"a,b\"){0,30}") {
        let file = csv(&format!("a,b,c\n{text}\n"));
        let read = |options| file.try_with("a b c", options).map(|loaded| loaded.rows).map_err(|error| error.to_string());
        proptest::prop_assert_eq!(read(json!({})), read(json!({ "null": "none" })));
    }
}
