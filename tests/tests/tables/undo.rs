//! Taking an import back.

use crate::case::{Case, Load};

const STOCK: &str =
    "CREATE TABLE t (sku text PRIMARY KEY, qty int, note text); INSERT INTO t VALUES ('a', 1, 'x'), ('b', 2, NULL)";
const UPSERT: &str = "mode = 'upsert'";
const UNDOABLE: &[&str] = &["--undoable"];

/// Each row that was left as it is, by its place in the imported file.
fn left(undo: &Load) -> Vec<String> {
    let mut left: Vec<String> =
        undo.failures.iter().map(|row| format!("{} {}", row.location, row.codes.join(","))).collect();
    left.sort();
    left
}

#[tokio::test]
async fn undo_deletes_what_was_inserted_and_restores_what_was_updated() {
    let case = Case::new(STOCK).await;
    let load = case.import_with(UPSERT, "sku,qty,note\na,1,x\nb,5,\"tab\there\"\nc,3,\n", UNDOABLE).await;
    let undo = case.undo(&load).await;
    assert_eq!((undo.receipts.len(), undo.messages()), (2, vec![]));
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["a,1,x", "b,2,"]);
}

#[tokio::test]
async fn a_row_changed_deleted_or_referenced_since_fails_alone_and_nothing_cascades() {
    let case = Case::new(&format!("{STOCK}; CREATE TABLE moves (sku text REFERENCES t ON DELETE CASCADE)")).await;
    let load = case.import_with(UPSERT, "sku,qty\na,7\nb,7\nc,7\nd,7\ne,7\nf,7\n", UNDOABLE).await;
    case.sql(
        "UPDATE t SET note = 'edit' WHERE sku IN ('a', 'c'); DELETE FROM t WHERE sku = 'd';
         INSERT INTO moves VALUES ('b'), ('e')",
    )
    .await;
    let expected = ["row 2 changed_since", "row 4 changed_since", "row 5 gone_since", "row 6 referenced_since"];
    assert_eq!(left(&case.undo(&load).await), expected);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["a,7,edit", "b,2,", "c,7,edit", "e,7,"]);
    assert_eq!(case.rows("TABLE moves ORDER BY 1").await, ["b", "e"]);
}

#[tokio::test]
async fn the_precheck_sees_an_edit_of_a_new_row_in_any_column() {
    for edit in ["qty = 3", "note = 'edit'"] {
        let case = Case::new(STOCK).await;
        let load = case.import_with("", "sku,qty\nc,1\nd,2\n", UNDOABLE).await;
        case.sql(&format!("UPDATE t SET {edit} WHERE sku = 'd'")).await;
        let undo = case.undo(&load).await;
        assert_eq!(left(&undo), ["row 3 changed_since"]);
        assert_eq!(undo.task["failure_groups"][0]["stage"], "validating", "{edit}");
    }
}

#[tokio::test]
async fn a_value_put_into_a_column_added_since_is_an_edit() {
    let case = Case::new(STOCK).await;
    let load = case.import_with("", "sku\nc\nd\n", UNDOABLE).await;
    case.sql("ALTER TABLE t ADD shelf int DEFAULT 1; UPDATE t SET shelf = 2 WHERE sku = 'd'").await;
    assert_eq!(left(&case.undo(&load).await), ["row 3 changed_since"]);
}

#[tokio::test]
async fn rows_that_refer_to_each_other_go_children_first() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t ON DELETE CASCADE); INSERT INTO t VALUES (0)",
    )
    .await;
    // In each pair the child comes before its parent.
    let pairs: String = (10..400).step_by(2).map(|id| format!("{id},{}\n{},{}\n", id + 1, id + 1, id - 1)).collect();
    let file = format!("id,boss\n0,9\n1,2\n2,1\n3,\n4,3\n9,9\n{pairs}");
    let load = case.import_with(UPSERT, &file, UNDOABLE).await;
    assert_eq!(load.counts(), [395, 1, 0]);
    case.sql("INSERT INTO t VALUES (1000, 4)").await;
    assert_eq!(left(&case.undo(&load).await), ["row 5 referenced_since", "row 6 referenced_since"]);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["0,", "3,", "4,3", "1000,4"]);
}

