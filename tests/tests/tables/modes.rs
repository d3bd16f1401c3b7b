//! Insert, upsert, skip-existing and update, and keys that repeat.

use serde_json::json;

use crate::case::Case;

const STOCK: &str = "CREATE TABLE t (sku text PRIMARY KEY, qty int, note text DEFAULT 'none');
                     INSERT INTO t VALUES ('a', 1, 'kept'), ('b', 2, 'kept')";
const UPSERT: &str = "mode = 'upsert'";

#[tokio::test]
async fn insert_fails_a_key_that_is_stored_and_the_first_of_a_repeated_key_wins() {
    let case = Case::new(STOCK).await;
    let load = case.import("", "sku,qty\na,5\nc,3\n\nc,4\nd,x\nd,6\n").await;
    let expected = [
        (2, r#"sku "a": the table already has a row with this key"#),
        (5, r#"sku "c": repeats the key of row 3"#),
        (6, r#"qty "x": expected a whole number"#),
    ];
    assert_eq!(load.messages(), expected);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["a,1,kept", "b,2,kept", "c,3,none", "d,6,none"]);
}

#[tokio::test]
async fn upsert_updates_only_the_files_columns_and_leaves_identical_rows_untouched() {
    let case = Case::new(STOCK).await;
    let version = "SELECT xmin, ctid FROM t WHERE sku = 'a'";
    let before = case.rows(version).await;
    let load = case.import(UPSERT, "sku,qty\na,1\nb,\nc,3\n").await;
    assert_eq!(load.counts(), [1, 1, 1]);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["a,1,kept", "b,,kept", "c,3,none"]);
    assert_eq!(case.rows(version).await, before);
    assert_eq!(load.receipts.len(), 3);
    assert!(load.receipts.iter().all(|receipt| receipt.result_id.as_ref() == Some(&receipt.key)), "{load:?}");
}

#[tokio::test]
async fn upsert_gives_the_same_answers_in_a_table_so_large_that_its_plan_is_kept() {
    let case = Case::new(
        "CREATE TABLE t (n int PRIMARY KEY, qty int, padding text);
         INSERT INTO t SELECT n, 0, repeat('x', 1000) FROM generate_series(1, 10000) n",
    )
    .await;
    let rows: String = (1..=12_000).map(|n| format!("{n},{}\n", n % 4)).collect();
    let load = case.import(UPSERT, &format!("n,qty\n{rows}")).await;
    assert_eq!(load.counts(), [2000, 7500, 2500]);
    assert_eq!(case.rows("SELECT count(*), count(padding) FROM t WHERE qty = n % 4").await, ["12000,10000"]);
}

#[tokio::test]
async fn skip_existing_adds_only_new_keys() {
    let case = Case::new(STOCK).await;
    let load = case.import("mode = 'skip-existing'", "sku,qty\na,9\nc,3\na,8\n").await;
    assert_eq!((load.counts(), load.codes()), ([1, 0, 1], vec!["4 key_repeated".to_owned()]));
    assert_eq!(case.rows("SELECT sku, qty FROM t ORDER BY 1").await, ["a,1", "b,2", "c,3"]);
}

#[tokio::test]
async fn a_composite_key_matches_on_all_its_columns() {
    let case = Case::new(
        "CREATE TABLE t (id serial PRIMARY KEY, site text, day date, qty int, UNIQUE (site, day));
         INSERT INTO t (site, day, qty) VALUES ('x,y', '2024-01-31', 1)",
    )
    .await;
    let file = "site,day,qty\n\"x,y\",2024/1/31,2\n\"x,y\",2024-02-01,3\nz,,4\n";
    let load = case.import("mode = 'upsert'\nkey = ['site', 'day']", file).await;
    assert_eq!((load.counts(), load.messages()), ([1, 1, 0], vec![(4, "day: a value is required")]));
    assert_eq!(load.receipts[0].result_id.as_deref(), Some("\"x,y\",2024-01-31"));
    assert_eq!(case.rows("SELECT id, qty FROM t ORDER BY 1").await, ["1,2", "2,3"]);
}

#[tokio::test]
async fn an_empty_cell_takes_a_not_null_columns_default_and_blank_keep_erases_nothing() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL, state text NOT NULL DEFAULT 'new', note text DEFAULT 'n');
         INSERT INTO t VALUES (1, 'one', 'old', 'kept')",
    )
    .await;
    let file = "id,name,state,note\n1,,,\n2,two,,\n3,,,\n";
    let kept = case.import("mode = 'upsert'\nblank = 'keep'", file).await;
    assert_eq!((kept.counts(), kept.codes()), ([1, 0, 1], vec!["4 required".to_owned()]));
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["1,one,old,kept", "2,two,new,"]);

    let erased = case.import(UPSERT, "id,name,state,note\n1,one,,\n2,,,\n").await;
    assert_eq!(erased.codes(), ["3 required"]);
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["1,one,old,", "2,two,new,"]);
}

