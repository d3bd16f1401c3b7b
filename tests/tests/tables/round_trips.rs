//! Files that say less than the stored rows, or say the same in another way.

use crate::case::Case;

const UPSERT: &str = "mode = 'upsert'";

#[tokio::test]
async fn an_unedited_export_changes_no_row_in_any_format() {
    let case = Case::new(
        r#"CREATE TABLE t (k text PRIMARY KEY, a text, b text NOT NULL, c varchar(3) DEFAULT 'x' NOT NULL, j jsonb, n numeric);
           INSERT INTO t VALUES
               ('a', '+44 20', '', '', '"text"', -1.250), (' a', '', ' ', '=1', 'null', NULL), ('-b ', ' =x ', '''=y', '@', '"12"', 0),
               ('''007', '="01"', E'\u200bz', E'\tt', '{"a": " "}', 1), ('c', NULL, '''-5', '-', NULL, 1234.5)"#,
    )
    .await;
    let before = case.rows("TABLE t ORDER BY k").await;
    for file in ["t.csv", "t.xlsx", "t.jsonl"] {
        case.rig.cli(&["export", "--table", "t", "--output", file]).await.exits(0);
        let task = case.rig.cli(&["import", file, "--table", "t", "--mode", "upsert", "--json"]).await.exits(0).task();
        assert_eq!((task.unchanged, task.total), (5, Some(5)), "{file}");
    }
    assert_eq!(case.rows("TABLE t ORDER BY k").await, before);

    let edited = case.import(UPSERT, "k,a,b\na, other ,\"\"\n new ,\"\",\"\"\nlast,x,\n").await;
    assert_eq!((edited.counts(), edited.codes()), ([1, 1, 0], vec!["4 required".to_owned()]));
    assert_eq!(
        case.rows("SELECT k, a, b FROM t WHERE k IN ('a', 'new') ORDER BY k").await,
        ["a,other,\"\"", "new,,\"\""]
    );
}

#[tokio::test]
async fn a_key_that_a_record_lacks_erases_or_keeps_only_on_request() {
    let ddl =
        "DROP TABLE IF EXISTS t; CREATE TABLE t (k int PRIMARY KEY, a int, b int NOT NULL DEFAULT 7, c int NOT NULL);
               INSERT INTO t VALUES (1, 1, 1, 1), (2, 2, 2, 2)";
    let case = Case::new(ddl).await;
    let load = async |absent: &[&str]| {
        case.rig
            .file("t.jsonl", "{\"k\":1,\"c\":5}\n{\"k\":2,\"a\":null,\"b\":6}\n{\"k\":3,\"c\":3}\n{\"k\":4,\"a\":4}\n");
        let task = case
            .rig
            .cli(&[&["import", "t.jsonl", "--table=t", "--mode=upsert", "--undoable", "--json"], absent].concat())
            .await
            .task();
        (task, case.rows("TABLE t ORDER BY k").await)
    };
    let (kept, rows) = load(&["--absent", "keep"]).await;
    assert_eq!(
        (kept.failed, kept.warnings.len(), rows),
        (1, 0, ["1,1,1,5", "2,,6,2", "3,,7,3"].map(String::from).into())
    );
    case.rig.cli(&["undo", &kept.id.to_string()]).await.exits(0);
    let (asking, rows) = load(&[]).await;
    assert_eq!(rows, ["1,1,1,1", "2,2,2,2"]);
    let question = asking.questions().remove(0).notice;
    assert_eq!((&*question.code, question.option.as_deref()), ("absent_erases", Some("absent")));
    assert_eq!(load(&["--accept=absent_erases"]).await.1, ["1,,1,5", "2,2,2,2", "3,,7,3"]);
}

#[tokio::test]
async fn an_upsert_without_a_required_column_updates_and_fails_only_new_rows() {
    let case = Case::new(
        "CREATE TABLE t (k int PRIMARY KEY, name text NOT NULL, price int); INSERT INTO t VALUES (1, 'Awl', 1)",
    )
    .await;
    let load = case.import(UPSERT, "k,price\n1,5\n2,6\n").await;
    assert_eq!(load.messages(), [(3, "name: the row is new, and so needs this column, which the file lacks")]);
    assert!(load.warnings().contains(r#"lacks the required "name""#), "{load:?}");
    assert_eq!(case.rows("TABLE t").await, ["1,Awl,5"]);
    for template in ["", UPSERT] {
        assert_eq!(case.import(template, "k,price,title\n3,5,Bit\n").await.task["error_data"]["missing"][0], "name");
    }
}

#[tokio::test]
async fn binary_copy_stores_what_postgresql_reads_from_the_same_text() {
    let types =
        "a int2, b int8, c numeric, d numeric(12, 5), e date, f timestamp, g timestamptz, h bool, i char(3), j text";
    let case = Case::new(&format!("CREATE TABLE t ({types})")).await;
    let rows = [
        "-32768,9223372036854775807,0,-0.00001,0001-01-01,1999-12-31 23:59:59.000001,2024-06-01 10:00:00+02,true,é,a\\b",
        "0,-1,10000.00,1234567.8,9999-12-31,2000-01-01 00:00:00.5,1960-01-01 00:00:00Z,false,abc,.\t.",
        "1,1,-123456789.0123456789,0.5,2000-02-29,2262-04-12 00:00:00,2024-01-01 00:00:00.25Z,,,x",
    ];
    for extra in [None, Some("1,1,NaN,1,infinity,0100-01-01 00:00:00 BC,infinity,true,x,x")] {
        let rows: Vec<&str> = rows.into_iter().chain(extra).collect();
        case.sql("TRUNCATE t").await;
        case.import("accept = ['future_year']", &format!("a,b,c,d,e,f,g,h,i,j\n{}\n", rows.join("\n"))).await;
        let as_record = |row: &&str| format!("('({})'::t)", row.replace('\\', "\\\\"));
        let expected =
            format!("SELECT (r).* FROM (VALUES {}) v (r)", rows.iter().map(as_record).collect::<Vec<_>>().join(", "));
        assert_eq!(case.rows("TABLE t ORDER BY a, c").await, case.rows(&format!("{expected} ORDER BY a, c")).await);
    }
}
