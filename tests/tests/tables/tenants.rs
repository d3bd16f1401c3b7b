//! An import under one tenant's scope neither touches nor reveals another's rows.

use crate::case::Case;

const SHOP: &str = "
    CREATE TABLE tenants (id int PRIMARY KEY); INSERT INTO tenants VALUES (1), (2);
    CREATE TABLE customers (id int PRIMARY KEY, firm int REFERENCES tenants, name text);
    INSERT INTO customers VALUES (10, 1, 'Acme'), (20, 2, 'Acme'), (21, 2, 'Hidden');
    CREATE TABLE t (tenant_id int NOT NULL REFERENCES tenants, no text, customer_id int REFERENCES customers,
                    serial_no text UNIQUE, note text, PRIMARY KEY (tenant_id, no));
    INSERT INTO t VALUES (1, 'A', 10, 's1', 'ours'), (2, 'A', 20, 's2', 'secret'), (2, 'B', 21, 's3', 'secret')";
const UPSERT: &str = "mode = 'upsert'\nkey = ['no']\nscope = ['tenant_id']";
const OURS: &str = "--scope=tenant_id=1";
const THEIRS: &str = "SELECT xmin, * FROM t WHERE tenant_id = 2 ORDER BY no";

#[tokio::test]
async fn an_upsert_and_its_undo_stay_within_the_scope_whatever_the_file_says() {
    let case = Case::new(SHOP).await;
    let theirs = case.rows(THEIRS).await;
    let load = case.import_with(UPSERT, "tenant_id,no,note\n2,A,theirs\n1,A,new\n,B,new\n", &[OURS]).await;
    assert_eq!((load.counts(), load.codes()), ([1, 1, 0], vec!["2 outside_scope".to_owned()]));
    assert_eq!(case.rows("SELECT no, note FROM t WHERE tenant_id = 1 ORDER BY 1").await, ["A,new", "B,new"]);
    assert_eq!(case.undo(&load).await.messages(), []);
    assert_eq!(case.rows("SELECT no, note FROM t WHERE tenant_id = 1").await, ["A,ours"]);
    assert_eq!(case.rows(THEIRS).await, theirs);
}

#[tokio::test]
async fn a_lookup_sees_only_the_scopes_rows() {
    let case = Case::new(SHOP).await;
    let template = format!("{UPSERT}\ncolumns.customer_id.lookup = 'customers.name'");
    let load = case.import_with(&template, "no,customer_id\nC,Acme\nD,Hidden\n", &[OURS]).await;
    assert_eq!(load.messages(), [(3, r#"customer_id "Hidden": not found in customers.name"#)]);
    assert_eq!(case.rows("SELECT customer_id FROM t WHERE no = 'C'").await, ["10"]);
}

#[tokio::test]
async fn another_tenants_row_can_be_neither_referred_to_nor_learnt_of_from_a_conflict() {
    let case = Case::new(SHOP).await;
    let file = "no,customer_id,serial_no\nC,21,\nD,99,\nE,,s2\n";
    let expected = [
        (2, r#"customer_id "21": there is no such row in customers"#),
        (3, r#"customer_id "99": there is no such row in customers"#),
        (4, r#"serial_no "s2": this key is not available"#),
    ];
    assert_eq!(case.import_with(UPSERT, file, &[OURS]).await.messages(), expected);
    // With a trigger the constraints speak in a trial, where PostgreSQL's own text would quote the other row.
    case.sql(
        "CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$;
         CREATE TRIGGER pass BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION pass()",
    )
    .await;
    assert_eq!(case.import_with(UPSERT, file, &[OURS]).await.messages(), expected);
}

#[tokio::test]
async fn a_key_that_all_tenants_share_never_updates_or_previews_anothers_row() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, tenant_id int, note text); INSERT INTO t VALUES (1, 1, 'ours'), (2, 2, 'secret')",
    )
    .await;
    let (template, file) = ("mode = 'upsert'\nscope = ['tenant_id']", "id,note\n1,new\n2,new\n");
    let held = case.import_with(template, file, &[OURS, "--confirm"]).await;
    assert!(!format!("{held:?}").contains("secret"), "{held:?}");
    assert_eq!(case.import_with(template, file, &[OURS]).await.codes(), ["3 outside_scope"]);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["1,1,new", "2,2,secret"]);
}

#[tokio::test]
async fn a_reference_that_leaves_the_scope_after_the_precheck_fails_at_the_write() {
    let case = Case::new(SHOP).await;
    case.sql("INSERT INTO customers VALUES (11, 1, 'Moving')").await;
    let held = case.import_with(UPSERT, "no,customer_id\nA,11\nC,11\nD,10\n", &[OURS, "--confirm"]).await;
    case.sql("UPDATE customers SET firm = 2 WHERE id = 11").await;
    assert_eq!(case.then("confirm", &held).await.codes(), ["2 write:foreign_key", "3 write:foreign_key"]);
    assert_eq!(case.rows("SELECT no, customer_id FROM t WHERE tenant_id = 1 ORDER BY 1").await, ["A,10", "D,10"]);
}

#[tokio::test]
async fn a_trigger_can_move_neither_a_row_nor_its_reference_out_of_the_scope() {
    let case = Case::new(SHOP).await;
    case.sql(
        "CREATE FUNCTION stray() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF NEW.note = 'row' THEN NEW.tenant_id := 2; ELSIF NEW.note = 'reference' THEN NEW.customer_id := 20; END IF;
             RETURN NEW; END $$;
         CREATE TRIGGER stray BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION stray()",
    )
    .await;
    let theirs = case.rows(THEIRS).await;
    let load = case.import_with(UPSERT, "no,note\nA,reference\nX,row\nY,reference\nZ,fine\n", &[OURS]).await;
    assert_eq!(load.codes(), ["2 write:foreign_key", "3 write:outside_scope", "4 write:foreign_key"]);
    assert_eq!((load.counts(), case.rows(THEIRS).await), ([1, 0, 0], theirs));
}

#[tokio::test]
async fn a_role_must_be_able_to_tell_whose_rows_a_foreign_key_refers_to() {
    let case =
        Case::as_role(&format!("{SHOP}; GRANT ALL ON t TO {{role}}; GRANT SELECT (id) ON customers TO {{role}}")).await;
    let (file, role) = ("no,customer_id\nC,10\nD,20\n", case.rig.row("SELECT current_database()").await);
    let refused = case.import_with(UPSERT, file, &[OURS]).await;
    assert!(refused.error().ends_with(r#"GRANT SELECT ("id", "firm") ON "public"."customers""#), "{refused:?}");
    case.sql(&format!("GRANT SELECT (firm) ON customers TO {role}")).await;
    assert_eq!(case.import_with(UPSERT, file, &[OURS]).await.codes(), ["3 foreign_key"]);
    // A row that a policy hides may be anybody's.
    case.sql("ALTER TABLE customers ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON customers USING (firm = 1)").await;
    assert_eq!(case.import_with(UPSERT, file, &[OURS]).await.codes(), ["3 foreign_key"]);
    assert_eq!(case.rows("SELECT no FROM t WHERE tenant_id = 1 ORDER BY 1").await, ["A", "C"]);
}