#[tokio::test]
async fn a_key_that_the_database_makes_is_the_result_id() {
    let case =
        Case::new("CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY (START 70) PRIMARY KEY, name text)").await;
    let load = case.import("", "name\nx\ny\n").await;
    let ids: Vec<_> =
        load.receipts.iter().map(|receipt| (receipt.key.as_str(), receipt.result_id.as_deref())).collect();
    assert_eq!(ids, [("row 2", Some("70")), ("row 3", Some("71"))]);
}

#[tokio::test]
async fn identity_values_need_the_option_which_also_advances_the_sequence() {
    let case = Case::new("CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text)").await;
    let file = "id,name\n40,x\n7,y\n";
    assert!(case.import("", file).await.error().contains("--identity"));
    assert_eq!(case.import("identity = true", file).await.counts(), [2, 0, 0]);
    let load = case.import(UPSERT, "id,name\n40,changed\n,new\n99,unknown\n").await;
    assert_eq!((load.counts(), load.codes()), ([1, 1, 0], vec!["4 identity_value".to_owned()]));
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["7,y", "40,changed", "41,new"]);
}

#[tokio::test]
async fn a_serial_columns_sequence_passes_the_values_written() {
    let case = Case::new("CREATE TABLE t (id serial PRIMARY KEY, name text)").await;
    let file: String = (1..=950).rev().map(|id| format!("{id},x\n")).collect();
    assert_eq!(case.import("", &format!("id,name\n{file}")).await.counts(), [950, 0, 0]);
    assert_eq!(case.rows("SELECT nextval('t_id_seq')").await, ["951"]);
}

#[tokio::test]
async fn the_preview_counts_outcomes_and_masks_sensitive_changes() {
    let case = Case::new(STOCK).await;
    let template = "mode = 'upsert'\ncolumns.note.sensitive = true";
    let load = case.import_with(template, "sku,qty,note\na,1,kept\nb,7,secret\nc,3,\nd,x,\n", &["--confirm"]).await;
    let change = |field, old, new| json!({ "item_no": 3, "item_name": "b", "field": field, "old": old, "new": new });
    let changes = [change("qty", "2", "7"), change("note", "***", "***")];
    assert_eq!(
        load.task["preview"],
        json!({ "insert": 1, "update": 1, "unchanged": 1, "filter": 0, "delete": 0, "create": 0, "missing": 0,
                "missing_keys": [], "fail": 1, "changes": changes })
    );
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["a,1,kept", "b,2,kept"]);
}

