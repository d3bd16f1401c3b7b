//! What PostgreSQL or a spreadsheet would change in silence fails its row, or gets a warning.

use crate::case::Case;

#[tokio::test]
async fn a_value_that_postgresql_would_round_or_cut_fails_its_row() {
    let case = Case::new("CREATE DOMAIN tenths AS numeric(4, 1)").await;
    let long = "汉".repeat(22);
    let types = [
        ("interval(0)", "2 seconds", "1.5 seconds"),
        ("interval year to month", "2 years", "1 year 3 days"),
        ("timetz(0)", "10:00:01+01", "10:00:00.6+01"),
        ("numeric(4, 1)[]", "{1}", "{1.25}"),
        ("tenths[]", "{1.20}", "{1.25}"),
        ("varchar(2)[]", "{ab}", "{ab\\ }"),
        ("date[]", "{2024-01-31}", "{2024-01-31T10:00}"),
        ("name", "汉", &long),
        ("\"char\"", "a", "abc"),
    ];
    let columns = types.iter().enumerate().map(|(place, (name, ..))| format!("c{place} {name}"));
    case.sql(&format!("CREATE TABLE t ({})", columns.collect::<Vec<_>>().join(", "))).await;
    let headers = (0..types.len()).map(|place| format!("c{place}")).collect::<Vec<_>>().join(",");
    let (whole, cut) = (types.map(|(_, whole, _)| whole).join(","), types.map(|(.., cut)| cut).join(","));
    let load = case.import("", &format!("{headers}\n{whole}\n{cut}\n")).await;
    assert_eq!(load.codes(), [format!("3 {}", types.map(|_| "too_precise").join(","))]);
    assert_eq!(load.counts(), [1, 0, 0]);
}

#[tokio::test]
async fn money_is_read_like_any_other_amount() {
    let case = Case::new("CREATE TABLE t (price money)").await;
    let cells = ["12,50", "1.234,50 €", "1,0051", "1,2,3", "€", "99999999999999999"];
    let load = case.import("", &format!("price\n\"{}\"\n", cells.join("\"\n\""))).await;
    assert_eq!(load.codes(), ["4 too_many_decimals", "5 not_a_number", "6 not_a_number", "7 invalid_value"]);
    assert_eq!(case.rows("SELECT price::numeric FROM t ORDER BY 1").await, ["12.50", "1234.50"]);
}

#[tokio::test]
async fn between_semicolons_a_lone_point_needs_proof() {
    let case = Case::new("CREATE TABLE t (units int, weight numeric)").await;
    assert!(case.import("", "units;weight\n1;1.234\n").await.error().contains("--decimal"));
    case.import("", "units;weight\n1.234;2,5\n").await;
    case.import("", "units;weight\n2;1.234\n3;2.5\n").await;
    assert_eq!(case.rows("SELECT * FROM t ORDER BY 1").await, ["2,1.234", "3,2.5", "1234,2.5"]);
}

#[tokio::test]
async fn text_that_looks_damaged_fails_and_a_word_for_null_gets_a_warning() {
    let case = Case::new("CREATE TABLE t (code text, units int)").await;
    let load = case.import("", "code,units\n#N/A,1\n#REF!,2\n1.38001E+17,3\nNULL,NULL\n").await;
    let warnings = [
        r#"column code: "NULL" in row 5 is not read as an empty value; if it stands for NULL, say so with --null 'NULL'"#,
        r#"column units: "NULL" in row 5 is not read as an empty value; if it stands for NULL, say so with --null 'NULL'"#,
    ];
    assert_eq!((load.counts(), load.warnings()), ([0, 0, 0], warnings.join("\n")));
    assert_eq!(load.codes(), ["2 error_text", "3 error_text", "4 abbreviated_number", "5 not_an_integer"]);
}

#[tokio::test]
async fn keys_that_a_collation_finds_equal_are_repeats() {
    let case = Case::new(
        "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
         CREATE TABLE t (code text COLLATE caseless PRIMARY KEY, units int)",
    )
    .await;
    assert_eq!(case.import("mode = 'upsert'", "code,units\nA,1\na,2\nb,3\n").await.codes(), ["3 key_repeated"]);
    assert_eq!(case.rows("SELECT * FROM t ORDER BY 2").await, ["A,1", "b,3"]);
}

#[tokio::test]
async fn the_value_that_a_new_column_gave_every_row_is_no_edit_to_an_undo() {
    let case = Case::new("CREATE TABLE t (id int PRIMARY KEY)").await;
    let load = case.import("undoable = true", "id\n1\n2\n").await;
    case.sql("ALTER TABLE t ADD seen timestamptz DEFAULT now(), ADD tags text[] DEFAULT '{a,b}'").await;
    case.sql("UPDATE t SET seen = '2024-01-31' WHERE id = 2").await;
    case.undo(&load).await;
    assert_eq!(case.rows("SELECT id FROM t").await, ["2"]);
}
