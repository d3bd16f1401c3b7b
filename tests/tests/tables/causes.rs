//! An error of PostgreSQL is a row's or the task's by what has caused it, whatever its code.

use crate::case::Case;

fn trigger(body: &str) -> String {
    format!(
        "CREATE TABLE t (k int PRIMARY KEY, words text);
         CREATE FUNCTION act() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NEW; END $$;
         CREATE TRIGGER act BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION act()"
    )
}

#[tokio::test]
async fn a_value_that_a_function_refuses_fails_its_row() {
    for (body, bad, said) in [
        ("PERFORM to_tsquery('simple', NEW.words)", "7 &", "tsquery"),
        ("PERFORM NEW.words::numeric::int", "NaN", "NaN"),
    ] {
        let load = Case::new(&trigger(body)).await.import("", &format!("k,words\n1,7\n2,{bad}\n3,8\n")).await;
        assert_eq!((load.counts(), load.codes()), ([2, 0, 0], vec!["3 write:refused".to_owned()]));
        assert!(load.failures[0].message.contains(said), "{load:?}");
    }
}

#[tokio::test]
async fn what_would_fail_every_row_fails_the_task_with_its_cause() {
    let published =
        "CREATE TABLE t (k int UNIQUE, words text); INSERT INTO t VALUES (1); CREATE PUBLICATION feed FOR TABLE t";
    for (ddl, said) in [
        (trigger("EXECUTE 'SELEC 1'"), "syntax error"),
        (trigger("NEW.lacking := 1"), "lacking"),
        (published.to_owned(), "replica identity"),
    ] {
        let load = Case::new(&ddl).await.import("mode = 'upsert'", "k,words\n1,a\n2,b\n").await;
        assert!(load.error().contains(said) && load.failures.is_empty(), "{load:?}");
    }
}

#[tokio::test]
async fn a_limit_of_the_configuration_is_not_waited_for() {
    let case = Case::new(
        "CREATE FUNCTION sorted() RETURNS SETOF text LANGUAGE sql SET temp_file_limit = '10kB' SET work_mem = '64kB'
         AS 'SELECT md5(n::text) FROM generate_series(1, 50000) n ORDER BY 1'",
    )
    .await;
    case.rig
        .cli(&["export", "--query", "SELECT * FROM sorted()", "--output=t.csv"])
        .await
        .exits(4)
        .says("temp_file_limit");
}

#[tokio::test]
async fn a_delete_names_the_right_that_its_lock_needs() {
    let case = Case::as_role(
        "CREATE TABLE t (k int PRIMARY KEY); CREATE TABLE child (k int REFERENCES t ON DELETE CASCADE);
         GRANT SELECT, DELETE ON t, child TO {role}",
    )
    .await;
    assert!(case.import("mode = 'delete'", "k\n1\n").await.error().contains("GRANT UPDATE ON"));
}

#[tokio::test]
async fn a_rule_of_the_table_sees_each_update_once() {
    let case = Case::new(
        "CREATE TABLE t (k int PRIMARY KEY, n int); CREATE TABLE audit (k int, n int); INSERT INTO t VALUES (1, 1), (2, 2);
         CREATE RULE noted AS ON UPDATE TO t DO ALSO INSERT INTO audit VALUES (old.k, new.n)",
    )
    .await;
    let load = case.import_with("mode = 'upsert'", "k,n\n1,5\n2,2\n3,3\n", &["--undoable"]).await;
    assert_eq!((load.counts(), case.rows("TABLE audit").await), ([1, 1, 1], vec!["1,5".to_owned()]));
    case.undo(&load).await;
    assert_eq!(case.rows("TABLE t ORDER BY k").await, ["1,1", "2,2"]);
}

#[tokio::test]
async fn large_stored_rows_go_in_small_batches_and_all_come_back() {
    let case = Case::new(
        "CREATE TABLE t (k int PRIMARY KEY, body text); INSERT INTO t SELECT n, repeat('x', 1000000) FROM generate_series(1, 30) n",
    )
    .await;
    for mode in ["mode = 'delete'", "mode = 'update'"] {
        let load =
            case.import(mode, &(1..=30).fold("k,body\n".to_owned(), |file, k| format!("{file}{k},short\n"))).await;
        let kept =
            format!("SELECT max(unpacked_bytes) / 1000000 FROM waybill.sys_undo WHERE task_id = {}", load.task["id"]);
        assert!(load.task["succeeded"] == 30 && case.rig.row(&kept).await.parse::<i32>().unwrap() < 15, "{load:?}");
        case.undo(&load).await;
        assert_eq!(case.rig.count("t WHERE length(body) = 1000000").await, 30);
    }
}
