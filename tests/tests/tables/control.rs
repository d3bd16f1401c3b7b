//! Table imports under the task's controls: check, confirm, the error limit, retry, cancel and a second load.

use serde_json::json;

use crate::case::{Case, numbers, quantities};

const NUMBERS: &str = "CREATE TABLE t (n int PRIMARY KEY, qty int)";

#[tokio::test]
async fn ten_thousand_rows_with_a_hundred_bad_ones_leave_a_small_receipt_for_each() {
    let case = Case::new("CREATE TABLE t (no text PRIMARY KEY, qty int)").await;
    let rows = (2..=10_001).map(|row| format!("SO-{row:08},{}\n", if row % 100 == 0 { "x" } else { "1" }));
    case.rig.file("rows.csv", format!("no,qty\n{}", rows.collect::<String>()));
    let task = case.rig.cli(&["import", "rows.csv", "--table", "t", "--json"]).await.exits(3).task();
    assert_eq!((task.succeeded, task.failed, case.rig.count("t").await), (9_900, 100, 9_900));
    assert_eq!(case.rig.count("waybill.sys_task_detail WHERE status = 'failed' AND item_no % 100 = 0").await, 100);
    assert_eq!(
        case.rig.count("waybill.sys_task_detail d JOIN t ON t.no = d.result_id AND result_type = 't'").await,
        9_900
    );
    let sizes = ["sys_chunk", "sys_chunk_state", "sys_outcome", "sys_undo"]
        .map(|table| format!("(SELECT coalesce(sum(pg_column_size(r)), 0) FROM waybill.{table} r)"));
    let bytes: i64 = case.rig.row(&format!("SELECT {}", sizes.join(" + "))).await.parse().unwrap();
    assert!(bytes < 10_000 * 40, "{bytes}");
    assert_eq!(case.rig.count("waybill.sys_undo").await, 0);
}

#[tokio::test]
async fn check_writes_nothing_and_makes_no_task() {
    let case = Case::new("CREATE TABLE t (id serial PRIMARY KEY, qty int CHECK (qty > 0))").await;
    let check = case.check("", "qty\n1\n0\n").await;
    assert_eq!((check.counts(), check.codes()), ([1, 0, 0], vec!["3 check".to_owned()]));
    case.rig.cli(&["check", "rows.csv", "--table", "t"]).await.exits(3);
    let traces = "SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM waybill.sys_task), is_called FROM t_id_seq";
    assert_eq!(case.rows(traces).await, ["0,0,f"]);
}

#[tokio::test]
async fn the_same_bytes_into_the_same_table_get_a_warning_unless_they_were_undone() {
    let case = Case::new(&format!("{NUMBERS}; CREATE TABLE other (LIKE t)")).await;
    let first = case.import_with("", &quantities(2), &["--undoable"]).await;
    case.undo(&first).await;
    assert_eq!(case.import("", &quantities(2)).await.warnings(), "");
    assert_eq!(case.import("table = 'other'", &quantities(2)).await.warnings(), "");
    let again = case.import("table = 'public.T'\nmode = 'upsert'", &quantities(2)).await;
    assert!(again.warnings().contains("already imported into public.t"), "{again:?}");
}

#[tokio::test]
async fn a_confirmed_upsert_goes_by_the_table_as_it_is_then() {
    let case = Case::new(&format!("{NUMBERS}; INSERT INTO t VALUES (1, 1), (2, 1)")).await;
    let held = case.import_with("mode = 'upsert'", &quantities(4), &["--confirm"]).await;
    case.sql("DELETE FROM t WHERE n = 1; UPDATE t SET qty = 9; INSERT INTO t VALUES (3, 9)").await;
    assert_eq!(case.then("confirm", &held).await.counts(), [2, 2, 0]);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["1,1", "2,1", "3,1", "4,1"]);
}

#[tokio::test]
async fn a_table_dropped_after_the_precheck_fails_the_task_and_not_each_row() {
    let case = Case::new(NUMBERS).await;
    let held = case.import_with("", &quantities(4), &["--confirm"]).await;
    case.sql("DROP TABLE t").await;
    let load = case.then("confirm", &held).await;
    assert!(load.error().contains("cannot use public.t") && load.failures.is_empty(), "{load:?}");
}

