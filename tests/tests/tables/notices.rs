//! What a task says of its failures, warnings and errors.

use serde_json::json;

use crate::case::Case;

#[tokio::test]
async fn failures_are_summed_up_by_column_and_cause_before_the_single_rows() {
    let case = Case::new(
        "CREATE TABLE t (n int, day date, qty int);
         CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'closed'; END $$;
         CREATE TRIGGER refuse AFTER INSERT ON t FOR EACH ROW WHEN (NEW.n < 0) EXECUTE FUNCTION refuse()",
    )
    .await;
    case.rig.file("t.csv", format!("N,Day,Qty\n1,,1\n{}3,soon,x\n-1,,\n-2,,\n", "2,never,1\n".repeat(1200)));
    let said = case.rig.cli(&["import", "t.csv", "--table", "t"]).await.exits(3).stdout;
    let expected = [
        r#"  1,201 rows: Day: expected a date such as 2024-01-31 (such as "never" in row 3)"#,
        "  2 rows: the database refused the row: closed (such as row 1204)",
        r#"  1 row: Qty: expected a whole number ("x" in row 1203)"#,
    ];
    assert_eq!(said.lines().skip(2).take(3).collect::<Vec<_>>(), expected);

    let groups = case.rig.cli(&["status", "1", "--json"]).await.json()["failure_groups"].clone();
    let last = json!({
        "stage": "validating", "code": "not_an_integer", "field": "qty", "count": 1, "item_no": 1203,
        "message": "Qty: expected a whole number", "value": "\"x\"",
    });
    assert_eq!((&groups[1]["stage"], &groups[2]), (&json!("processing"), &last));
    case.sql("TRUNCATE t").await;
    assert_eq!(case.rig.cli(&["check", "t.csv", "--table", "t", "--json"]).await.json()["failure_groups"][1], last);
}

#[tokio::test]
async fn warnings_and_errors_have_codes_come_in_chinese_and_keep_flags_out_of_the_message() {
    let case = Case::new("CREATE TABLE t (day date, price numeric(5, 2))").await;
    let file = "day,price\n2024-01-01,1.2345\n2024-01-01,1\n";
    let english = case.import("", file).await.task;
    let (message, advice) =
        (r#"column price: "1.2345" in row 2 has more decimals than the column keeps"#, "--round rounds such values");
    assert_eq!(
        english["notices"],
        json!([{ "code": "needs_rounding", "message": message, "advice": advice, "option": "round" }])
    );
    assert_eq!(english["warnings"], json!([format!("{message}; {advice}")]));

    let chinese = case.import_with("", file, &["--language=zh", "--max-errors=0", "--accept=same_file"]).await.task;
    let told = |notice: &serde_json::Value| {
        format!("{} {}", notice["code"].as_str().unwrap(), notice["message"].as_str().unwrap())
    };
    assert!(told(&chinese["notices"][1]).starts_with("same_file 同一文件已于 20"), "{chinese}");
    assert_eq!(told(&chinese["notices"][0]), r#"needs_rounding price 列：第 2 行的 "1.2345" 的小数位数超过该列的上限"#);
    assert_eq!(told(&chinese["error"]), "error_limit 2 项中有 1 项未通过预检，超过了上限 0，没有写入任何数据");

    let asked = case.import_with("", "day\n03/04/2024\n", &["--language=zh"]).await;
    assert_eq!(told(&asked.task["error"]), r#"date_order day 列：第 2 行的 "03/04/2024" 可能是日在前，也可能是月在前"#);
    assert!(asked.error().ends_with("；请用 --date-order dmy 或 --date-order mdy 指定读法"), "{}", asked.error());
}