#[tokio::test]
async fn rows_that_refer_to_each_other_go_together_though_their_batch_is_split() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, boss int REFERENCES t);
         INSERT INTO t VALUES (1, 'a'), (2, 'b')",
    )
    .await;
    // Row 1 gets its code back only after row 3 has gone, so the rows cannot all be written at once.
    let load = case.import_with(UPSERT, "id,code,boss\n8,x,9\n1,c,\n3,a,\n9,y,8\n", UNDOABLE).await;
    assert_eq!(load.counts(), [3, 1, 0]);
    assert_eq!(case.undo(&load).await.messages(), []);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["1,a,", "2,b,"]);

    // Row 2 made room for row 8, and so comes back after the cycle.
    let load =
        case.import_with("mode = 'sync'\nmax_missing = '50%'", "id,code,boss\n1,a,\n8,b,9\n9,y,8\n", UNDOABLE).await;
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["1,a,", "8,b,9", "9,y,8"]);
    assert_eq!(case.undo(&load).await.messages(), []);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["1,a,", "2,b,"]);
}

#[tokio::test]
async fn a_unique_value_comes_back_only_once_its_taker_has_gone() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, code text, boss int REFERENCES t); CREATE UNIQUE INDEX ON t (lower(code));
         INSERT INTO t VALUES (1, 'a'), (2, 'b')",
    )
    .await;
    // Row 9 takes a value, and must wait for a child further up the file, or for a cycle.
    for rows in ["8,x,9\n1,c,\n9,A,\n", "8,x,9\n1,c,\n2,a,\n9,b,8\n", "2,y,9\n1,c,\n9,a,\n"] {
        let load = case.import_with(UPSERT, &format!("id,code,boss\n{rows}"), UNDOABLE).await;
        assert_eq!(load.messages(), [], "{rows}");
        assert_eq!(case.undo(&load).await.messages(), [], "{rows}");
        assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["1,a,", "2,b,"]);
    }
}

#[tokio::test]
async fn what_triggers_wrote_with_a_row_is_no_later_edit() {
    let case = Case::new(
        "CREATE TABLE t (id serial PRIMARY KEY, name text, label text);
         CREATE FUNCTION label() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             UPDATE t SET label = 'no. ' || id WHERE id = NEW.id; RETURN NULL; END $$;
         CREATE TRIGGER label AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION label()",
    )
    .await;
    let load = case.import_with("", "name\nx\ny\n", UNDOABLE).await;
    assert_eq!(case.undo(&load).await.messages(), []);
    assert_eq!(case.rows("SELECT count(*) FROM t").await, ["0"]);
}

#[tokio::test]
async fn a_unique_index_serves_as_the_key_of_a_table_with_no_primary_key() {
    let case = Case::new("CREATE TABLE t (code text UNIQUE, qty int)").await;
    let load = case.import_with("", "code,qty\na,1\n,2\n", UNDOABLE).await;
    assert_eq!(load.codes(), ["3 required"]);
    assert_eq!(case.undo(&load).await.receipts.len(), 1);
    assert_eq!(case.rows("SELECT count(*) FROM t").await, ["0"]);
}

#[tokio::test]
async fn an_undo_is_retried_once_the_reference_is_gone() {
    let case = Case::new("CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t)").await;
    let load = case.import_with("", "id,boss\n1,\n2,\n3,2\n4,\n5,\n", UNDOABLE).await;
    case.sql("INSERT INTO t VALUES (9, 3)").await;
    let undo = case.undo(&load).await;
    assert_eq!(left(&undo), ["row 3 referenced_since", "row 4 referenced_since"]);
    case.sql("DELETE FROM t WHERE id = 9").await;
    assert_eq!(case.then("retry", &undo).await.messages(), []);
    assert_eq!(case.rig.count("t").await, 0);
}

#[tokio::test]
async fn imports_of_the_same_rows_are_undone_newest_first() {
    let case = Case::new(STOCK).await;
    let first = case.import_with(UPSERT, "sku,qty\na,5\nc,5\n", UNDOABLE).await;
    let second = case.import_with(UPSERT, "sku,qty\na,6\nc,6\n", UNDOABLE).await;
    assert_eq!((left(&case.undo(&second).await), left(&case.undo(&first).await)), (vec![], vec![]));
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["a,1,x", "b,2,"]);
}

