//! How a file's headers find their columns.

use serde_json::json;

use crate::case::Case;

const ORDERS: &str = "CREATE TABLE t (order_no text PRIMARY KEY, amount numeric, remark text,
                                      doubled numeric GENERATED ALWAYS AS (amount * 2) STORED);
                      COMMENT ON COLUMN t.remark IS '备注'";

#[tokio::test]
async fn headers_match_by_name_comment_or_template_however_they_are_spelt() {
    let case = Case::new(ORDERS).await;
    let load = case
        .import("columns.amount.headers = ['Sum due']", "Orders of May\nＯＲＤＥＲ-No;sum_due;备注\nA;1.50;x\n")
        .await;
    assert_eq!((load.counts(), load.warnings().as_str()), ([1, 0, 0], ""));
    assert_eq!(case.rows("TABLE t").await, ["A,1.50,x,3.00"]);
}

#[tokio::test]
async fn a_missing_required_column_fails_the_task_and_lists_what_was_found() {
    let case = Case::new(ORDERS).await;
    let load = case.import("", "Ref,amount\nA,1\n").await;
    assert_eq!(
        load.task["error"]["message"],
        r#"the required column order_no is missing (the file has "Ref", "amount")"#
    );
    assert!(load.error().contains("--header HEADER=COLUMN"));
    let columns = ["order_no", "amount", "remark"];
    let data = json!({ "code": "headers", "found": ["Ref", "amount"], "missing": ["order_no"], "columns": columns });
    assert_eq!(load.task["error_data"], data);

    let mapped = case.import_with("", "Ref,amount\nA,1\n", &["--header=Ref=order_no", "--header=amount="]).await;
    assert_eq!(mapped.counts(), [1, 0, 0]);
    assert_eq!(case.rows("SELECT order_no, amount FROM t").await, ["A,"]);
}

#[tokio::test]
async fn repeated_misspelt_and_wholly_unknown_headers_fail_the_task() {
    let case = Case::new(&format!("{ORDERS}; CREATE TABLE loose (a text)")).await;
    for (template, header, cause) in [
        ("", "order_no,amount,amount", r#"the header "amount" is repeated"#),
        ("", "order_no,remark,备注", "both stand for the column remark"),
        ("", "order_no,ammount,remark", r#"did you mean "amount"?"#),
        ("table = 'loose'", "x,y,z", "no header names a column of public.loose"),
    ] {
        let load = case.import(template, &format!("{header}\n1,2,3\n")).await;
        assert!(load.error().contains(cause), "{}", load.error());
    }
    assert_eq!(case.rows("SELECT count(*) FROM t").await, ["0"]);
}

#[tokio::test]
async fn unknown_and_generated_columns_are_passed_over_with_a_warning() {
    let case = Case::new(ORDERS).await;
    let load = case.import("", "order_no,amount,colour,doubled,remark\nA,2,red,99,\n").await;
    assert!(load.warnings().contains(r#"no such column: "colour""#), "{load:?}");
    assert!(load.warnings().contains(r#""doubled" was not read"#), "{load:?}");
    assert_eq!(case.rows("TABLE t").await, ["A,2,,4"]);
}

#[tokio::test]
async fn a_value_under_no_header_and_a_totals_row_fail_as_rows() {
    let case = Case::new(ORDERS).await;
    let load = case.import("", "order_no,amount\nA,1\nB,x,stray\nC,2\nTotal,3\n").await;
    assert_eq!(load.codes(), ["3 no_header,not_a_number", "5 totals_row"]);
    assert_eq!(case.rows("SELECT order_no FROM t ORDER BY 1").await, ["A", "C"]);
}

#[tokio::test]
async fn a_file_with_no_rows_succeeds_with_a_warning() {
    let case = Case::new(ORDERS).await;
    let load = case.import("", "order_no,amount\n").await;
    assert_eq!((&load.task["status"], load.warnings().as_str()), (&json!("succeeded"), "the file has no rows"));
}

#[tokio::test]
async fn the_day_order_is_settled_by_the_whole_column_or_asked_for() {
    let case = Case::new("CREATE TABLE t (day date)").await;
    assert!(case.import("", "day\n03/04/2024\n").await.error().contains("--date-order"));
    let file = format!("day\n{}04/30/2024\n", "03/04/2024\n".repeat(2500));
    assert_eq!(case.import("", &file).await.counts(), [2501, 0, 0]);
    assert_eq!(case.rows("SELECT DISTINCT day FROM t ORDER BY 1").await, ["2024-03-04", "2024-04-30"]);
}

#[tokio::test]
async fn quoted_mixed_case_and_chinese_names_work_in_every_statement() {
    let case = Case::new(
        r#"CREATE SCHEMA "仓 库";
           CREATE TABLE "仓 库"."Stock.""A""" ("编号" text PRIMARY KEY, "Order" int CHECK ("Order" > 0), n int UNIQUE,
                                              "it's \" text, found int, c0 int, v int, t int, o int CHECK (o < t))"#,
    )
    .await;
    let template = "table = '\"仓 库\".\"Stock.\"\"A\"\"\"'\nmode = 'upsert'";
    let header = "编号,order,n,it's \\,found,c0,v,t,o";
    case.import(template, &format!("{header}\n甲,1,1,x,1,1,1,2,1\n")).await;
    let file = format!("{header}\n甲,2,1,y,2,2,2,3,2\n乙,0,1,,,,,1,1\n丙,3,,,,,,,\n");
    let load = case.import_with(template, &file, &["--undoable"]).await;
    assert_eq!((load.counts(), load.codes()), ([1, 1, 0], vec!["3 check,check,check,key_repeated".to_owned()]));
    assert_eq!(case.undo(&load).await.messages(), []);
    assert_eq!(case.rows(r#"TABLE "仓 库"."Stock.""A""""#).await, ["甲,1,1,x,1,1,1,2,1"]);
}
