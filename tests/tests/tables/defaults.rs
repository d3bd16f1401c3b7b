//! What an import or an export does when nobody has told it otherwise.

use std::io::Read;

use serde_json::json;

use crate::case::Case;

const UPSERT: &str = "mode = 'upsert'";

#[tokio::test]
async fn a_change_keeps_its_undo_where_the_rights_allow() {
    let case = Case::as_role(
        "CREATE TABLE t (k int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1); GRANT ALL ON t TO {role}",
    )
    .await;
    let changed = case.import(UPSERT, "k,n\n1,2\n2,2\n").await;
    case.undo(&changed).await;
    assert_eq!(case.rows("TABLE t").await, ["1,1"]);
    let is_undoable = async |template: &str, args: &[&str]| {
        case.import_with(template, "k,n\n1,1\n", args).await.task["options"]["undoable"] == true
    };
    assert!(is_undoable("mode = 'update'", &[]).await);
    assert!(!is_undoable(UPSERT, &["--no-undo"]).await);
    assert!(!is_undoable("mode = 'upsert'\nundoable = false", &[]).await);
    assert!(!is_undoable("", &[]).await);
    case.sql(&format!("REVOKE DELETE ON t FROM {}", case.rig.row("SELECT current_database()").await)).await;
    assert!(!is_undoable(UPSERT, &[]).await);
}

#[tokio::test]
async fn an_update_changes_no_primary_key_and_resets_no_value_to_its_default() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, sku text UNIQUE, state text NOT NULL DEFAULT 'new', n int);
         INSERT INTO t VALUES (1, 'A', 'sold', 1), (2, 'B', 'sold', 2)",
    )
    .await;
    let template = "mode = 'upsert'\nkey = ['sku']\ncolumns.n.default = 0";
    let load = case.import(template, "id,sku,state,n\n7,A,open,5\n2,B,,\n3,C,,\n").await;
    assert_eq!(load.codes(), ["2 primary_key"]);
    assert_eq!(case.rows("TABLE t ORDER BY id").await, ["1,A,sold,1", "2,B,sold,2", "3,C,new,0"]);
    case.import("mode = 'upsert'\ncolumns.state.map = { '' = 'new' }", "id,state\n1,\n").await;
    assert_eq!(case.rows("SELECT state FROM t WHERE id = 1").await, ["new"]);
}

#[tokio::test]
async fn values_that_a_sequence_would_hand_out_again_stop_the_task() {
    let case = Case::as_role(
        "CREATE TABLE t (id serial PRIMARY KEY, n int); SELECT setval('t_id_seq', 10);
         GRANT ALL ON t TO {role}; GRANT USAGE ON SEQUENCE t_id_seq TO {role}",
    )
    .await;
    assert!(case.import("", "id,n\n5,1\n11,1\n").await.error().contains("GRANT SELECT, UPDATE ON SEQUENCE"));
    assert_eq!(case.import("", "id,n\n5,1\n").await.counts(), [1, 0, 0]);
}