#[tokio::test]
async fn an_edit_or_a_reference_that_commits_while_the_undo_waits_for_its_row_is_kept() {
    let case = Case::new(&format!("{STOCK}; CREATE TABLE moves (sku text REFERENCES t ON DELETE CASCADE)")).await;
    let load = case.import_with(UPSERT, "sku,qty\na,7\nc,7\nd,7\n", UNDOABLE).await;
    let mut edit = case.rig.db.begin().await.unwrap();
    let statements = "UPDATE t SET note = 'edit' WHERE sku = 'a'; INSERT INTO moves VALUES ('c')";
    sqlx::raw_sql(statements).execute(&mut *edit).await.unwrap();
    let (undo, ()) = tokio::join!(case.undo(&load), case.commit_when_awaited(edit));
    assert_eq!(left(&undo), ["row 2 changed_since", "row 3 referenced_since"]);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["a,7,edit", "b,2,", "c,7,"]);
    assert_eq!(case.rig.count("moves").await, 1);
}

#[tokio::test]
async fn imports_are_undone_newest_first_behind_a_trigger_that_stamps_each_update() {
    let case = Case::new(&format!(
        "{STOCK}; ALTER TABLE t ADD updated_at timestamptz DEFAULT now();
         CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.updated_at := now(); RETURN NEW; END $$;
         CREATE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION touch()"
    ))
    .await;
    let mut loads = Vec::new();
    for (qty, zone) in [(5, "--time-zone=UTC"), (6, "--time-zone=Asia/Tokyo"), (7, "--time-zone=UTC")] {
        let file = format!("sku,qty\na,{qty}\nb,{qty}\nc,{qty}\n");
        loads.push(case.import_with(UPSERT, &file, &["--undoable", zone]).await);
    }
    assert_eq!((left(&case.undo(&loads[2]).await), left(&case.undo(&loads[1]).await)), (vec![], vec![]));
    case.sql("UPDATE t SET note = 'edit' WHERE sku = 'b'").await;
    assert_eq!(left(&case.undo(&loads[0]).await), ["row 3 changed_since"]);
    assert_eq!(case.rows("SELECT sku, qty, note FROM t ORDER BY 1").await, ["a,1,x", "b,5,edit"]);
}

#[tokio::test]
async fn an_import_counts_as_earlier_only_while_its_rows_stand() {
    let case = Case::new(STOCK).await;
    let file = "sku,qty\nc,1\n";
    case.import_with(UPSERT, file, &["--confirm"]).await;
    let first = case.import_with(UPSERT, file, UNDOABLE).await;
    assert_eq!(first.warnings(), "");
    assert!(case.import(UPSERT, file).await.warnings().ends_with("by task 2"));
    case.undo(&first).await;
    assert_eq!(case.import(UPSERT, file).await.warnings(), "");
}

#[tokio::test]
async fn rows_of_several_megabytes_are_all_restored() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, body text); INSERT INTO t SELECT n, repeat(n::text, 20000) FROM generate_series(1, 350) n",
    )
    .await;
    let digest = "SELECT md5(string_agg(body, '' ORDER BY id)) FROM t";
    let (before, rows) = (case.rows(digest).await, (1..=350).map(|id| format!("{id},x\n")).collect::<String>());
    let load = case.import_with(UPSERT, &format!("id,body\n{rows}"), UNDOABLE).await;
    assert_eq!((case.undo(&load).await.receipts.len(), case.rows(digest).await), (350, before));
}

#[tokio::test]
async fn only_new_rows_are_taken_back_in_several_lanes() {
    let case = Case::new(STOCK).await;
    let lanes = async || case.rows("SELECT lanes FROM waybill.sys_task ORDER BY id DESC LIMIT 1").await;
    let new: String = (2..9000).map(|row| format!("n{row},1\n")).collect();
    let load = case.import_with("", &format!("sku,qty\n{new}"), UNDOABLE).await;
    case.sql("UPDATE t SET qty = 2 WHERE sku IN ('n5000', 'n8999')").await;
    assert_eq!(left(&case.undo(&load).await), ["row 5000 changed_since", "row 8999 changed_since"]);
    assert_eq!(lanes().await, ["3"]);

    let load = case.import_with(UPSERT, &format!("sku,qty\n{new}"), UNDOABLE).await;
    case.undo(&load).await;
    assert_eq!(lanes().await, ["1"]);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["a,1,x", "b,2,", "n5000,2,", "n8999,2,"]);
}
