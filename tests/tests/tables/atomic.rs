//! Imports in one transaction.

use waybill_tests::until;

use crate::case::{Case, quantities};

const REFUSING: &str = "CREATE TABLE t (n int PRIMARY KEY, qty int); CREATE TABLE refused AS SELECT 700 AS n;
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN IF NEW.n IN (TABLE refused) THEN RAISE 'no'; END IF; RETURN NULL; END $$;
    CREATE TRIGGER refuse AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse()";
const ATOMIC: &str = "atomic = true";

#[tokio::test]
async fn one_failed_row_leaves_all_others_pending_and_going_on_takes_the_whole_file() {
    for verb in ["restart", "retry"] {
        let case = Case::new(REFUSING).await;
        let load = case.import(ATOMIC, &quantities(1000)).await;
        assert!(load.error().ends_with("nothing was written"), "{load:?}");
        assert_eq!((load.codes(), case.rig.count("t").await), (vec!["701 write:refused".to_owned()], 0));
        assert_eq!(case.rig.count("waybill.sys_task_detail WHERE status = 'pending'").await, 999);

        let again = case.then(verb, &load).await;
        assert_eq!((again.codes(), case.rig.count("t").await), (vec!["701 write:refused".to_owned()], 0));
        case.sql("TRUNCATE refused").await;
        let whole = case.then(verb, &again).await;
        assert_eq!((whole.counts(), whole.messages()), ([1000, 0, 0], vec![]));
        assert_eq!(case.rig.count("t").await, 1000);
    }
}

#[tokio::test]
async fn failures_within_the_limit_commit_with_the_rest_and_the_undo_is_whole_too() {
    let case = Case::new(REFUSING).await;
    let load = case.import_with("atomic = true\nundoable = true", &quantities(1000), &["--max-errors", "1"]).await;
    assert_eq!((load.counts(), load.codes()), ([999, 0, 0], vec!["701 write:refused".to_owned()]));
    case.sql("UPDATE t SET qty = 2 WHERE n < 3").await;
    let undo = case.undo(&load).await;
    assert!(undo.error().contains("nothing was written") && case.rig.count("t").await == 999, "{undo:?}");
    assert_eq!(case.then("retry", &undo).await.counts(), [0, 997, 0]);
    assert!(case.refusal(ATOMIC, &["--rate", "5"]).await.contains("takes no rate"));
}

#[tokio::test]
async fn readers_see_nothing_before_the_end_and_a_pause_or_a_cancel_rolls_back() {
    let case = Case::new("CREATE TABLE t (n int PRIMARY KEY, qty int)").await;
    let (rig, task) = (&case.rig, "SELECT status, hold, succeeded FROM waybill.sys_task");
    let gate = rig.gate_rows("t", "NEW.n = 900").await;
    rig.file("rows.csv", quantities(1000));
    rig.cli(&["import", "rows.csv", "--table", "t", "--atomic", "--detach"]).await.exits(0);
    let is_at_gate = async || {
        gate.reached().await;
        assert_eq!(rig.count("waybill.sys_task WHERE progress BETWEEN 100 AND 899 AND progress_total = 1000").await, 1);
        assert_eq!(rig.count("t").await + rig.count("waybill.sys_task_detail WHERE outcome IS NOT NULL").await, 0);
    };
    is_at_gate().await;
    rig.cli(&["pause", "1"]).await.exits(0);
    until("the rollback", async || gate.waiting().await == 0).await;
    assert_eq!(rig.row(task).await, "running|paused|0");
    rig.cli(&["resume", "1", "--detach"]).await.exits(0);
    is_at_gate().await;
    rig.cli(&["cancel", "1"]).await;
    rig.cli(&["wait", "1"]).await.exits(5);
    gate.open().await;
    assert_eq!((rig.row(task).await, rig.count("t").await), ("cancelled||0".into(), 0));
    assert_eq!(rig.cli(&["restart", "1", "--json"]).await.exits(0).task().inserted, 1000);
}

#[tokio::test]
async fn a_lock_timeout_goes_back_only_to_a_savepoint() {
    let case = Case::as_role(
        "CREATE TABLE t (serial serial, n int PRIMARY KEY, qty int); GRANT ALL ON t, t_serial_seq TO {role};
         ALTER ROLE {role} SET lock_timeout = '100ms'",
    )
    .await;
    let (rig, gate) = (&case.rig, case.rig.gate_rows("t", "NEW.n = 900").await);
    rig.file("rows.csv", quantities(1000));
    rig.cli(&["import", "rows.csv", "--table", "t", "--atomic", "--detach"]).await.exits(0);
    until("the wait", async || rig.count("waybill.sys_task WHERE waiting LIKE '%lock%'").await == 1).await;
    gate.open().await;
    rig.cli(&["wait", "1"]).await.exits(0);
    assert_eq!(rig.row("SELECT min(serial), count(*) FROM t").await, "1|1000");
}
