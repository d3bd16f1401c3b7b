//! Cells and records whose meaning only the table can settle.

use crate::case::Case;

#[tokio::test]
async fn a_key_that_a_new_record_lacks_takes_the_default_and_null_stays_null() {
    let case =
        Case::new("CREATE TABLE t (id int PRIMARY KEY, state text DEFAULT 'new'); INSERT INTO t VALUES (1, 'old')")
            .await;
    case.rig.file("rows.jsonl", "{\"id\": 1}\n{\"id\": 2}\n{\"id\": 3, \"state\": null}\n");
    assert_eq!(case.import_file("rows.jsonl", &["--mode", "upsert"]).await.questions(), ["absent_erases"]);
    for (absent, first) in [("keep", "1,old"), ("erase", "1,")] {
        let load = case.import_file("rows.jsonl", &["--mode", "upsert", "--absent", absent]).await;
        assert_eq!(case.rows("TABLE t ORDER BY id").await, [first, "2,new", "3,"]);
        case.undo(&load).await;
        assert_eq!(case.rows("TABLE t").await, ["1,old"]);
    }
}

#[tokio::test]
async fn a_key_in_another_unicode_form_makes_no_second_row() {
    let case = Case::new(
        "CREATE TABLE t (name text PRIMARY KEY, n int); INSERT INTO t VALUES ('Andr\u{e9}', 1), ('Zoe\u{308}', 1)",
    )
    .await;
    let rows = "name,n\nAndre\u{301},2\nZo\u{eb},2\nRen\u{e9},2\nRene\u{301},3\n";
    assert_eq!(case.check("", rows).await.codes(), ["2 key_exists", "3 key_exists", "5 key_repeated"]);
    assert_eq!(case.import("mode = 'sync'", rows).await.codes(), ["5 key_repeated"]);
    assert_eq!(case.rows("TABLE t ORDER BY name").await, ["Andr\u{e9},2", "Ren\u{e9},2", "Zoe\u{308},2"]);

    case.sql("INSERT INTO t VALUES ('Rene\u{301}', 9)").await;
    assert_eq!(case.import("mode = 'upsert'", rows).await.counts(), [0, 1, 3]);
    assert_eq!(case.rows("SELECT n FROM t WHERE name LIKE 'Ren%' ORDER BY length(name)").await, ["2", "3"]);
}

#[tokio::test]
async fn a_doubtful_cell_that_equals_the_stored_value_is_no_damage() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, due date, at timestamptz);
         INSERT INTO t VALUES (1, '2567-03-04', '2024-10-27 02:30+02'), (2, NULL, NULL)",
    )
    .await;
    let rows = "id,due,at\n1,2567-03-04,2024-10-27 02:30\n2,2567-03-04,2024-10-27 02:30\n";
    let load = case.import("mode = 'upsert'\ntime_zone = 'Europe/Berlin'", rows).await;
    assert_eq!((load.counts(), load.codes()), ([0, 0, 1], vec!["3 future_year,ambiguous_hour".into()]));
}

#[tokio::test]
async fn a_sync_of_one_page_and_a_mapping_that_matches_nothing_write_nothing() {
    let case =
        Case::new("CREATE TABLE t (id int PRIMARY KEY, city text); INSERT INTO t SELECT generate_series(1, 2)").await;
    case.rig.file("page.json", r#"{"items": [{"id": 1, "city": "Graz"}], "meta": {"total_count": 2}}"#);
    assert!(case.import_file("page.json", &["--mode", "sync"]).await.error().contains("one page of a longer list"));
    let unmatched = case.import_file("page.json", &["--mode", "upsert", "--header", "town=city"]).await;
    assert!(unmatched.error().contains("\"town\" is not in the file"));
    assert_eq!(case.rows("TABLE t ORDER BY id").await, ["1,", "2,"]);
    assert_eq!(case.import_file("page.json", &["--mode", "upsert"]).await.counts(), [0, 1, 0]);
}

#[tokio::test]
async fn a_parquet_export_comes_back_as_it_was() {
    let case = Case::new(
        r#"CREATE TYPE place AS (city text, zips int[], since date);
           CREATE DOMAIN cents AS numeric(12, 2);
           CREATE TABLE t (id int2 PRIMARY KEY, price cents, any_size numeric, ratio real, at timestamptz, wall timestamp, clock time,
                           uid uuid, blob bytea, doc jsonb, tags text[], rates numeric(4, 1)[], home place, span interval, flag bool);
           INSERT INTO t VALUES (1, -0.05, 1234567890123456789012.5, 0.1, '2024-10-27 00:30:00.000001Z', 'infinity', '24:00',
                                 gen_random_uuid(), '\x00ff', '"text"', '{a,NULL,""}', '{1.5}', '(Graz,"{1,2}",2024-01-31)', '1 day 2s', true);
           INSERT INTO t (id, tags, home) VALUES (2, '{}', '(,,)');
           CREATE TABLE before AS TABLE t"#,
    )
    .await;
    case.rig.cli(&["export", "--table", "t", "-o", "t.parquet"]).await.exits(0);
    case.sql("TRUNCATE t").await;
    assert_eq!(case.import_file("t.parquet", &[]).await.counts(), [2, 0, 0]);
    assert_eq!(case.rows("TABLE t ORDER BY id").await, case.rows("TABLE before ORDER BY id").await);

    case.sql("UPDATE t SET tags = '{{a},{b}}'").await;
    let refused = case.rig.cli(&["export", "--table", "t", "-o", "t.parquet"]).await.exits(4);
    assert!(refused.stderr.contains("one dimension"));
}
