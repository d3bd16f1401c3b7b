//! Doubts that stop a task before it writes, and their answers.

use rust_xlsxwriter::Workbook;
use serde_json::json;

use crate::case::Case;

const PRICES: &str = "CREATE TABLE t (sku text PRIMARY KEY, price numeric, day date);
    INSERT INTO t VALUES ('A', 1, '2020-01-01'), ('B', 2, '2020-01-02')";
const STORED: [&str; 2] = ["A,1,2020-01-01", "B,2,2020-01-02"];
const UPSERT: &str = "mode = 'upsert'";

/// Writes a workbook of sheets, whose rows are given as CSV lines. A row that starts with `~` is hidden.
fn workbook(case: &Case, sheets: &[(&str, &str)]) {
    let mut workbook = Workbook::new();
    for (name, lines) in sheets {
        let sheet = workbook.add_worksheet().set_name(*name).unwrap();
        for (row, line) in (0..).zip(lines.lines()) {
            sheet.write_row(row, 0, line.trim_start_matches('~').split(',')).unwrap();
            if line.starts_with('~') {
                sheet.set_row_hidden(row).unwrap();
            }
        }
    }
    workbook.save(case.rig.folder().join("t.xlsx")).unwrap();
}

#[tokio::test]
async fn all_questions_come_at_once_with_their_cells_and_answers_also_from_a_check() {
    let case = Case::new(PRICES).await;
    let file = "SKU,Cost,Day\nA,5,03/04/2024\n";
    let asked = case.import(UPSERT, file).await;
    let mut codes = asked.questions();
    codes.sort_unstable();
    assert_eq!((codes, &asked.task["status"]), (vec!["date_order", "unknown_columns"], &json!("failed")));
    let questions = asked.task["error_data"]["questions"].as_array().unwrap();
    let unknown = questions.iter().find(|question| question["code"] == "unknown_columns").unwrap();
    assert_eq!(unknown["cells"], json!([{ "item_no": 2, "header": "Cost", "value": "5" }]));
    assert_eq!(
        unknown["answers"],
        json!([{ "option": "headers", "value": { "Cost": "price" } }, { "option": "accept", "value": "unknown_columns" }])
    );
    assert_eq!(case.check(UPSERT, file).await.questions(), asked.questions());
    assert_eq!(case.import_with(UPSERT, file, &["--accept=unknown_columns"]).await.questions(), ["date_order"]);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, STORED);

    let accepted =
        case.import_with(&format!("{UPSERT}\naccept = ['unknown_columns']"), file, &["--date-order=dmy"]).await;
    assert_eq!(accepted.task["notices"][0]["code"], "unknown_columns");
    assert_eq!(case.rows("SELECT * FROM t WHERE sku = 'A'").await, ["A,1,2024-04-03"]);
    case.rig.cli(&["submit", "rows", "rows.csv", "--accept=everything"]).await.exits(2);
}

#[tokio::test]
async fn an_unknown_header_is_asked_about_only_if_it_may_be_meant_for_a_column() {
    let case = Case::new(&format!("{PRICES}; ALTER TABLE t ADD made timestamptz DEFAULT now()")).await;
    for (template, file, questions) in [
        (UPSERT, "sku,price,day,colour\nA,1,2020-01-01,red\n", 0),
        (UPSERT, "sku,price,colour\nA,1,\n", 0),
        ("mode = 'upsert'\nonly = ['sku', 'price']", "sku,price,colour\nA,1,red\n", 0),
        ("mode = 'upsert'\nignore = ['colour']", "sku,price,colour\nA,1,red\n", 0),
        ("mode = 'delete'", "sku,colour\nZ,red\n", 0),
        ("mode = 'upsert'\nquiet = ['unknown_columns']", "sku,price,colour\nA,1,red\n", 1),
        ("mode = 'update'", "sku,cost\nA,5\n", 1),
    ] {
        assert_eq!(case.import(template, file).await.questions(), vec!["unknown_columns"; questions], "{template}");
    }
}

#[tokio::test]
async fn an_empty_column_is_asked_about_only_if_it_erases_several_values() {
    let case = Case::new(PRICES).await;
    let emptied = "sku,price,day\nA,7,\nB,8,\n";
    assert_eq!(case.import(UPSERT, emptied).await.questions(), ["empty_column"]);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, STORED);
    assert_eq!(case.import("mode = 'upsert'\nblank = 'keep'", emptied).await.counts(), [0, 2, 0]);
    assert_eq!(case.import(UPSERT, "sku,day\nC,\nD,\n").await.counts(), [2, 0, 0]);
    assert_eq!(case.import(UPSERT, "sku,price\nA,\nB,\nC,1\n").await.counts(), [0, 3, 0]);
    assert_eq!(case.import_with(UPSERT, emptied, &["--accept=empty_column"]).await.counts(), [0, 2, 0]);
    assert_eq!(case.rig.count("t WHERE day IS NOT NULL").await, 0);
}

