//! What a precheck relies on, and what sequences, triggers, other syncs and the application do to it.

use waybill_tests::until;

use crate::case::Case;

const UPSERT: &str = "mode = 'upsert'";
const SYNC: &str = "mode = 'sync'\nmax_missing = '100%'";

#[tokio::test]
async fn a_sequence_gives_no_row_a_number_that_the_file_brings_further_down() {
    let case = Case::new("CREATE TABLE t (id serial PRIMARY KEY, name text)").await;
    let rows = (1..=150).map(|n| format!(",new {n}\n")).chain((1..=150).map(|n| format!("{n},old {n}\n")));
    let load = case.import("mode = 'upsert'\nlanes = 1", &format!("id,name\n{}", rows.collect::<String>())).await;
    assert_eq!((load.counts(), case.rig.count("t WHERE (id > 150) = (name LIKE 'new%')").await), ([300, 0, 0], 300));
}

#[tokio::test]
async fn a_formula_reads_the_numbers_and_the_marks_that_are_stored() {
    let case = Case::new(
        "CREATE TABLE t (id serial, uid uuid DEFAULT gen_random_uuid(), sku text PRIMARY KEY, active bool, code text NOT NULL, sellable bool)",
    )
    .await;
    let template = format!(
        "{SYNC}\nmissing = 'set:active=false'\npresent = 'set:active=true'
         columns.code.sql = \"id || '/' || uid\"\ncolumns.sellable.sql = 'active'"
    );
    let right = "t WHERE code = id || '/' || uid AND sellable = active";
    for (file, active) in [("sku\na\nb\n", 2), ("sku\na\n", 1), ("sku\na\nb\n", 2)] {
        assert_eq!(case.import(&template, file).await.messages(), []);
        assert_eq!((case.rig.count(right).await, case.rig.count("t WHERE active").await), (2, active));
    }
}

#[tokio::test]
async fn two_spellings_of_a_name_that_is_to_be_created_are_one_key() {
    let case = Case::new(
        "CREATE EXTENSION citext; CREATE TABLE tags (id serial PRIMARY KEY, name citext UNIQUE);
         CREATE TABLE t (tag int PRIMARY KEY REFERENCES tags, n int)",
    )
    .await;
    let load = case
        .import("mode = 'upsert'\ncolumns.tag = { lookup = 'tags.name', create = true }", "tag,n\nTools,1\ntools,2\n")
        .await;
    assert_eq!(
        (load.codes(), case.rows("SELECT n FROM t").await),
        (vec!["3 key_repeated".to_owned()], vec!["1".to_owned()])
    );
}

#[tokio::test]
async fn a_rule_and_a_name_are_tested_again_at_the_write() {
    let case = Case::new(
        "CREATE TABLE brands (id int PRIMARY KEY, name text); INSERT INTO brands VALUES (1, 'Acme'), (2, 'Globex');
         CREATE TABLE t (k int PRIMARY KEY, price int, sale int, brand int REFERENCES brands);
         INSERT INTO t SELECT n, 100, 90 FROM generate_series(1, 3) n",
    )
    .await;
    let template = "mode = 'update'\ncolumns.brand.lookup = 'brands.name'\nrules = [{ check = 'sale <= price', message = 'over' }]";
    let held = case.import_with(template, "k,sale,brand\n1,80,Acme\n2,80,Globex\n3,80,Acme\n", &["--confirm"]).await;
    case.sql("UPDATE t SET price = 50, sale = 40 WHERE k = 1; UPDATE brands SET name = 'Initech' WHERE id = 2").await;
    assert_eq!(case.then("confirm", &held).await.codes(), ["2 write:rule", "3 write:changed_since"]);
    assert_eq!(case.rows("SELECT sale, brand FROM t ORDER BY k").await, ["40,", "90,", "80,1"]);
}

#[tokio::test]
async fn a_sync_removes_no_row_that_a_trigger_makes_a_row_of_its_file() {
    let case = Case::new(
        "CREATE TABLE t (mail text PRIMARY KEY, n int); INSERT INTO t VALUES ('a', 1), ('b', 1);
         CREATE FUNCTION low() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.mail := lower(NEW.mail); RETURN NEW; END $$;
         CREATE TRIGGER low BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION low()",
    )
    .await;
    assert_eq!(case.import(SYNC, "mail,n\nA,1\nb,1\n").await.codes(), ["2 key_exists", "4 not_removed"]);
    assert_eq!(case.import(SYNC, "mail,n\nA,many\nb,1\n").await.codes(), ["2 not_an_integer", "4 not_removed"]);
    assert_eq!(case.import(UPSERT, "mail,n\nC,1\nc,2\n").await.codes(), ["3 write:key_exists"]);
    assert_eq!(case.import(SYNC, "mail,n\nD,1\nb,1\n").await.deleted(), 2);

    // The second row is tried beside the first, as it repeats a unique value, and must not take that one for its own.
    case.sql("ALTER TABLE t ADD code text UNIQUE").await;
    assert_eq!(case.import(UPSERT, "mail,n,code\nF,1,x\nf,2,x\n").await.codes(), ["3 key_exists"]);
    assert_eq!(case.rows("SELECT mail, n FROM t WHERE code = 'x'").await, ["f,1"]);
    case.sql("DELETE FROM t WHERE code = 'x'; ALTER TABLE t DROP code").await;

    // A trigger that leaves the key alone keeps nothing from going.
    case.sql("CREATE OR REPLACE FUNCTION low() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.n := length(NEW.mail); RETURN NEW; END $$").await;
    assert_eq!(case.import(SYNC, "mail,n\nE,many\nb,1\n").await.deleted(), 1);
}

