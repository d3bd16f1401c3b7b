//! The ways in which a large import saves work, none of which may change what it does.

use waybill_tests::until;

use crate::case::{Case, numbers, quantities};

const UPSERT: &str = "mode = 'upsert'";

#[tokio::test]
async fn one_reading_of_the_table_tells_new_changed_and_unchanged_rows_however_they_are_spelt() {
    let case = Case::new(
        r"CREATE TABLE t (sku text PRIMARY KEY, price numeric(6, 2), weight float8, seen timestamptz);
          INSERT INTO t VALUES (E'a\bb', 1.50, 1e-5, '2024-01-31 10:00+01'), ('b', 2, 2, NULL), ('c', 3, 3, NULL)",
    )
    .await;
    let file = "sku,price,weight,seen\na\x08b,1.5,0.00001,2024-01-31T11:00+02\nb,2.01,2,\nc,3,4,\nd,4,4,\n";
    let held = case.import_with(UPSERT, file, &["--confirm"]).await;
    assert_eq!(
        ["insert", "update", "unchanged"].map(|count| held.task["preview"][count].as_i64()),
        [1, 2, 1].map(Some)
    );
    assert_eq!(case.then("confirm", &held).await.counts(), [1, 2, 1]);
}

#[tokio::test]
async fn an_unchanged_row_is_compared_again_after_a_pause() {
    let case =
        Case::new("CREATE TABLE t (n int PRIMARY KEY, qty int); INSERT INTO t VALUES (1000, 1), (1001, 1)").await;
    let gate = case.rig.gate_rows("t", "NEW.n = 1").await;
    let load = case.import_with("mode = 'upsert'\nlanes = 1", &quantities(1001), &["--detach"]).await;
    gate.reached().await;
    case.then("pause", &load).await;
    gate.open().await;
    case.sql("UPDATE t SET qty = 0 WHERE n = 1000").await;
    assert_eq!(case.then("resume", &load).await.counts(), [999, 1, 1]);
    assert_eq!(case.rig.count("t WHERE qty = 1").await, 1001);
}

#[tokio::test]
async fn an_undo_gives_back_what_another_writer_stored_just_before_the_update() {
    let case =
        Case::new("CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1, 'old'), (2, 'old')").await;
    let mut rival = case.rig.db.begin().await.unwrap();
    sqlx::raw_sql("UPDATE t SET note = 'rival' WHERE id = 2").execute(&mut *rival).await.unwrap();
    let (load, ()) = tokio::join!(case.import(UPSERT, "id,note\n1,file\n2,file\n"), case.commit_when_awaited(rival));
    assert_eq!(load.counts(), [0, 2, 0]);
    case.undo(&load).await;
    assert_eq!(case.rows("TABLE t ORDER BY id").await, ["1,old", "2,rival"]);
}

#[tokio::test]
async fn a_trigger_costs_the_lanes_only_if_it_may_go_by_earlier_rows() {
    let case = Case::new("").await;
    for (body, lanes) in
        [("NEW.at := now()", "3"), ("NEW.code := NEW.n", "1"), ("NEW.place := (SELECT count(*) FROM things)", "1")]
    {
        case.sql(&format!(
            "DROP TABLE IF EXISTS things; CREATE TABLE things (n int PRIMARY KEY, code int UNIQUE, place int, at timestamptz);
             CREATE OR REPLACE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NEW; END $$;
             CREATE TRIGGER fill BEFORE INSERT ON things FOR EACH ROW EXECUTE FUNCTION fill()"
        ))
        .await;
        assert_eq!(case.import("table = 'things'", &numbers(3)).await.counts(), [3, 0, 0]);
        assert_eq!(case.rows("SELECT lanes FROM waybill.sys_task ORDER BY id DESC LIMIT 1").await, [lanes], "{body}");
    }
}

#[tokio::test]
async fn an_atomic_import_of_many_batches_takes_few_subtransactions_and_still_finds_a_refused_row() {
    // Rows that refer to each other, and that are ranked, keep the batches at a hundred.
    let case = Case::new(
        "CREATE TABLE t (n int PRIMARY KEY, next int REFERENCES t, note text);
         CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'refused'; END $$;
         CREATE TRIGGER refuse AFTER INSERT ON t FOR EACH ROW WHEN (NEW.note = 'bad') EXECUTE FUNCTION refuse()",
    )
    .await;
    let file = |note| (3..8000).fold("n,next,note\n1,2,\n2,,\n".to_owned(), |file, n| format!("{file}{n},,\n")) + note;
    assert_eq!(case.import_with("", &file(""), &["--atomic"]).await.counts(), [7999, 0, 0]);
    assert!(case.rig.count("(SELECT DISTINCT xmin::text FROM t) writers").await < 32);
    case.sql("TRUNCATE t").await;
    let load = case.import_with("", &file("8000,,bad\n8001,,\n"), &["--atomic", "--max-errors", "1"]).await;
    assert_eq!((load.codes(), case.rig.count("t").await), (vec!["8001 write:refused".to_owned()], 8000));
    assert_eq!(load.counts(), [8000, 0, 0]);
}