#[tokio::test]
async fn a_list_that_may_go_on_over_another_sheet_is_asked_about() {
    let case = Case::new(PRICES).await;
    let sync = ["--mode=sync", "--max-missing=100%"];
    for first in ["sku,price\nA,1", "sku,price"] {
        workbook(&case, &[("One", first), ("Two", "sku,price\nB,2")]);
        assert_eq!(case.import_file("t.xlsx", &sync).await.questions(), ["other_sheets"]);
    }
    assert_eq!(case.import_file("t.xlsx", &["--mode=upsert", "--sheet=Two"]).await.counts(), [0, 0, 1]);
    workbook(&case, &[("One", "sku,price\nA,1\nB,2"), ("Notes", "Read me\nfirst")]);
    assert_eq!(case.import_file("t.xlsx", &sync).await.counts(), [0, 0, 2]);
}

#[tokio::test]
async fn only_a_delete_asks_about_hidden_rows() {
    let case = Case::new(PRICES).await;
    workbook(&case, &[("One", "sku,price\nA,1\n~B,2")]);
    assert_eq!(case.import_file("t.xlsx", &["--mode=upsert"]).await.counts(), [0, 0, 2]);
    assert_eq!(case.import_file("t.xlsx", &["--mode=delete"]).await.questions(), ["hidden_rows"]);
    assert_eq!(case.import_file("t.xlsx", &["--mode=delete", "--accept=hidden_rows"]).await.deleted(), 2);
}

#[tokio::test]
async fn a_doubtful_row_fails_alone_until_a_retry_accepts_it() {
    let case = Case::new("CREATE TABLE t (k int PRIMARY KEY, note text, at timestamptz, day date)").await;
    let file = "k,note,at,day\n1,fine,,\n2,#N/A,,\n3,1.38001E+17,,\n4,\\N,,\n5,,2024-10-27 02:30,\n6,,,31.01.69\n7,short\n8,,,\n";
    let load = case.import_with("", file, &["--time-zone=Europe/Berlin"]).await;
    let failed =
        ["2 error_text", "3 abbreviated_number", "4 null_marker", "5 ambiguous_hour", "6 short_year", "7 short_rows"];
    let by_key =
        |code: &String| code.split_once(' ').map(|(row, code)| format!("{} {code}", row.parse::<i32>().unwrap() - 1));
    assert_eq!(load.codes().iter().filter_map(by_key).collect::<Vec<_>>(), failed);
    let retry = case.rig.cli(&["retry", "1", "--accept=error_text,short_rows", "--json"]).await.exits(3).task();
    assert_eq!((retry.inserted, retry.failed), (2, 4));
    assert_eq!(case.rows("SELECT k, note FROM t ORDER BY k").await, ["1,fine", "2,#N/A", "7,short", "8,"]);
}

#[tokio::test]
async fn an_unknown_headers_values_are_masked_while_a_sensitive_column_is_unfilled() {
    let case = Case::new("CREATE TABLE t (id int, note text, ssn text DEFAULT '')").await;
    let load = case.import("columns.ssn.sensitive = true", "id,Social\n1,078-05-1120\n").await;
    assert_eq!(load.questions(), ["unknown_columns"]);
    assert!(!load.task.to_string().contains("078-05"), "{}", load.task);
}

#[tokio::test]
async fn the_dates_of_failed_rows_are_saved_as_the_import_read_them() {
    let case = Case::new("CREATE TABLE t (n int, due date)").await;
    for (file, saved) in [
        ("n,Due (MM/DD/YYYY)\nx,03/04/2024\n", "x,2024-03-04"),
        ("n,due\n1,04/13/2024\nx,03/04/2024\n\ncode,since\nA,13/04/2024\n", "x,2024-03-04"),
        ("n,due\n1,13/04/2024\n2,13/04/65\n", "2,13/04/65"),
    ] {
        let load = case.import_with("", file, &["--errors", "failed.csv", "--accept=same_file"]).await;
        let failed = std::fs::read_to_string(case.rig.folder().join("failed.csv")).unwrap();
        assert!(failed.contains(saved), "{failed} {load:?}");
    }
}