#[tokio::test]
async fn a_preview_that_another_sync_has_overtaken_is_not_written() {
    let case = Case::new("CREATE TABLE t (tenant int, k int, PRIMARY KEY (tenant, k))").await;
    let sync =
        async |file: &str, args: &[&str]| case.import_with(&format!("{SYNC}\nscope = ['tenant']"), file, args).await;
    let (ours, theirs) = (
        sync("k\n1\n", &["--scope=tenant=1", "--confirm"]).await,
        sync("k\n1\n", &["--scope=tenant=2", "--confirm"]).await,
    );
    sync("k\n2\n", &["--scope=tenant=1"]).await;
    assert_eq!(case.then("confirm", &ours).await.task["error"]["code"], "overtaken");
    assert_eq!(case.then("confirm", &theirs).await.counts(), [1, 0, 0]);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["1,2", "2,1"]);
}

#[tokio::test]
async fn a_sync_waits_for_the_one_that_is_writing() {
    let case = Case::new("CREATE TABLE t (k int PRIMARY KEY)").await;
    let mut lock = case.rig.db.begin().await.unwrap();
    sqlx::query("INSERT INTO t VALUES (1)").execute(&mut *lock).await.unwrap();
    case.import_with(SYNC, "k\n1\n", &["--detach"]).await;
    until("the first to write", async || case.rig.count("waybill.sys_task WHERE decided_at IS NOT NULL").await == 1)
        .await;
    let second = case.import_with(SYNC, "k\n2\n", &["--detach"]).await;
    until("the second to wait", async || {
        case.rig.count("waybill.sys_task WHERE waiting LIKE '%another sync%'").await == 1
    })
    .await;
    lock.rollback().await.unwrap();
    assert_eq!(case.then("wait", &second).await.deleted(), 1);
    assert_eq!(case.rows("TABLE t").await, ["2"]);
}

#[tokio::test]
async fn the_retry_of_an_atomic_sync_finds_its_missing_rows_afresh() {
    let case = Case::new("CREATE TABLE t (k int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2)").await;
    let held = case.import_with(SYNC, "k,n\n1,5\n", &["--atomic", "--confirm"]).await;
    case.sql("UPDATE t SET n = 0 WHERE k = 2").await;
    let retry = case.then("retry", &case.then("confirm", &held).await).await;
    assert_eq!(retry.task["preview"]["delete"], 1);
    case.then("confirm", &retry).await;
    assert_eq!(case.rows("TABLE t").await, ["1,5"]);
}

#[tokio::test]
async fn a_row_takes_the_unique_value_that_an_earlier_one_gives_up() {
    let case = Case::new(
        "CREATE TABLE t (k int PRIMARY KEY, seat int UNIQUE); INSERT INTO t SELECT n, n FROM generate_series(1, 300) n",
    )
    .await;
    let moved: String = (1..=301).map(|k| format!("{k},{}\n", k - 1)).collect();
    let load = case.import(UPSERT, &format!("k,seat\n{moved}")).await;
    assert_eq!((load.counts(), case.rig.count("t WHERE seat = k - 1").await), ([1, 300, 0], 301));
    assert_eq!((case.undo(&load).await.messages(), case.rig.count("t WHERE seat = k").await), (vec![], 300));
    assert_eq!(case.import(UPSERT, "k,seat\n1,2\n2,400\n3,3\n4,3\n").await.codes(), ["2 key_exists", "5 key_exists"]);
}

#[tokio::test]
async fn a_load_removes_a_parent_together_with_its_children() {
    let case = Case::new(
        "CREATE TABLE parents (id int PRIMARY KEY); CREATE TABLE children (id int PRIMARY KEY, parent int REFERENCES parents);
         INSERT INTO parents VALUES (1); INSERT INTO children VALUES (1, 1)",
    )
    .await;
    std::fs::create_dir(case.rig.folder().join("dump")).unwrap();
    case.rig.file("dump/parents.csv", "id\n2\n");
    case.rig.file("dump/children.csv", "id,parent\n2,2\n");
    case.rig.cli(&["load", "dump", "--mode=sync", "--max-missing=1"]).await.exits(0);
    assert_eq!(case.rows("SELECT * FROM parents, children").await, ["2,2,2"]);
}

#[tokio::test]
async fn a_row_that_a_trigger_fixes_takes_the_unique_value_of_a_missing_row() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL, code text UNIQUE);
         INSERT INTO t VALUES (1, 'old', 'a'), (2, 'stays', 'b');
         CREATE FUNCTION fix() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN NEW.name := coalesce(NEW.name, 'unnamed'); RETURN NEW; END $$;
         CREATE TRIGGER fix BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fix()",
    )
    .await;
    let load = case.import("mode = 'sync'\nmax_missing = '100%'", "id,name,code\n2,stays,b\n3,,a\n4,,b\n").await;
    assert_eq!(load.codes(), ["4 key_exists"]);
    assert_eq!(case.rig.rows("SELECT concat(id, name, code) FROM t ORDER BY id").await, ["2staysb", "3unnameda"]);
}
