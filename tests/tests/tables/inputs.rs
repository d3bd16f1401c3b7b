//! Columns that an application fills in its own code, and names that the same file brings.

use rust_xlsxwriter::{Format, Workbook};

use crate::case::Case;

const PEOPLE: &str = "
    CREATE TABLE t (
        id uuid PRIMARY KEY, email text NOT NULL UNIQUE, first_name text NOT NULL, last_name text NOT NULL, phone text,
        joined timestamptz NOT NULL, extra jsonb NOT NULL, manager_id uuid REFERENCES t DEFERRABLE INITIALLY DEFERRED)";
const TEMPLATE: &str = r#"
    mode = 'upsert'
    key = ['email']
    inputs = ['Name']
    columns.id.on_insert = 'gen_random_uuid()'
    columns.joined.on_insert = 'clock_timestamp()'
    columns.first_name.sql = "split_part(\"Name\", ' ', 1)"
    columns.last_name.sql = "split_part(\"Name\", ' ', 2)"
    columns.phone.sql = "replace(:cell, ' ', '')"
    columns.extra.rest = true
    columns.manager_id = { headers = ['Manager'], lookup = 't.email' }"#;

async fn people(case: &Case) -> Vec<String> {
    let sql = "SELECT t.email, t.first_name, t.last_name, t.phone, t.extra, m.email FROM t LEFT JOIN t m ON m.id = t.manager_id";
    case.rig.rows(&format!("{sql} ORDER BY 1")).await
}

#[tokio::test]
async fn a_new_row_gets_what_the_application_would_give_it_and_an_update_leaves_that() {
    let case = Case::new(PEOPLE).await;
    let file = "Email,Name,Phone,Manager,Desk,Floor\na,Front Desk,01 23,b,D1,1\nb,Back Office,,,D2,\n";
    assert_eq!(case.import(TEMPLATE, file).await.counts(), [2, 0, 0]);
    let loaded = [r#"a|Front|Desk|0123|{"Desk": "D1", "Floor": "1"}|b"#, r#"b|Back|Office||{"Desk": "D2"}|"#];
    assert_eq!(people(&case).await, loaded);
    let made = case.rows("SELECT id, joined FROM t ORDER BY email").await;
    assert_eq!(case.import(TEMPLATE, file).await.counts(), [0, 0, 2]);

    let load = case.import(TEMPLATE, "Email,Desk,Car\na,,yes\n").await;
    assert_eq!(people(&case).await[0], r#"a|Front|Desk|0123|{"Car": "yes", "Floor": "1"}|b"#, "{load:?}");
    assert_eq!(case.rows("SELECT id, joined FROM t ORDER BY email").await, made);
    case.undo(&load).await;
    assert_eq!(people(&case).await, loaded);
}

#[tokio::test]
async fn a_name_that_the_file_brings_is_found_in_any_order_and_fails_with_its_row() {
    let case = Case::new(PEOPLE).await;
    let file = "Email,Name,Manager\na,A A,b\nb,B B,a\nc,C C,c\nd,D D,e\ne,,\nf,F F,nobody\n";
    let load = case.import(TEMPLATE, file).await;
    assert_eq!(load.codes(), ["5 foreign_key", "6 required", "7 lookup_not_found"]);
    assert_eq!(people(&case).await, ["a|A|A||{}|b", "b|B|B||{}|a", "c|C|C||{}|c"]);
    assert_eq!((case.undo(&load).await.counts(), case.rig.count("t").await), ([0, 3, 0], 0));
}

#[tokio::test]
async fn a_long_chain_of_managers_loads_from_its_foot() {
    let case = Case::new(PEOPLE).await;
    let file = (1..400).fold("Email,Name,Manager\n".to_owned(), |file, n| format!("{file}{n},A A,{}\n", n + 1));
    assert_eq!(case.import(TEMPLATE, &(file + "400,A A,\n")).await.counts(), [400, 0, 0]);
    assert_eq!(case.rig.count("t JOIN t m ON m.id = t.manager_id AND m.email::int = t.email::int + 1").await, 399);
}

#[tokio::test]
async fn a_cell_stays_text_in_a_formula() {
    let case = Case::new(PEOPLE).await;
    case.import(TEMPLATE, "Email,Name,Phone,\"x'); --\"\na,O'Neil :cell,\\N $1,\"\"\"\"\n").await;
    assert_eq!(people(&case).await, [r#"a|O'Neil|:cell|\N$1|{"x'); --": "\""}|"#]);
}

#[tokio::test]
async fn what_is_derived_from_a_name_is_right_for_rows_that_name_each_other_or_they_fail() {
    let case = Case::new(&format!("{PEOPLE}; ALTER TABLE t ADD is_managed bool")).await;
    let file = "Email,Name,Manager\na,A A,b\nb,B B,a\nc,C C,a\n";
    let template = |key| format!("{TEMPLATE}\ncolumns.is_managed.{key} = 'manager_id IS NOT NULL'");
    let load = case.import(&template("sql"), file).await;
    assert_eq!(case.rows("SELECT is_managed FROM t").await, ["t"; 3]);
    case.undo(&load).await;
    assert_eq!((case.import(&template("on_insert"), file).await.failures.len(), case.rig.count("t").await), (3, 0));
}

#[tokio::test]
async fn a_date_cell_is_kept_among_the_rest() {
    let (case, mut workbook) = (Case::new("CREATE TABLE t (n int, extra jsonb)").await, Workbook::new());
    let sheet = workbook.add_worksheet().write_row(0, 0, ["n", "Since"]).unwrap().write(1, 0, 1).unwrap();
    sheet.write_with_format(1, 1, 45352, &Format::new().set_num_format("yyyy-mm-dd")).unwrap();
    case.rig.file("a.xlsx", workbook.save_to_buffer().unwrap());
    case.rig.config("kinds.rows = { table = 't', columns.extra.rest = true }");
    case.rig.cli(&["submit", "rows", "a.xlsx"]).await.exits(0);
    assert_eq!(case.rig.row("SELECT extra ->> 'Since' FROM t").await, "2024-03-01");
}
