//! The mode sync: which rows are missing, and when they are left alone.

use std::io::Write;

use crate::case::Case;

const TEN: &str = "CREATE TABLE t (id int PRIMARY KEY, qty int, active bool NOT NULL DEFAULT true);
                   INSERT INTO t SELECT n, n FROM generate_series(1, 10) n";
const SYNC: &str = "mode = 'sync'";
const ANY: &str = "mode = 'sync'\nmax_missing = '100%'";

fn file(ids: impl IntoIterator<Item = i32>) -> String {
    ids.into_iter().fold("id,qty\n".into(), |file, id| format!("{file}{id},{id}\n"))
}

#[tokio::test]
async fn missing_rows_are_items_after_the_files_own_and_a_failed_row_is_not_missing() {
    let case = Case::new(TEN).await;
    let before = case.rows("TABLE t ORDER BY 1").await;
    let load = case.import_with(SYNC, &(file(1..=6) + "7,70\n8,x\n11,11\n"), &["--undoable"]).await;
    assert_eq!((load.counts(), load.deleted(), load.codes()), ([1, 1, 6], 2, vec!["9 not_an_integer".to_owned()]));
    let removed = "SELECT item_no, result_id, source_location FROM waybill.sys_task_detail WHERE outcome = 'deleted'";
    assert_eq!(case.rig.rows(removed).await, ["11|9|not in the file", "12|10|not in the file"]);
    assert_eq!(case.rows("SELECT id, qty FROM t WHERE id > 6 ORDER BY 1").await, ["7,70", "8,8", "11,11"]);

    // Its result file is no whole list.
    case.rig.cli(&["download", "1", "--output", "failed.csv"]).await.exits(0);
    let fixed = std::fs::read_to_string(case.rig.folder().join("failed.csv")).unwrap().replacen("8,x", "8,8", 1);
    let again = case.import("mode = 'sync'\nmin_rows = 5", &fixed).await;
    assert!(again.warnings().contains("nothing is removed") && again.counts() == [0, 0, 1], "{again:?}");

    assert_eq!(case.undo(&load).await.messages(), []);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, before);
}

#[tokio::test]
async fn a_file_that_may_be_incomplete_removes_nothing() {
    let case = Case::new(TEN).await;
    let code = |load: crate::case::Load| load.task["error"]["code"].clone();
    assert_eq!(code(case.import(ANY, "id,qty\n").await), "min_rows");
    assert_eq!(code(case.import(&format!("{ANY}\nmin_rows = 10"), &file(1..=9)).await), "min_rows");
    let short = case.import(SYNC, &(file(1..=7) + "11,11\n")).await;
    assert!(short.error().contains("lacks 3 of the 10 stored rows, over the limit of 20%"), "{short:?}");
    for unreadable in ["x,1\n", ",1\n", "9,9,stray\n"] {
        let load = case.import(ANY, &(file(1..=8) + unreadable)).await;
        let stay = load.failures.iter().filter(|failed| failed.codes == ["not_removed"]);
        assert_eq!((stay.count(), load.deleted()), (2, 0), "{load:?}");
    }

    let mut archive = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    archive.write_all(file((1..=9).chain(100..5000)).as_bytes()).unwrap();
    case.rig.file("cut.csv.gz", &archive.finish().unwrap()[..30_000]);
    case.rig.cli(&["import", "cut.csv.gz", "--table", "t", "--mode", "sync"]).await.exits(4);
    assert_eq!(case.rig.count("t").await, 10);
}

#[tokio::test]
async fn marked_rows_are_neither_missing_nor_counted_and_come_back_when_they_are_listed() {
    let case = Case::new(&format!("{TEN}; ALTER TABLE t ADD touched_by text")).await;
    let template =
        "mode = 'sync'\nmissing = 'set:active=false'\npresent = 'set:active=true'\ncolumns.touched_by.set = '{task}'";
    let inactive = "SELECT id, touched_by FROM t WHERE NOT active ORDER BY 1";
    assert_eq!(case.import(template, &file(1..=8)).await.counts(), [0, 2, 8]);
    assert_eq!(case.import(template, &file(1..=8)).await.counts(), [0, 0, 8]);
    assert!(case.import(template, &file(1..=6)).await.error().contains("2 of the 8 stored rows"));
    let load = case.import_with(template, &file((1..=7).chain([9])), &["--undoable"]).await;
    assert_eq!((load.counts(), case.rows(inactive).await), ([0, 2, 7], vec!["8,4".into(), "10,1".into()]));
    case.undo(&load).await;
    assert_eq!(case.rows(inactive).await, ["9,1", "10,1"]);
}

#[tokio::test]
async fn a_retry_removes_only_what_the_first_precheck_missed_and_only_as_it_was() {
    let case =
        Case::new(&format!("{TEN}; CREATE TABLE uses (id int REFERENCES t); INSERT INTO uses VALUES (7), (8)")).await;
    let held = case.import_with(ANY, &file(1..=6), &["--confirm"]).await;
    case.sql("UPDATE t SET qty = 0 WHERE id = 9; INSERT INTO t VALUES (20, 20)").await;
    let load = case.then("confirm", &held).await;
    assert_eq!(load.codes(), ["8 referenced", "9 referenced", "10 write:changed_since"]);

    case.sql("DELETE FROM uses; UPDATE t SET qty = 0 WHERE id = 8").await;
    let retry = case.then("confirm", &case.then("retry", &load).await).await;
    assert_eq!(
        (retry.deleted(), retry.codes()),
        (1, vec!["9 changed_since".to_owned(), "10 changed_since".to_owned()])
    );
    assert!(retry.warnings().contains("did not miss them: 1"), "{retry:?}");
    assert_eq!(case.rows("SELECT id FROM t WHERE id > 5 ORDER BY 1").await, ["6", "8", "9", "20"]);
}

