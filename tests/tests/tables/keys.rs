//! Keys compare as their index does, wherever the rows are stored.

use crate::case::Case;

const UPSERT: &str = "mode = 'upsert'";

#[tokio::test]
async fn a_type_off_the_search_path_keeps_its_own_equality_in_keys_references_lookups_and_undo() {
    let case = Case::new(
        "CREATE SCHEMA extensions; CREATE EXTENSION citext SCHEMA extensions;
         CREATE TABLE team (name extensions.citext PRIMARY KEY); INSERT INTO team VALUES ('Red');
         CREATE TABLE t (mail extensions.citext PRIMARY KEY, team extensions.citext REFERENCES team, second text);
         CREATE TABLE note (mail extensions.citext REFERENCES t ON DELETE CASCADE); INSERT INTO t VALUES ('A')",
    )
    .await;
    let template = format!("{UPSERT}\ncolumns.second.lookup = 'team.name'");
    let load = case.import_with(&template, "mail,team,second\na,RED,red\nB,red,\nb,,\n", &["--undoable"]).await;
    assert_eq!((load.counts(), load.codes()), ([1, 1, 0], vec!["4 key_repeated".to_owned()]));
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["A,RED,Red", "B,red,"]);
    case.sql("INSERT INTO note VALUES ('b')").await;
    assert_eq!(case.undo(&load).await.codes(), ["1 referenced_since"]);
    assert_eq!(case.rig.count("note").await, 1);
}

#[tokio::test]
async fn an_index_with_a_collation_of_its_own_finds_the_stored_row() {
    let case = Case::new(
        "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
         CREATE TABLE t (code text, qty int); CREATE UNIQUE INDEX ON t (code COLLATE caseless); INSERT INTO t VALUES ('AB', 1)",
    )
    .await;
    let load = case.import(UPSERT, "code,qty\nab,2\ncd,3\nCD,4\n").await;
    assert_eq!(
        (load.codes(), case.rows("TABLE t ORDER BY qty").await.join(" ")),
        (vec!["4 key_repeated".into()], "AB,2 cd,3".into())
    );
}

#[tokio::test]
async fn null_is_a_value_in_a_key_whose_nulls_are_not_distinct() {
    let case = Case::new(
        "CREATE TABLE t (sku text, site int, qty int, UNIQUE NULLS NOT DISTINCT (sku, site));
         INSERT INTO t VALUES ('a', NULL, 1), ('a', 1, 1)",
    )
    .await;
    let load = case.import_with(UPSERT, "sku,site,qty\na,,2\nb,,3\nb,,4\n", &["--undoable"]).await;
    assert_eq!((load.counts(), load.codes()), ([1, 1, 0], vec!["4 key_repeated,key_repeated".to_owned()]));
    assert_eq!(case.rows("TABLE t ORDER BY qty").await, ["a,1,1", "a,,2", "b,,3"]);
    assert_eq!(case.undo(&load).await.messages(), []);
    assert_eq!(case.rows("TABLE t ORDER BY site").await, ["a,1,1", "a,,1"]);
}

#[tokio::test]
async fn an_upsert_finds_the_rows_of_tables_that_inherit() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, qty int); CREATE TABLE heir () INHERITS (t);
         INSERT INTO heir VALUES (1, 1), (2, 1); INSERT INTO t VALUES (2, 1)",
    )
    .await;
    let load = case.import_with(UPSERT, "id,qty\n1,5\n2,5\n3,5\n", &["--undoable"]).await;
    assert_eq!((load.counts(), load.codes()), ([1, 1, 0], vec!["3 write:refused".to_owned()]));
    let all = "SELECT tableoid::regclass::text, * FROM t ORDER BY 1, 2";
    assert_eq!(case.rows(all).await, ["heir,1,5", "heir,2,1", "t,2,1", "t,3,5"]);
    assert_eq!(case.undo(&load).await.messages(), []);
    assert_eq!(case.rows(all).await, ["heir,1,1", "heir,2,1", "t,2,1"]);
}