#[tokio::test]
async fn a_load_that_has_changed_a_table_much_analyzes_it_and_has_its_result_file() {
    let case = Case::new("CREATE TABLE t (n int) WITH (autovacuum_enabled = off)").await;
    case.import("", &(numbers(1500) + "many\n")).await;
    assert_eq!(case.rig.count("waybill.sys_task WHERE result_key IS NOT NULL").await, 1);
    until("the statistics", async || case.rig.count("pg_class WHERE relname = 't' AND reltuples = 1500").await == 1)
        .await;
}

#[tokio::test]
async fn a_refused_row_of_a_table_that_refers_to_itself_leaves_its_neighbours_in_one_commit() {
    let case = Case::new(
        "CREATE TABLE t (n int PRIMARY KEY, next int REFERENCES t);
         CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'refused'; END $$;
         CREATE TRIGGER refuse AFTER INSERT ON t FOR EACH ROW WHEN (NEW.n = 50) EXECUTE FUNCTION refuse()",
    )
    .await;
    let file = (3..=99).fold("n,next\n1,2\n2,50\n".to_owned(), |file, n| format!("{file}{n},\n"));
    let load = case.import("", &file).await;
    assert_eq!(load.codes(), ["2 write:foreign_key", "3 write:foreign_key", "51 write:refused"]);
    assert_eq!(load.counts(), [96, 0, 0]);
    assert!(case.rig.count("waybill.sys_lane HAVING sum(commits) < 20").await > 0);
}

#[tokio::test]
async fn new_rows_that_appear_during_a_hold_are_updated_together() {
    let case = Case::new("CREATE TABLE t (n int PRIMARY KEY, qty int)").await;
    let held = case.import_with(UPSERT, &quantities(100), &["--confirm"]).await;
    case.sql("INSERT INTO t SELECT n, 0 FROM generate_series(1, 100) n").await;
    assert_eq!(case.then("confirm", &held).await.counts(), [0, 100, 0]);
    assert!(case.rig.count("(SELECT DISTINCT xmin::text FROM t) writers").await < 20);
}

#[tokio::test]
async fn a_created_name_is_found_in_the_case_that_a_trigger_or_another_writer_has_given_it() {
    let case = Case::new(
        "CREATE TABLE kinds (id serial PRIMARY KEY, name text UNIQUE); CREATE TABLE t (n int, kind int REFERENCES kinds);
         CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.name := upper(NEW.name); RETURN NEW; END $$;
         CREATE TRIGGER shout BEFORE INSERT ON kinds FOR EACH ROW EXECUTE FUNCTION shout()",
    )
    .await;
    let template = "columns.kind = { lookup = 'kinds.name', ignore_case = true, create = true }";
    let held = case.import_with(template, "n,kind\n1,Tape\n2,Wrap\n3,tape\n", &["--confirm"]).await;
    case.sql("INSERT INTO kinds (name) VALUES ('wrap')").await;
    assert_eq!(case.then("confirm", &held).await.counts(), [3, 0, 0]);
    let rows = case.rows("SELECT n, name FROM t JOIN kinds ON id = kind ORDER BY n").await;
    assert_eq!((rows.join(" ").as_str(), case.rig.count("kinds").await), ("1,TAPE 2,WRAP 3,TAPE", 2));
}

#[tokio::test]
async fn the_receipts_of_a_large_load_name_the_numbers_that_their_rows_have_got() {
    let case = Case::new("").await;
    for id in ["serial", "bigint GENERATED ALWAYS AS IDENTITY"] {
        case.sql(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id {id} PRIMARY KEY, n int UNIQUE)")).await;
        let load = case.import("lanes = 1", &numbers(3000)).await;
        let named = format!(
            "t JOIN waybill.sys_task_detail d ON d.task_id = {} AND d.result_id = t.id::text AND d.item_no = t.n + 1 AND id = n",
            load.task["id"]
        );
        assert_eq!(case.rig.count(&named).await, 3000, "{id}");
    }
}