#[tokio::test]
async fn a_removal_frees_its_unique_value_in_time_and_an_undo_reverses_that() {
    let removals = [("", ""), ("missing = 'set:active=false'", "WHERE active")];
    for (missing, predicate) in removals {
        let case = Case::new(&format!(
            "CREATE TABLE t (id int PRIMARY KEY, email text, active bool NOT NULL DEFAULT true);
             CREATE UNIQUE INDEX ON t (email) {predicate};
             INSERT INTO t SELECT n, 'e' || n FROM generate_series(1, 400) n"
        ))
        .await;
        let before = case.rows("TABLE t ORDER BY 1").await;
        let kept: String = (4..=398).map(|n| format!("{n},e{n}\n")).collect();
        let file = format!("id,email\n900,e400\n3,e399\n901,e5\n{kept}902,e1\n");
        let load = case.import_with(&format!("{SYNC}\n{missing}"), &file, &["--undoable"]).await;
        assert_eq!(load.codes(), ["4 key_exists"]);
        let moved = case.rows("SELECT id, email FROM t WHERE active AND email <> 'e' || id ORDER BY 1").await;
        assert_eq!(
            (moved, case.rig.count("t WHERE active").await),
            (vec!["3,e399".into(), "900,e400".into(), "902,e1".into()], 398)
        );
        assert_eq!(case.undo(&load).await.messages(), []);
        assert_eq!(case.rows("TABLE t ORDER BY 1").await, before);
    }
}

#[tokio::test]
async fn keys_of_any_spelling_are_missed_only_within_the_scope() {
    let case = Case::new(
        r#"CREATE TABLE t (tenant int, name text, day date, divisor int CHECK (1 / divisor >= 0), PRIMARY KEY (tenant, name, day));
           INSERT INTO t SELECT tenant, name, '2024-01-31', 1 FROM generate_series(1, 2) tenant,
               unnest(ARRAY['kept', 'raises', E'a\tb\\\x0b', '{"NULL", }', 'NULL', '']) name"#,
    )
    .await;
    let file = "name,day,divisor\nkept,2024/1/31,1\nraises,2024-01-31,0\n";
    let load = case.import_with(&format!("{ANY}\nscope = ['tenant']"), file, &["--scope", "tenant=1"]).await;
    assert_eq!((load.deleted(), load.codes()), (4, vec!["3 refused".to_owned()]));
    assert_eq!(case.rows("SELECT tenant, count(*) FROM t GROUP BY 1 ORDER BY 1").await, ["1,2", "2,6"]);
}

#[tokio::test]
async fn a_missing_parent_goes_after_the_file_has_moved_its_children() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t);
         INSERT INTO t VALUES (1, NULL), (2, 1), (3, 2), (4, 2), (5, NULL), (6, 5)",
    )
    .await;
    let before = case.rows("TABLE t ORDER BY 1").await;
    let load = case.import_with(ANY, "id,parent\n3,7\n7,\n6,5\n", &["--undoable"]).await;
    assert_eq!((load.deleted(), load.codes()), (3, vec!["8 referenced".to_owned()]));
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["3,7", "5,", "6,5", "7,"]);
    assert_eq!(case.undo(&load).await.messages(), []);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, before);
}

#[tokio::test]
async fn a_corrected_file_never_removes_a_written_row_whose_key_a_trigger_has_changed() {
    let case = Case::new(
        "CREATE TABLE t (sku text PRIMARY KEY, qty int); INSERT INTO t VALUES ('a', 1);
         CREATE FUNCTION low() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.sku := lower(NEW.sku); RETURN NEW; END $$;
         CREATE TRIGGER low BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION low()",
    )
    .await;
    let template = "mode = 'sync'\nmax_missing = '100%'";
    let first = case.import(template, "sku,qty\na,two\nB,1\n").await;
    let second =
        case.import_with(template, "sku,qty\na,2\nB,1\n", &["--corrects", &first.task["id"].to_string()]).await;
    assert_eq!(second.codes(), ["4 not_removed"]);
    assert_eq!(case.then("retry", &second).await.deleted(), 0);
    assert_eq!(case.rows("TABLE t ORDER BY sku").await, ["a,2", "b,1"]);
}

#[tokio::test]
async fn a_marked_row_gets_what_is_derived_from_its_stamp_and_keeps_what_a_cell_gave_it() {
    let case =
        Case::new(&format!("{TEN}; ALTER TABLE t ADD by text, ADD left_by text, ADD signed text DEFAULT 'old'")).await;
    let template = "mode = 'sync'\nmissing = 'set:active=false'\ncolumns.by.set = '{owner}'
                    columns.left_by.sql = 'CASE WHEN NOT active THEN by END'
                    columns.signed.sql = 'coalesce(:cell, by)'";
    let file = (1..=9).fold("id,qty,signed\n".to_owned(), |file, id| format!("{file}{id},{id},\n"));
    assert_eq!(case.import(template, &file).await.codes(), [""; 0]);
    assert_eq!(case.rows("SELECT id, by, left_by, signed FROM t WHERE NOT active").await, ["10,tester,tester,old"]);
}
