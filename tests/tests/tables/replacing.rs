//! The mode `replace`, for tables with no key.

use crate::case::Case;

const FACTS: &str = "
    CREATE TABLE t (tenant int DEFAULT 1, month date NOT NULL, amount int);
    INSERT INTO t VALUES (1, '2024-01-01', 1), (1, '2024-02-01', 2), (1, '2024-02-01', 2), (2, '2024-02-01', 3)";
const BY_MONTH: &str = "mode = 'replace'\nreplace_by = ['month']\nscope = ['tenant']";
const SCOPE: [&str; 2] = ["--scope", "tenant=1"];
const FEBRUARY: &str = "month,amount\n2024-02-01,5\n2024-02-01,5\n2024-02-01,6\n";

async fn amounts(case: &Case) -> String {
    case.rig.row("SELECT string_agg(amount::text, ' ' ORDER BY amount) FROM t").await
}

#[tokio::test]
async fn the_files_months_are_replaced_within_the_scope_however_often_and_an_undo_brings_the_old_rows_back() {
    let case = Case::new(FACTS).await;
    let first = case.import_with(BY_MONTH, FEBRUARY, &SCOPE).await;
    assert_eq!((first.counts(), first.deleted(), amounts(&case).await), ([3, 0, 0], 2, "1 3 5 5 6".into()));
    let second = case.import_with(BY_MONTH, FEBRUARY, &SCOPE).await;
    assert_eq!((second.deleted(), amounts(&case).await), (3, "1 3 5 5 6".into()));
    for load in [second, first] {
        assert_eq!(case.undo(&load).await.task["status"], "succeeded");
    }
    assert_eq!(amounts(&case).await, "1 2 2 3");
}

#[tokio::test]
async fn with_no_columns_to_go_by_the_whole_table_is_replaced_but_never_by_an_empty_file() {
    let case = Case::new(FACTS).await;
    assert!(case.import("mode = 'replace'", "month,amount\n").await.error().contains("at least 1"));
    case.rig.file("all.csv", FEBRUARY);
    assert_eq!(case.import_file("all.csv", &["--mode", "replace"]).await.deleted(), 4);
    assert_eq!(amounts(&case).await, "5 5 6");
}

#[tokio::test]
async fn one_failed_row_leaves_the_old_month_and_a_retry_takes_the_whole_file() {
    let case = Case::new(FACTS).await;
    let unreadable = case.import_with(BY_MONTH, &FEBRUARY.replace(",6", ",six"), &SCOPE).await;
    assert_eq!((unreadable.codes(), amounts(&case).await), (vec!["4 not_an_integer".to_owned()], "1 2 2 3".into()));
    case.sql(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'closed'; END $$;
         CREATE TRIGGER refuse AFTER INSERT ON t FOR EACH ROW WHEN (NEW.amount = 6) EXECUTE FUNCTION refuse()",
    )
    .await;
    let refused = case.import_with(BY_MONTH, FEBRUARY, &SCOPE).await;
    assert_eq!((refused.codes(), amounts(&case).await), (vec!["4 write:refused".to_owned()], "1 2 2 3".into()));
    case.sql("DROP TRIGGER refuse ON t").await;
    assert_eq!((case.then("retry", &refused).await.deleted(), amounts(&case).await), (2, "1 3 5 5 6".into()));
}

#[tokio::test]
async fn rows_that_have_changed_since_the_preview_or_the_import_are_never_deleted_unseen() {
    let case = Case::new(FACTS).await;
    let held = case.import_with(BY_MONTH, FEBRUARY, &[SCOPE[0], SCOPE[1], "--confirm"]).await;
    assert_eq!([&held.task["preview"]["insert"], &held.task["preview"]["delete"]], [3, 2]);
    case.sql("INSERT INTO t VALUES (1, '2024-02-01', 9)").await;
    let overtaken = case.then("confirm", &held).await;
    assert!(overtaken.error().contains("have changed since the precheck"), "{overtaken:?}");
    assert_eq!(amounts(&case).await, "1 2 2 3 9");

    let load = case.import_with(BY_MONTH, FEBRUARY, &SCOPE).await;
    case.sql("UPDATE t SET amount = 7 WHERE amount = 6").await;
    assert!(case.undo(&load).await.error().contains("changed, added to or deleted since"));
    assert_eq!(amounts(&case).await, "1 3 5 5 7");
}

#[tokio::test]
async fn a_stored_rows_key_is_free_for_the_file_and_no_delete_cascades() {
    let case = Case::new("CREATE TABLE t (id int PRIMARY KEY, month int); INSERT INTO t VALUES (1, 1), (2, 2)").await;
    let template = "mode = 'replace'\nreplace_by = ['month']";
    assert_eq!(case.import(template, "id,month\n1,2\n").await.codes(), ["2 key_exists"]);
    assert_eq!(case.import(template, "id,month\n2,2\n3,2\n").await.counts(), [2, 0, 0]);
    assert!(case.refusal(template, &["--max-errors", "5"]).await.contains("no error limit"));
    case.sql("CREATE TABLE notes (id int REFERENCES t ON DELETE CASCADE)").await;
    assert!(case.refusal(template, &[]).await.contains("rows of notes refer"));
}
