//! The rows of a table that refers to itself load in any order.

use crate::case::Case;

const TREE: &str = "CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t, age int)";

/// Each row's parent is the next one.
fn reversed_chain(ids: std::ops::Range<i32>) -> String {
    ids.map(|id| format!("{id},{},\n", id + 1)).collect()
}

#[tokio::test]
async fn a_reversed_chain_and_a_cycle_longer_than_a_batch_load_whole_and_keep_their_receipts() {
    let case = Case::new(TREE).await;
    let file = format!("id,parent,age\n{}2300,,\n{}5150,5000,\n", reversed_chain(1..2300), reversed_chain(5000..5150));
    let load = case.import("", &file).await;
    assert_eq!((load.counts(), load.messages()), ([2451, 0, 0], vec![]));
    assert_eq!(load.receipts.len(), 2451);
    assert!(load.receipts.iter().all(|receipt| receipt.result_id.as_ref() == Some(&receipt.key)));
}

#[tokio::test]
async fn a_row_fails_with_its_parent_unless_a_later_row_has_that_key() {
    let case = Case::new(TREE).await;
    let load = case.import("", "id,parent,age\n1,2,\n2,3,\n3,,x\n4,5,\n5,99,\n5,6,\n6,,\n6,,\n").await;
    assert_eq!(load.codes(), ["2 foreign_key", "3 foreign_key", "4 not_an_integer", "6 foreign_key", "9 key_repeated"]);
    assert_eq!(case.rows("SELECT id, parent FROM t ORDER BY 1").await, ["4,5", "5,6", "6,"]);
}

#[tokio::test]
async fn a_row_that_the_write_refuses_takes_only_its_children_with_it_at_any_rate() {
    let case = Case::new(&format!(
        "{TREE}; CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
         CREATE TRIGGER refuse AFTER INSERT ON t FOR EACH ROW WHEN (NEW.id = 3) EXECUTE FUNCTION refuse()"
    ))
    .await;
    let file = format!("id,parent,age\n{}9,,\n20,21,\n21,20,\n", reversed_chain(1..9));
    for args in [&["--undoable"][..], &["--undoable", "--rate=8"]] {
        let load = case.import_with("", &file, args).await;
        assert_eq!(load.codes(), ["2 write:foreign_key", "3 write:foreign_key", "4 write:refused"]);
        assert_eq!((case.undo(&load).await.receipts.len(), case.rig.count("t").await), (8, 0));
    }
}

#[tokio::test]
async fn a_cycle_loads_though_one_of_its_rows_has_been_stored_since_the_precheck() {
    let case = Case::new(TREE).await;
    let held = case.import_with("mode = 'upsert'", "id,parent\n1,2\n2,3\n3,1\n", &["--confirm"]).await;
    case.sql("INSERT INTO t VALUES (1)").await;
    assert_eq!(case.then("confirm", &held).await.counts(), [2, 1, 0]);
    assert_eq!(case.rows("SELECT id, parent FROM t ORDER BY 1").await, ["1,2", "2,3", "3,1"]);
}

#[tokio::test]
async fn a_row_that_a_trigger_drops_needs_no_parent() {
    let case = Case::new(&format!(
        "{TREE}; ALTER TABLE t ADD CHECK (age >= 0);
         CREATE FUNCTION drop_row() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;
         CREATE TRIGGER drop_row BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id < 3) EXECUTE FUNCTION drop_row()"
    ))
    .await;
    let load = case.import("", "id,parent,age\n1,99,1\n2,99,-1\n3,99,1\n").await;
    assert_eq!(load.codes(), ["4 foreign_key"]);
    assert_eq!(load.task["filtered"], 2);
}
