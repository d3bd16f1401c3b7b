//! Tables that others inherit from.

use crate::case::Case;

#[tokio::test]
async fn a_delete_needs_no_undo_said_and_cascades_through_no_heir() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE firms (PRIMARY KEY (id)) INHERITS (t);
         CREATE TABLE invoices (firm int REFERENCES firms ON DELETE CASCADE);
         INSERT INTO firms VALUES (1), (2); INSERT INTO invoices VALUES (1)",
    )
    .await;
    for mode in ["mode = 'delete'", "mode = 'sync'"] {
        assert!(case.refusal(mode, &[]).await.contains("--no-undo"));
    }
    let load = case.import_with("mode = 'delete'", "id\n1\n2\n", &["--no-undo"]).await;
    assert_eq!(
        (load.codes(), load.deleted(), case.rig.count("invoices").await),
        (vec!["2 referenced".to_owned()], 1, 1)
    );
}

#[tokio::test]
async fn a_row_that_a_trigger_routes_counts_as_inserted_and_is_undone() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (t);
         CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF NEW.id < 9 THEN INSERT INTO heir VALUES (NEW.*); END IF;
             RETURN CASE WHEN NEW.id = 10 THEN NEW END;
         END $$;
         CREATE TRIGGER route BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION route()",
    )
    .await;
    let load = case.import_with("", "id\n1\n2\n9\n10\n", &["--undoable"]).await;
    let outcomes: Vec<&str> = load.receipts.iter().map(|receipt| &*receipt.outcome).collect();
    assert_eq!(outcomes, ["inserted", "inserted", "filtered", "inserted"]);
    assert_eq!((case.undo(&load).await.messages(), case.rig.count("t").await), (vec![], 0));
}
