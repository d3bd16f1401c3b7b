//! Tables as applications have them: behind triggers, and changing while a task runs.

use crate::case::Case;

const UPSERT: &str = "mode = 'upsert'";
const PRICES: &str = "
    CREATE TABLE t (sku text PRIMARY KEY, name text NOT NULL, price numeric(8, 2) CHECK (price > 0), updated_at timestamptz);
    INSERT INTO t VALUES ('a', 'a', 1), ('b', 'b', 1), ('c', 'c', 1)";
const TOUCH: &str = "
    CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.updated_at := now(); RETURN NEW; END $$;
    CREATE TRIGGER touch BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION touch()";

#[tokio::test]
async fn a_trigger_leaves_the_precheck_on_and_its_trials_leave_nothing() {
    let case = Case::new(&format!("{PRICES}; {TOUCH}")).await;
    let (file, before) = ("sku,name,price\na,a,2\nb,b,-5\nc,,3\nd,d,0\n", case.rows("TABLE t").await);
    let load = case.import_with(UPSERT, file, &["--max-errors=0"]).await;
    assert_eq!(load.codes(), ["3 check", "4 required", "5 check"]);
    assert!(load.error().ends_with("nothing was written"), "{load:?}");
    assert_eq!(case.rows("TABLE t").await, before);
}

#[tokio::test]
async fn a_trial_waits_for_no_lock_and_leaves_that_row_to_the_write() {
    let case = Case::new(&format!("{PRICES}; {TOUCH}")).await;
    let mut holder = case.rig.db.begin().await.unwrap();
    sqlx::raw_sql("SELECT FROM t WHERE sku = 'a' FOR UPDATE").execute(&mut *holder).await.unwrap();
    let checked = case.check(UPSERT, "sku,name,price\na,a,-1\nb,b,-1\n").await;
    assert_eq!(checked.codes(), ["3 check"]);
    let why = "the table was locked, cannot be written here, still has rows that they replace, or does not have their parents yet: 1";
    assert!(checked.warnings().contains(why), "{checked:?}");
}

#[tokio::test]
async fn a_repeated_key_that_a_trigger_fixes_passes() {
    let case = Case::new(
        "CREATE TABLE t (slug text UNIQUE, n int);
         CREATE FUNCTION number() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF EXISTS (SELECT FROM t WHERE slug = NEW.slug) THEN NEW.slug := NEW.slug || NEW.n; END IF; RETURN NEW; END $$;
         CREATE TRIGGER number BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION number()",
    )
    .await;
    assert_eq!(case.import("", "slug,n\na,1\na,2\na,3\n").await.messages(), []);
    assert_eq!(case.rows("SELECT slug FROM t ORDER BY n").await, ["a", "a2", "a3"]);
}

#[tokio::test]
async fn a_trigger_that_always_reports_a_serialization_failure_fails_its_row() {
    let case = Case::new(
        "CREATE TABLE t (id int); CREATE FUNCTION busy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE serialization_failure; END $$;
         CREATE TRIGGER busy AFTER INSERT ON t FOR EACH ROW WHEN (NEW.id > 1) EXECUTE FUNCTION busy()",
    )
    .await;
    let load = case.import("", "id\n1\n2\n3\n4\n").await;
    assert_eq!(load.codes(), ["3 write:refused", "4 write:refused", "5 write:refused"]);
}

#[tokio::test]
async fn a_change_that_the_plan_depends_on_stops_the_task_and_a_retry_checks_again() {
    let case = Case::new("").await;
    let changes = [
        ("ALTER TABLE t ALTER price TYPE numeric(8, 0)", "its column price is no longer the same numeric(8,2)"),
        ("ALTER TABLE t DROP CONSTRAINT t_pkey", "the unique index of its key is gone"),
        ("ALTER TABLE t DROP price", "it has lost its column price"),
        ("ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old INCLUDING ALL)", "another table has taken its name"),
    ];
    let mut stopped = None;
    for (change, cause) in changes {
        case.sql(&format!("DROP TABLE IF EXISTS t; {PRICES}")).await;
        let held = case.import_with(UPSERT, "sku,name,price\na,a,1.45\nd,d,1.45\n", &["--confirm"]).await;
        case.sql(change).await;
        let load = case.then("confirm", &held).await;
        assert!(load.error().contains(cause) && load.counts() == [0; 3], "{load:?}");
        stopped = Some(load);
    }
    let retry = case.then("retry", &stopped.unwrap()).await;
    assert_eq!(case.then("confirm", &retry).await.counts(), [2, 0, 0]);
}

#[tokio::test]
async fn the_write_follows_any_other_change() {
    let case = Case::new(PRICES).await;
    let held = case.import_with(UPSERT, "sku,name,price\na,a,2\nd,d,3\n", &["--confirm", "--no-undo"]).await;
    case.sql(&format!("ALTER TABLE t ADD shelf int DEFAULT 4, ADD CONSTRAINT low CHECK (price < 3); {TOUCH}")).await;
    let load = case.then("confirm", &held).await;
    assert_eq!(load.messages(), [(3, r#"price "3": breaks the rule low, which expects price < 3::numeric"#)]);
    assert_eq!(case.rows("SELECT price, shelf FROM t WHERE updated_at IS NOT NULL").await, ["2.00,4"]);
}

#[tokio::test]
async fn an_unlogged_table_gets_a_warning_and_a_table_beside_the_ledger_loads() {
    let case = Case::new("CREATE UNLOGGED TABLE waybill.t (id int)").await;
    let load = case.import("table = 'waybill.t'", "id\n1\n").await;
    assert_eq!(load.counts(), [1, 0, 0]);
    assert!(load.warnings().starts_with("waybill.t is UNLOGGED"), "{load:?}");
}

#[tokio::test]
async fn a_row_of_countless_bad_cells_tells_of_the_first_hundred() {
    let names: Vec<String> = (0..300).map(|column| format!("c{column}")).collect();
    let case = Case::new(&format!("CREATE TABLE t ({} int)", names.join(" int, "))).await;
    let load = case.import("", &format!("{}\n{}\n", names.join(","), ["x"; 300].join(","))).await;
    assert_eq!(load.failures[0].codes.len(), 100);
}