#[tokio::test]
async fn with_no_errors_allowed_one_bad_row_means_nothing_is_written() {
    let case = Case::new(NUMBERS).await;
    let load = case.import("max_errors = 0", &format!("{}x,1\n", quantities(300))).await;
    assert_eq!((&load.task["status"], case.rig.count("t").await), (&json!("failed"), 0));
    assert_eq!(load.task["error"]["code"], "error_limit");
}

#[tokio::test]
async fn retry_loads_the_rows_whose_cause_is_gone() {
    let case = Case::new(
        "CREATE TABLE customers (id serial PRIMARY KEY, name text);
         CREATE TABLE t (n int PRIMARY KEY, customer int REFERENCES customers, parent int REFERENCES t)",
    )
    .await;
    let filler: String = (3..=200).map(|n| format!("{n},,\n")).collect();
    let file = format!("n,customer,parent\n1,Acme,\n2,,500\n{filler}x,,\n");
    let load = case.import("columns.customer.lookup = 'customers.name'", &file).await;
    assert_eq!(load.codes(), ["2 lookup_not_found", "3 foreign_key", "202 not_an_integer"]);
    case.sql("INSERT INTO customers (name) VALUES ('Acme'); INSERT INTO t VALUES (500)").await;
    let retry = case.then("retry", &load).await;
    assert_eq!((retry.counts(), retry.codes()), ([2, 0, 0], vec!["202 not_an_integer".to_owned()]));
    assert_eq!(case.rows("SELECT * FROM t WHERE n < 3 ORDER BY 1").await, ["1,1,", "2,,500"]);
}

#[tokio::test]
async fn a_cancelled_import_is_undone() {
    let case = Case::new(&format!("{NUMBERS}; INSERT INTO t VALUES (1, 7)")).await;
    let gate = case.rig.gate_rows("t", "NEW.n % 100 = 50 AND NEW.n > 200").await;
    let load = case.import_with("mode = 'upsert'", &quantities(3000), &["--undoable", "--detach"]).await;
    gate.reached().await;
    waybill_tests::until("the first batch", async || case.rig.count("t").await > 1).await;
    let cancel = case.rig.spawn(&["cancel", &load.task["id"].to_string()]);
    waybill_tests::until("the cancel", async || case.rig.count("waybill.sys_task WHERE status = 'running'").await == 0)
        .await;
    gate.open().await;
    cancel.output().await.exits(0);
    let cancelled = case.then("wait", &load).await;
    assert_eq!(cancelled.task["status"], "cancelled");
    assert!((100..3000).contains(&cancelled.receipts.len()));

    assert_eq!(case.undo(&load).await.receipts.len(), cancelled.receipts.len());
    assert_eq!(case.rows("TABLE t").await, ["1,7"]);
}

#[tokio::test]
async fn a_failed_import_is_undone() {
    let case = Case::new(
        "CREATE TABLE t (n int PRIMARY KEY, qty int) PARTITION BY RANGE (n);
                          CREATE TABLE low PARTITION OF t FOR VALUES FROM (1) TO (50)",
    )
    .await;
    let load = case.import_with("", &quantities(100), &["--undoable", "--max-errors=3"]).await;
    assert_eq!((&load.task["status"], case.rig.count("t").await), (&json!("failed"), 49));
    assert_eq!((&case.undo(&load).await.task["status"], case.rig.count("t").await), (&json!("succeeded"), 0));
}

#[tokio::test]
async fn the_details_of_a_task_that_statistics_do_not_know_are_read_without_pairing_its_chunks() {
    let case = Case::new("CREATE TABLE t (n int)").await;
    case.rig.file("rows.csv", numbers(20_000));
    let import = async || case.rig.cli(&["import", "rows.csv", "--table", "t", "--accept=same_file"]).await.exits(0);
    import().await;
    case.sql(
        "ALTER TABLE waybill.sys_chunk SET (autovacuum_enabled = off);
         ALTER TABLE waybill.sys_chunk_state SET (autovacuum_enabled = off); ANALYZE",
    )
    .await;
    import().await;
    let details = "waybill.sys_task_detail WHERE task_id = 2";
    let plan = case.rig.rows(&format!("EXPLAIN ANALYZE SELECT * FROM {details}")).await.join("\n");
    assert!(!plan.contains("Removed by Join Filter"), "{plan}");
    assert_eq!(case.rig.count(details).await, 40_000);
}
