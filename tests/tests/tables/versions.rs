//! An export of a template that is edited and imported, while others change the table.

use crate::case::Case;

/// The table, and its export by a template of this mode.
async fn exported(template: &str) -> (Case, String) {
    let case = Case::new(
        "CREATE TABLE t (k int PRIMARY KEY, name text, price numeric);
         INSERT INTO t SELECT k, 'old ' || k, 1.50 FROM generate_series(1, 4) k",
    )
    .await;
    case.rig.config(&format!("[kinds.rows]\ntable = 't'\n{template}"));
    case.rig.cli(&["export", "--kind", "rows", "--output", "out.csv"]).await.exits(0);
    let file = std::fs::read_to_string(case.rig.folder().join("out.csv")).unwrap();
    assert!(file.starts_with("k,name,price,Waybill version"), "{file}");
    (case, file)
}

#[tokio::test]
async fn no_later_change_is_taken_back_unless_that_is_accepted() {
    let (case, file) = exported("mode = 'upsert'").await;
    case.sql("UPDATE t SET price = 9 WHERE k IN (1, 2); DELETE FROM t WHERE k = 3").await;
    let edited =
        format!("{}5,new,2,\n", file.replace("old 2", "mine").replace("old 3", "mine").replace("old 4", "mine"));
    let load = case.import("mode = 'upsert'", &edited).await;
    assert_eq!((load.counts(), load.codes()), ([1, 1, 1], vec!["3 changed_since".into(), "4 changed_since".into()]));
    let rows = "SELECT k, name, price FROM t ORDER BY k";
    assert_eq!(case.rows(rows).await, ["1,\"old 1\",9", "2,\"old 2\",9", "4,mine,1.50", "5,new,2"]);
    case.import_with("mode = 'upsert'", &edited, &["--accept=changed_since"]).await;
    assert_eq!(case.rows(rows).await[..3], ["1,\"old 1\",9", "2,mine,1.50", "3,mine,1.50"]);
}

#[tokio::test]
async fn a_change_between_the_preview_and_the_write_is_kept_too() {
    let (case, file) = exported("mode = 'upsert'").await;
    let held = case.import_with("mode = 'upsert'", &file.replace("old 1", "mine"), &["--confirm"]).await;
    case.sql("UPDATE t SET price = 9").await;
    assert_eq!(case.then("confirm", &held).await.codes(), ["2 write:changed_since"]);
    assert_eq!(case.rig.count("t WHERE price = 9 AND name LIKE 'old%'").await, 4);
}

#[tokio::test]
async fn a_sync_removes_only_rows_that_its_export_had() {
    let sync = "mode = 'sync'\nmax_missing = '100%'";
    let (case, file) = exported(sync).await;
    case.sql("INSERT INTO t VALUES (5, 'later', 1)").await;
    let kept: String = file.split_inclusive('\n').filter(|line| !line.starts_with("4,")).collect();
    assert_eq!(case.import(sync, &kept).await.deleted(), 1);
    assert_eq!(case.rows("SELECT k FROM t ORDER BY k").await, ["1", "2", "3", "5"]);
}