#[tokio::test]
async fn a_key_that_another_writer_inserts_at_the_same_moment_is_updated() {
    let case = Case::new("CREATE TABLE t (id int PRIMARY KEY, note text)").await;
    let mut rival = case.rig.db.begin().await.unwrap();
    sqlx::raw_sql("INSERT INTO t VALUES (1, 'rival')").execute(&mut *rival).await.unwrap();
    let (load, ()) = tokio::join!(case.import(UPSERT, "id,note\n1,file\n"), case.commit_when_awaited(rival));
    assert_eq!((load.counts(), case.rows("TABLE t").await), ([0, 1, 0], vec!["1,file".to_owned()]));
}

#[tokio::test]
async fn a_sequence_that_no_column_owns_is_moved_past_the_files_values() {
    let case = Case::new(
        "CREATE SEQUENCE ids; CREATE SEQUENCE tickets; CREATE SEQUENCE codes;
         CREATE DOMAIN ticket AS bigint DEFAULT nextval('tickets');
         CREATE TABLE t (id int DEFAULT nextval('ids'), ticket ticket, code int DEFAULT nextval('codes') * 10)",
    )
    .await;
    case.import("", "id,ticket,code\n7,20,30\n3,21,40\n").await;
    assert_eq!(case.rows("SELECT nextval('ids') a, nextval('tickets') b, nextval('codes') c").await, ["8,22,1"]);
}

#[tokio::test]
async fn a_partial_expression_index_finds_rows_among_the_living_ones_of_the_tenant() {
    let case = Case::new(
        "CREATE TABLE t (id serial PRIMARY KEY, tenant int NOT NULL, n varchar(40) NOT NULL, name text, deleted_at date);
         CREATE UNIQUE INDEX living ON t (tenant, lower(n)) WHERE deleted_at IS NULL;
         INSERT INTO t (tenant, n, name, deleted_at) VALUES
             (1, 'A@x', 'living', NULL), (1, 'a@x', 'gone', '2020-01-01'), (1, 'b@x', 'gone', '2020-01-01'), (2, 'a@x', 'theirs', NULL)",
    )
    .await;
    let (file, args) = ("n,name\na@X,first\nB@x,second\nb@X,third\n", ["--scope", "tenant=1", "--undoable"]);
    let everything = "SELECT tenant, n, name FROM t ORDER BY id";
    let before = case.rows(everything).await;
    for key in ["key = ['n']", "key_index = 'living'"] {
        let load = case.import_with(&format!("mode = 'upsert'\nscope = ['tenant']\n{key}"), file, &args).await;
        assert_eq!((load.counts(), load.codes()), ([1, 1, 0], vec!["4 key_repeated".to_owned()]));
        let rows = ["1,A@x,first", "1,a@x,gone", "1,b@x,gone", "2,a@x,theirs", "1,B@x,second"];
        assert_eq!(case.rows(everything).await, rows);
        case.undo(&load).await;
        assert_eq!(case.rows(everything).await, before);
    }

    // Rows outside the index are neither missing nor counted.
    let sync = "mode = 'sync'\nscope = ['tenant']\nkey = ['n']\nmissing = 'set:deleted_at={now}'\nmax_missing = 1";
    assert_eq!(case.import_with(sync, "n\nc@x\n", &args).await.counts(), [1, 1, 0]);
    assert_eq!(case.rows("SELECT n FROM t WHERE deleted_at = current_date").await, ["A@x"]);

    case.sql("CREATE UNIQUE INDEX named ON t (tenant, n) WHERE name = 'x'").await;
    let refusal = case.refusal("mode = 'upsert'\nkey = ['tenant', 'n']", &[]).await;
    assert!(refusal.contains("name one of living, named with --key-index"), "{refusal}");
}
