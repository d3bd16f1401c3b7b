//! A database whose settings are not the usual ones. What it does for `psql` is the reference.

use waybill_tests::{Rig, scripted};

use crate::case::Case;

async fn odd(ddl: &str) -> Case {
    let rig = Rig::new().await;
    let name = rig.row("SELECT current_database()").await;
    rig.sql(ddl).await;
    for setting in ["DateStyle = 'German, DMY'", "IntervalStyle = iso_8601", "standard_conforming_strings = off"] {
        rig.sql(&format!("ALTER DATABASE {name} SET {setting}")).await;
    }
    rig.start(scripted()).await;
    Case { rig }
}

#[tokio::test]
async fn triggers_read_and_print_by_the_databases_styles_and_an_undo_still_knows_its_rows() {
    let case = odd("CREATE TABLE t (k int PRIMARY KEY, raw text, day date, span interval, shown text);
         INSERT INTO t VALUES (1, NULL, '2020-01-02', '1 day', NULL);
         CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF NEW.raw IS NOT NULL THEN NEW.shown := concat_ws(' ', NEW.raw::date, NEW.span); END IF;
             RETURN NEW;
         END $$;
         CREATE TRIGGER fill BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION fill()")
    .await;
    let load = case.import("mode = 'upsert'", "k,raw,day,span\n1,03/04/24,2024-03-04,2 days\n2,05/06/24,,\n").await;
    let rows = "SELECT k, to_char(day, 'YYYY-MM-DD'), shown FROM t ORDER BY k";
    assert_eq!(case.rig.rows(rows).await, ["1|2024-03-04|03.04.2024 P2D", "2||05.06.2024"]);
    assert_eq!(case.undo(&load).await.messages(), []);
    assert_eq!(case.rig.rows(rows).await, ["1|2020-01-02|"]);
}

#[tokio::test]
async fn statements_and_queries_read_dates_in_the_databases_order() {
    let case = odd("CREATE TABLE t (raw text, day date); INSERT INTO t VALUES ('03/04/2024')").await;
    case.rig.config("kinds.settle.sql = 'UPDATE t SET day = raw::date'");
    case.rig.cli(&["submit", "settle"]).await.exits(0);
    let export = ["export", "--query", "SELECT day, raw::date AS read FROM t", "--format=csv", "--output=-"];
    assert_eq!(case.rig.cli(&export).await.exits(0).stdout, "day,read\n2024-04-03,2024-04-03\n");
}

#[tokio::test]
async fn the_catalog_is_read_alike_with_the_old_escapes_and_no_nested_date_is_guessed() {
    let case =
        odd("CREATE TABLE t (k int PRIMARY KEY, id uuid NOT NULL DEFAULT gen_random_uuid(), code text, days date[],
                         twice int GENERATED ALWAYS AS (k * 2) STORED CHECK (twice < 10));
         CREATE UNIQUE INDEX ON t (lower(code))")
        .await;
    let load = case.import("", "k,id,code,days\n1,,a,\n2,,A,\n5,,b,\n3,,c,{03/04/2024}\n4,,d,\n").await;
    assert_eq!(load.codes(), ["3 key_repeated", "4 check", "5 invalid_value"]);
    assert_eq!(case.rig.row("SELECT count(DISTINCT id) FROM t").await, "2");
}

#[tokio::test]
async fn a_value_means_the_same_on_every_path() {
    let case = Case::new("CREATE TABLE t (k int PRIMARY KEY, lap interval minute to second, zero float8)").await;
    let copied = case.import("", "k,lap,zero\n1,3:45,-0\n2,,0\n").await;
    let written = case.import("mode = 'upsert'", "k,lap,zero\n1,3:45,-0\n2,3:45,-0\n3,3:45,-0\n").await;
    assert_eq!((copied.counts(), written.counts()), ([2, 0, 0], [1, 1, 1]));
    assert_eq!(case.rows("SELECT DISTINCT lap::text, zero::text FROM t").await, ["00:03:45,-0"]);
}