#[tokio::test]
async fn a_scope_is_never_ignored() {
    let case =
        Case::new("CREATE TABLE t (tenant int, k int, PRIMARY KEY (tenant, k)); CREATE TABLE shared (k int)").await;
    let scope = ["--scope", "tenant=7"];
    assert!(case.refusal("", &scope).await.contains(r#"add `scope = ["tenant"]`"#));
    assert_eq!(case.import_with("table = 'shared'", "k\n1\n", &scope).await.counts(), [1, 0, 0]);
    assert_eq!(case.import_with("scope = []", "tenant,k\n8,1\n", &scope).await.counts(), [1, 0, 0]);
    let own = case.import_with("scope = ['tenant']", "tenant,k\n7,1\n8,2\n,3\n", &scope).await;
    assert_eq!((own.counts(), own.codes()), ([2, 0, 0], vec!["3 outside_scope".to_owned()]));

    for (kind, is_refused) in
        [("export = 't'", true), ("query = 'SELECT 1'", true), ("sql = 'SELECT 1'", true), ("export = 'shared'", false)]
    {
        for (shared, code) in [("", i32::from(is_refused)), ("scope = []", 0)] {
            case.rig.config(&format!("[kinds.k]\n{kind}\n{shared}"));
            case.rig.cli(&["submit", "k", "--scope", "tenant=7"]).await.exits(code);
        }
    }
}

#[tokio::test]
async fn a_template_that_cannot_be_meant_is_refused() {
    let case = Case::new("CREATE TABLE t (a text, b text)").await;
    for (template, said) in [
        ("columns.a.allowed = []", "allowed"),
        ("columns.b.set = '{file_name}'", "{file_name}"),
        ("max_error = 1", "`max_errors`"),
        ("shet = 'One'", "`sheet`"),
    ] {
        let refusal = case.refusal(template, &[]).await;
        assert!(refusal.contains(said), "{template}: {refusal}");
    }
}

#[tokio::test]
async fn a_preview_and_a_check_say_what_is_filtered_and_what_is_removed() {
    let case = Case::new("CREATE TABLE t (k text PRIMARY KEY, n int); INSERT INTO t VALUES ('gone', 1)").await;
    case.rig.file("t.csv", "k,n\na,1\na,2\n");
    let args = ["t.csv", "--table=t", "--mode=sync", "--max-missing=1", "--duplicates=last"];
    let checked = case.rig.cli(&[&["check", "--json"], &args[..]].concat()).await.json();
    assert_eq!(
        (&checked["unchanged"], &checked["filtered"], &checked["missing_keys"]),
        (&json!(0), &json!(1), &json!(["gone"]))
    );
    let preview = case.rig.cli(&[&["import", "--confirm"], &args[..]].concat()).await.exits(0).stdout;
    assert!(preview.contains("not in the file: gone"), "{preview}");
}

#[tokio::test]
async fn a_clean_run_leaves_no_earlier_file_of_errors() {
    let case = Case::new("CREATE TABLE t (k int)").await;
    let stale = case.rig.file("failed.csv", "of yesterday");
    case.import_with("", "k\n1\n", &["--errors", "failed.csv"]).await;
    assert!(!stale.exists());
}

#[tokio::test]
async fn the_name_of_an_export_decides_its_format() {
    let case = Case::new("CREATE TABLE t (k int PRIMARY KEY, a text); INSERT INTO t VALUES (1, E'é\\t,')").await;
    let export = async |name: &str, args: &[&str]| {
        case.rig.cli(&[&["export", "--table=t", "--output", name], args].concat()).await
    };
    for (name, expected) in [
        ("t.csv", "k,a\n1,\"é\t,\"\n"),
        ("t.tsv", "k\ta\n1\t\"é\t,\"\n"),
        ("t.json", "[\n{\"k\":1,\"a\":\"é\\t,\"}\n]\n"),
        ("t.jsonl", "{\"k\":1,\"a\":\"é\\t,\"}\n"),
    ] {
        let (zipped, mut text) = (format!("{name}.gz"), String::new());
        for name in [name, &zipped] {
            export(name, &[]).await.exits(0);
            assert_eq!(case.import_file(name, &["--mode=upsert"]).await.counts(), [0, 0, 1], "{name}");
        }
        let file = std::fs::File::open(case.rig.folder().join(zipped)).unwrap();
        flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
        assert_eq!([text, std::fs::read_to_string(case.rig.folder().join(name)).unwrap()], [expected; 2]);
    }
    for name in ["t.avro", "t", "t.xlsx.gz", "t.parquet.gz"] {
        export(name, &[]).await.exits(1).says("--format");
        assert!(!case.rig.folder().join(name).exists());
    }
    export("t.txt", &["--format=csv", "--bom"]).await.exits(0);
    assert!(std::fs::read_to_string(case.rig.folder().join("t.txt")).unwrap().starts_with("\u{feff}k,a"));
}

#[tokio::test]
async fn a_users_own_table_in_the_ledgers_schema_is_exported() {
    let case = Case::new("CREATE TABLE waybill.orders AS SELECT 1 AS k").await;
    let args = ["export", "--format=csv", "--output=-", "--table"];
    assert_eq!(case.rig.cli(&[&args[..], &["waybill.orders"]].concat()).await.exits(0).stdout, "k\n1\n");
    case.rig.cli(&[&args[..], &["waybill.sys_user"]].concat()).await.exits(1).says("ledger");
}

#[tokio::test]
async fn a_load_refuses_two_files_for_a_table_and_orders_a_partition_like_its_table() {
    let case = Case::new(
        "CREATE TABLE z (k int PRIMARY KEY);
         CREATE TABLE a (k int REFERENCES z) PARTITION BY LIST (k); CREATE TABLE a_one PARTITION OF a DEFAULT",
    )
    .await;
    std::fs::create_dir(case.rig.folder().join("in")).unwrap();
    case.rig.file("in/a_one.csv", "k\n1\n");
    case.rig.file("in/z.dat", "k\n1\n");
    let second = case.rig.file("in/z.jsonl", "{\"k\": 2}\n");
    case.rig.cli(&["load", "in"]).await.exits(1).says("z.jsonl");
    std::fs::remove_file(second).unwrap();
    case.rig.cli(&["load", "in"]).await.exits(0);
    assert_eq!(case.rows("SELECT * FROM a NATURAL JOIN z").await, ["1"]);
}