#[tokio::test]
async fn text_reaches_the_table_as_it_was_typed() {
    let case = Case::new("CREATE TABLE t (a text PRIMARY KEY, b text)").await;
    let file = "a,b\n\\N,\\.\n'); DROP TABLE t; --,\"tab\tand\r\nline\"\nNULL,\"{\"\"x\"\",\\}\"\n";
    let same = r#"SELECT count(*) FROM t WHERE (a, b) IN
                  (('\N', '\.'), ('''); DROP TABLE t; --', E'tab\tand\r\nline'), ('NULL', '{"x",\}'))"#;
    for args in [&[][..], &["--undoable"]] {
        case.sql("TRUNCATE t").await;
        assert_eq!(case.import_with("accept = ['null_marker']", file, args).await.counts(), [3, 0, 0]);
        assert_eq!(case.rows(same).await, ["3"]);
    }
    assert_eq!(case.import(UPSERT, file).await.counts(), [0, 0, 3]);
}

#[tokio::test]
async fn upserting_the_same_values_of_any_type_changes_nothing() {
    let case = Case::new(
        "CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN temper AS mood;
         CREATE TABLE t (id temper PRIMARY KEY, a json, b jsonb, c char(4), d numeric(6, 2), e real, f timestamptz,
                         g interval, h int[], i inet, j point, k bytea, l bit(3), m time)",
    )
    .await;
    let file = "id,a,b,c,d,e,f,g,h,i,j,k,l,m\n\
                Calm,[1],\"{\"\"k\"\": 1}\",ab,1.5,0.1,2024-01-31 09:00,1 day,\"[1,2]\",10.0.0.1,\"(1,2)\",\\x00ff,101,9:30\n";
    assert_eq!(case.import_with(UPSERT, file, &["--time-zone=+08:00"]).await.counts(), [1, 0, 0]);
    assert_eq!(case.import_with(UPSERT, file, &["--time-zone=Asia/Shanghai"]).await.counts(), [0, 0, 1]);
    assert_eq!(case.rows("SELECT f = '2024-01-31 01:00Z' FROM t").await, ["t"]);
}

#[tokio::test]
async fn a_table_of_1600_columns_is_upserted_and_undone() {
    let names: Vec<String> = (1..1600).map(|place| format!("c{place}")).collect();
    let case = Case::new(&format!("CREATE TABLE t (id int PRIMARY KEY, {} int2)", names.join(" int2, "))).await;
    let file = |value: &str| format!("id,{}\n1{}\n", names.join(","), value.repeat(1599));
    assert_eq!(case.import(UPSERT, &file(",1")).await.counts(), [1, 0, 0]);
    let load = case.import_with(UPSERT, &file(",2"), &["--undoable"]).await;
    assert_eq!(load.counts(), [0, 1, 0]);
    assert_eq!(case.undo(&load).await.messages(), []);
    assert_eq!(case.rows("SELECT c1, c1599 FROM t").await, ["1,1"]);
}

#[tokio::test]
async fn update_changes_only_stored_rows_and_needs_neither_other_columns_nor_the_right_to_insert() {
    let case = Case::as_role(
        "CREATE TABLE t (id serial PRIMARY KEY, name text NOT NULL, qty int CHECK (qty >= 0));
         INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3), (4, 'd', 4);
         GRANT SELECT, UPDATE (qty) ON t TO {role}",
    )
    .await;
    let file = "id,qty\n1,1\n2,20\n3,-3\n4,40\n9,-9\n";
    let held = case.import_with("mode = 'update'", file, &["--confirm", "--undoable"]).await;
    case.sql("DELETE FROM t WHERE id = 4").await;
    let load = case.then("confirm", &held).await;
    assert_eq!(load.codes(), ["4 check", "5 write:key_unknown", "6 key_unknown"]);
    assert_eq!((load.counts(), load.warnings()), ([0, 1, 1], String::new()));
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["1,a,1", "2,b,20", "3,c,3"]);
    let undo = case.undo(&load).await;
    assert_eq!(undo.counts(), [0, 1, 0], "{undo:?}");
    assert_eq!(case.rows("SELECT qty FROM t ORDER BY id").await, ["1", "2", "3"]);
}

#[tokio::test]
async fn identical_repeats_merge_and_differing_ones_fail() {
    let case = Case::new(STOCK).await;
    let file = "sku,qty,other\nc,1,x\nc,01,y\nc,2,\na,1,\na,1,\nd,x,\nd,x,\n";
    let load = case.import("duplicates = 'merge'\nignore = ['other']", file).await;
    assert_eq!(load.codes(), ["4 key_repeated", "5 key_exists", "7 not_an_integer", "8 not_an_integer"]);
    assert_eq!(load.counts(), [1, 0, 2]);
    assert_eq!(case.rows("SELECT sku, qty FROM t WHERE sku > 'b'").await, ["c,1"]);
}

#[tokio::test]
async fn the_last_repeat_with_no_other_problem_wins_however_far_down_it_is() {
    let case = Case::new(&format!("{STOCK}; ALTER TABLE t ADD CHECK (qty >= 0)")).await;
    let between: String = (0..4500).map(|n| format!("k{n},0\n")).collect();
    let load = case
        .import("mode = 'upsert'\nduplicates = 'last'", &format!("sku,qty\na,5\nc,6\n{between}a,7\nc,8\nc,-1\n"))
        .await;
    assert_eq!((load.counts(), load.codes()), ([4501, 1, 0], vec!["4506 check,key_repeated".to_owned()]));
    assert_eq!(load.task["filtered"], 2);
    assert_eq!(case.rows("SELECT sku, qty FROM t WHERE qty > 0 ORDER BY 1").await, ["a,7", "b,2", "c,8"]);
}

#[tokio::test]
async fn a_repeat_of_a_row_that_the_write_refused_does_not_stand_for_it_in_a_retry_or_a_correction() {
    for (duplicates, is_corrected) in [("merge", false), ("merge", true), ("last", true)] {
        let case = Case::new(
            "CREATE TABLE t (sku text PRIMARY KEY, qty int);
             CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not yet'; END $$;
             CREATE TRIGGER refuse AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse()",
        )
        .await;
        let template = format!("mode = 'upsert'\nduplicates = '{duplicates}'");
        let load = case.import(&template, "sku,qty\na,1\na,1\n").await;
        case.sql("DROP TRIGGER refuse ON t").await;
        let next = match is_corrected {
            true => case.import_with(&template, "sku,qty\na,1\n", &["--corrects", "1"]).await,
            false => case.then("retry", &load).await,
        };
        assert_eq!((next.counts(), case.rows("TABLE t").await), ([1, 0, 0], vec!["a,1".to_owned()]), "{duplicates}");
    }
}

#[tokio::test]
async fn the_last_of_two_rows_that_a_trigger_fixes_is_foreseen_as_an_update() {
    let case = Case::new(
        "CREATE TABLE t (sku text PRIMARY KEY, qty int NOT NULL); INSERT INTO t VALUES ('a', 1);
         CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.qty := 0; RETURN NEW; END $$;
         CREATE TRIGGER fill BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION fill()",
    )
    .await;
    let load = case
        .import_with(
            "mode = 'update'\nduplicates = 'last'",
            "sku,qty\na,\na,\n",
            &["--confirm", "--accept=empty_column"],
        )
        .await;
    assert_eq!([&load.task["preview"]["update"], &load.task["preview"]["filter"]], [1, 1]);
}

#[tokio::test]
async fn a_key_repeats_one_of_many_that_were_sorted_unless_that_row_failed() {
    let case = Case::new("CREATE TABLE t (id int PRIMARY KEY, n int)").await;
    let sorted: String = (1..=4500).map(|id| format!("{id},{}\n", if id == 7 { "x" } else { "1" })).collect();
    let checked = case.check("table = 't'", &format!("id,n\n{sorted}3,2\n7,2\n2500,2\n")).await;
    let rows: Vec<String> = checked.codes().iter().map(|code| code.split(' ').next().unwrap().into()).collect();
    assert_eq!(rows, ["8", "4502", "4504"]);
}
