//! The mode delete.

use crate::case::Case;

const DELETE: &str = "mode = 'delete'";

#[tokio::test]
async fn a_delete_never_cascades_and_its_undo_puts_whole_rows_back() {
    let case = Case::new(
        "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, note text, doc json,
                         twice int GENERATED ALWAYS AS (id * 2) STORED);
         INSERT INTO t (note, doc) SELECT E'a\\tb\\\\' || n, '[1,  2]' FROM generate_series(1, 6) n;
         CREATE TABLE cascading (id int REFERENCES t ON DELETE CASCADE); INSERT INTO cascading VALUES (2);
         CREATE TABLE restricting (id int REFERENCES t ON DELETE RESTRICT)",
    )
    .await;
    let before = case.rows("TABLE t ORDER BY 1").await;
    let file = "id,doc\n1,not read\n2,\n3,\n4,\n5,\n99,\n1,\n";
    let held = case.import_with(DELETE, file, &["--confirm", "--undoable"]).await;
    let preview = &held.task["preview"];
    assert_eq!([&preview["delete"], &preview["unchanged"], &preview["fail"]], [4, 1, 2]);

    case.sql("INSERT INTO cascading VALUES (3); INSERT INTO restricting VALUES (4)").await;
    let load = case.then("confirm", &held).await;
    assert_eq!(load.codes(), ["3 referenced", "4 write:referenced", "5 write:referenced", "8 key_repeated"]);
    assert_eq!((load.deleted(), load.counts()), (2, [0, 0, 1]));
    assert_eq!((load.receipts[0].outcome.as_str(), load.receipts[0].result_id.as_deref()), ("deleted", Some("1")));
    assert_eq!((case.rig.count("t").await, case.rig.count("cascading").await), (4, 2));

    assert_eq!(case.undo(&load).await.messages(), []);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, before);
}

#[tokio::test]
async fn an_undo_leaves_a_row_that_has_taken_a_deleted_ones_key() {
    let case =
        Case::new("CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1, 'a'), (2, 'b')").await;
    let load = case.import_with(DELETE, "id\n1\n2\n", &["--undoable"]).await;
    case.sql("INSERT INTO t VALUES (1, 'new')").await;
    assert_eq!(case.undo(&load).await.codes(), ["2 key_exists"]);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["1,new", "2,b"]);
}

#[tokio::test]
async fn a_tree_goes_from_its_leaves_and_comes_back_from_its_root() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t ON DELETE CASCADE);
         INSERT INTO t SELECT n, nullif(n - 1, 0) FROM generate_series(1, 300) n;
         INSERT INTO t VALUES (400, NULL), (401, 400), (500, 501), (501, 500)",
    )
    .await;
    let chain: String = (1..=300).map(|n| format!("{}\n", n * 7 % 300 + 1)).collect();
    let load = case.import_with(DELETE, &format!("id\n400\n500\n{chain}501\n"), &["--undoable"]).await;
    assert_eq!((load.deleted(), load.codes()), (302, vec!["2 referenced".to_owned()]));
    assert_eq!(case.rows("SELECT id FROM t ORDER BY 1").await, ["400", "401"]);
    assert_eq!(case.undo(&load).await.messages(), []);
    assert_eq!(case.rig.count("t").await, 304);
}

#[tokio::test]
async fn a_delete_stays_within_its_scope_and_fails_a_row_that_a_policy_keeps() {
    let case = Case::as_role(
        "CREATE TABLE t (tenant int, id int PRIMARY KEY, locked bool DEFAULT false);
         INSERT INTO t VALUES (1, 1), (2, 2); INSERT INTO t VALUES (1, 3, true), (1, 4, false);
         CREATE TABLE unread (id int REFERENCES t); INSERT INTO unread VALUES (4);
         ALTER TABLE t ENABLE ROW LEVEL SECURITY; GRANT SELECT, DELETE ON t TO {role};
         CREATE POLICY seen ON t FOR SELECT USING (true); CREATE POLICY open ON t FOR DELETE USING (NOT locked)",
    )
    .await;
    let (template, scope) = ("mode = 'delete'\nscope = ['tenant']", ["--scope", "tenant=1"]);
    let load = case.import_with(template, "id\n1\n2\n3\n4\n", &scope).await;
    assert_eq!(load.codes(), ["4 write:row_security", "5 write:referenced"]);
    assert_eq!(case.rows("SELECT id FROM t ORDER BY 1").await, ["2", "3", "4"]);

    case.sql("CREATE TABLE hidden (id int REFERENCES t ON DELETE CASCADE)").await;
    assert!(case.import_with(template, "id\n4\n", &scope).await.error().contains("would cascade to hidden"));
}
