//! Batches that span many chunks, and the rows that PostgreSQL refuses within them.

use waybill_tests::until;

use crate::case::Case;

const REFUSE: &str =
    "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not %', NEW.n; END $$";

/// Each row holds its own number.
fn numbers(count: i32) -> String {
    (2..count + 2).fold("n\n".into(), |file, n| format!("{file}{n}\n"))
}

#[tokio::test]
async fn refused_rows_fail_alone_with_no_commit_for_each_neighbour() {
    // COPY names the line that the first trigger refuses, and not that of the second.
    let case = Case::new(&format!(
        "CREATE TABLE t (n int PRIMARY KEY); CREATE TABLE numbered (id serial PRIMARY KEY, n int); {REFUSE};
         CREATE TRIGGER early BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.n % 200 = 50) EXECUTE FUNCTION refuse();
         CREATE TRIGGER late AFTER INSERT ON t FOR EACH ROW WHEN (NEW.n % 200 = 150) EXECUTE FUNCTION refuse();
         CREATE TRIGGER late AFTER INSERT ON numbered FOR EACH ROW WHEN (NEW.n % 100 = 50) EXECUTE FUNCTION refuse()"
    ))
    .await;
    for (table, key, args) in [("t", "n", &[][..]), ("numbered", "id", &["--undoable"][..])] {
        let load = case.import_with(&format!("table = '{table}'\nlanes = 1"), &numbers(2000), args).await;
        let expected: Vec<_> =
            (50..2000).step_by(100).map(|n| (n, format!("the database refused the row: not {n}"))).collect();
        assert_eq!(Vec::from_iter(load.failures.iter().map(|it| (it.row, it.message.clone()))), expected);
        let id = &load.task["id"];
        let linked = format!(
            "waybill.sys_task_detail JOIN {table} ON result_id = {key}::text AND item_no = n WHERE task_id = {id}"
        );
        assert_eq!((case.rig.count(&linked).await, case.rig.count(table).await), (1980, 1980));
        assert_eq!(case.rig.count(&format!("waybill.sys_lane WHERE task_id = {id} AND commits < 200")).await, 1);
        if !args.is_empty() {
            assert_eq!((case.undo(&load).await.counts(), case.rig.count(table).await), ([0, 1980, 0], 0));
        }
    }
}

#[tokio::test]
async fn a_constraint_is_still_deferred_after_a_refused_row() {
    let case = Case::new(&format!(
        "CREATE TABLE t (n int PRIMARY KEY); CREATE TABLE audit (n int REFERENCES t INITIALLY DEFERRED); {REFUSE};
         CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO audit VALUES (NEW.n); RETURN NEW; END $$;
         CREATE TRIGGER audit BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION audit();
         CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.n = 20) EXECUTE FUNCTION refuse()"
    ))
    .await;
    assert_eq!(case.import("", &numbers(50)).await.codes(), ["20 write:refused"]);
    assert_eq!((case.rig.count("t").await, case.rig.count("audit").await), (49, 49));
}

#[tokio::test]
async fn a_pause_does_not_wait_for_a_large_batch_that_meets_slow_rows() {
    let case = Case::new(
        "CREATE TABLE t (n int); CREATE TABLE slow AS SELECT 600 AS seconds;
         CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(seconds) FROM slow; RETURN NULL; END $$;
         CREATE TRIGGER dawdle AFTER INSERT ON t FOR EACH ROW WHEN (NEW.n = 3000) EXECUTE FUNCTION dawdle()",
    )
    .await;
    let load = case.import_with("lanes = 1", &numbers(5000), &["--detach"]).await;
    let sleeping = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    until("the slow row", async || case.rig.count(sleeping).await == 1).await;
    case.then("pause", &load).await;
    until("the batch to be given up", async || case.rig.count(sleeping).await == 0).await;
    case.sql("DELETE FROM slow").await;
    assert_eq!((case.then("resume", &load).await.counts(), case.rig.count("t").await), ([5000, 0, 0], 5000));
}

#[tokio::test]
async fn the_write_compares_each_row_again_whatever_the_precheck_expected() {
    let case = Case::new("CREATE TABLE t (n int PRIMARY KEY, qty int); INSERT INTO t VALUES (1, 1), (2, 1), (3, 1), (4, 0), (5, 0), (6, 0)").await;
    let held = case.import_with("mode = 'upsert'", "n,qty\n1,1\n2,1\n3,1\n4,1\n5,1\n6,1\n", &["--confirm"]).await;
    case.sql("UPDATE t SET qty = 1 - qty WHERE n IN (2, 5); DELETE FROM t WHERE n IN (3, 6)").await;
    let outcomes: Vec<_> = case.then("confirm", &held).await.receipts.into_iter().map(|it| it.outcome).collect();
    assert_eq!(outcomes, ["unchanged", "updated", "inserted", "updated", "unchanged", "inserted"]);
    assert_eq!(case.rig.count("t WHERE qty = 1").await, 6);
}
