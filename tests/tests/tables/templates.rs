//! A template's rules and lookups, and its mistakes.

use crate::case::Case;

const ORDERS: &str = "
    CREATE TABLE customers (id serial PRIMARY KEY, name text);
    INSERT INTO customers (name) VALUES ('Acme'), ('Twin'), ('Twin'), ('Walk-in');
    CREATE TABLE t (no text PRIMARY KEY, customer_id int REFERENCES customers, qty int, due date, state text, card text)";

#[tokio::test]
async fn column_rules_fail_rows_and_fill_gaps() {
    let case = Case::new(ORDERS).await;
    let template = "columns.no.pattern = 'A\\d+'
                    columns.qty = { required = true, min = 1, max = 10 }
                    columns.due.min = 2024-01-01
                    columns.state = { allowed = ['Open', 'Shut'], default = 'Open' }
                    columns.card.default = 'none'";
    let file = "no,qty,due,state\nA1,10,2024-01-01,shut\nA2,1,,\nxA3,11,2023-12-31,ajar\nA4,,,\n";
    let load = case.import(template, file).await;
    assert_eq!(load.codes(), ["4 pattern,not_allowed,out_of_range,out_of_range", "5 required"]);
    assert_eq!(case.rows("SELECT no, state, card FROM t ORDER BY 1").await, ["A1,Shut,none", "A2,Open,none"]);
}

#[tokio::test]
async fn a_default_never_overwrites_a_stored_value_that_the_file_says_nothing_of() {
    let case = Case::new(&format!("{ORDERS}; INSERT INTO t (no, state, card) VALUES ('A', 'old', 'old')")).await;
    let template = "mode = 'upsert'\nblank = 'keep'\ncolumns.state.default = 'new'\ncolumns.card.default = 'new'";
    assert_eq!(case.import(template, "no,state\nA,\nB,\n").await.counts(), [1, 0, 1]);
    assert_eq!(case.rows("SELECT no, state, card FROM t ORDER BY 1").await, ["A,old,old", "B,new,new"]);
}

#[tokio::test]
async fn a_lookup_stores_the_key_of_the_one_row_with_that_name() {
    let case = Case::new(ORDERS).await;
    let template = "columns.customer_id = { headers = ['Customer'], lookup = 'customers.name', default = 'Walk-in' }";
    let load = case.import(template, "no,Customer\nA,Acme\nB,Twin\nC,Nobody\nD,\n").await;
    let expected = [
        (3, r#"Customer "Twin": matches more than one row in customers.name"#),
        (4, r#"Customer "Nobody": not found in customers.name"#),
    ];
    assert_eq!(load.messages(), expected);
    assert_eq!(case.rows("SELECT no, customer_id FROM t ORDER BY 1").await, ["A,1", "D,4"]);
}

#[tokio::test]
async fn a_sensitive_column_is_masked_in_messages_keys_and_display_data() {
    let case = Case::new("CREATE TABLE t (card text PRIMARY KEY CHECK (card <> '4000'), qty int)").await;
    let file = "card,qty\n4111,1\n4111,2\n4222,x\n4000,1\n1,4333,1\n";
    let load = case.import("columns.card.sensitive = true", file).await;
    assert_eq!(load.codes(), ["3 key_repeated", "4 not_an_integer", "5 check", "6 no_header"]);
    assert_eq!(load.failures[1].display.as_deref(), Some(r#"card=***, qty="x""#));
    let shown = format!("{:?} {:?}", load.failures, load.receipts);
    assert!(["4111", "4222", "4333"].iter().all(|card| !shown.contains(card)), "{shown}");
}

#[tokio::test]
async fn what_cannot_work_is_refused_before_there_is_a_task() {
    let case = Case::new(&format!("{ORDERS}; CREATE TABLE loose (a text); CREATE VIEW seen AS TABLE t")).await;
    for (template, args, cause) in [
        ("table = 'nowhere'", &[][..], "does not exist"),
        ("table = 'waybill.sys_task'", &[], "Waybill's own ledger"),
        ("table = 'pg_class'", &[], "PostgreSQL itself"),
        ("table = 'seen'", &[], "is a view"),
        ("table = 'loose'", &["--undoable"], "--undoable needs a key"),
        ("table = 'loose'\nmode = 'upsert'", &[], "needs a key"),
        ("key = ['number']", &[], "no column of public.t"),
        ("key = ['qty']", &[], "CREATE UNIQUE INDEX"),
        ("scope = ['state']", &[], "--scope state=VALUE"),
        ("scope = ['qty']", &["--scope=qty=many"], "must be a valid integer"),
        ("time_zone = 'Mars/Base'", &[], "unknown time zone"),
        ("columns.qty.default = 'x'", &[], r#"columns.qty: default "x": expected a whole number"#),
        ("columns.qty = { min = 5, max = 1 }", &[], "must ascend"),
        ("columns.state.min = 1", &[], "are for numbers"),
        ("columns.customer_id.lookup = 'customers.title'", &[], "no column of public.customers"),
        ("columns.state.lookup = 'loose.a'", &[], "has no key to store"),
        ("columns.no.headers = ['X']\ncolumns.qty.headers = ['x']", &[], "is given to both"),
    ] {
        let refusal = case.refusal(template, args).await;
        assert!(refusal.contains(cause), "{template}: {refusal}");
    }
}

#[tokio::test]
async fn a_file_sets_and_learns_of_no_column_outside_only() {
    let case = Case::new(
        "CREATE TABLE t (email text PRIMARY KEY, name text, is_admin bool NOT NULL DEFAULT false, plan text NOT NULL);
         INSERT INTO t VALUES ('a', 'old', true, 'gold')",
    )
    .await;
    let template = "mode = 'upsert'\nonly = ['email', 'name']\ncolumns.plan.default = 'free'";
    let file = "email,name,is_admin,plan\na,new,no,x\nb,new,yes,x\n";
    let held = case.import_with(template, file, &["--confirm"]).await;
    assert_eq!(held.task["preview"]["changes"].as_array().unwrap().len(), 1);
    assert_eq!(held.warnings(), r#"not imported, as this import takes no such column: "is_admin", "plan""#);
    case.then("confirm", &held).await;
    assert_eq!(case.rows("TABLE t ORDER BY 1").await, ["a,new,t,gold", "b,new,f,free"]);

    assert!(case.refusal(template, &["--header=a=is_admin"]).await.trim_end().ends_with("it has email, name"));
    case.rig.cli(&["blank", "--kind", "rows", "--output=blank.xlsx"]).await.exits(0);
    let mut blank = calamine::open_workbook_auto(case.rig.folder().join("blank.xlsx")).unwrap();
    let sheet = calamine::Reader::worksheet_range_at(&mut blank, 0).unwrap().unwrap();
    assert_eq!(sheet.headers().unwrap(), ["email *", "name"]);
    assert!(case.refusal("only = ['email', 'name']", &[]).await.contains("`only` lacks plan"));
}

#[tokio::test]
async fn a_lookup_whose_key_does_not_fit_fails_in_the_precheck() {
    let case = Case::new(
        "CREATE TABLE site (code text PRIMARY KEY, name text); INSERT INTO site VALUES ('ab', 'Short'), ('abcdef', 'Long');
         CREATE TABLE t (site varchar(3))",
    )
    .await;
    let load = case.check("columns.site.lookup = 'site.name'", "site\nShort\nLong\n").await;
    let message = r#"site "Long": its key in site.name does not fit the column, a character varying(3)"#;
    assert_eq!(load.messages(), [(3, message)]);
}

#[tokio::test]
async fn a_template_takes_every_reading_option_and_a_task_overrides_it() {
    let case = Case::new("CREATE TABLE t (no text, qty int)").await;
    let template = "separator = ':'\nheader_row = 2\nheaders = { Nr = 'no' }\nignore = ['row id']";
    let load = case.import(template, "no:qty\nRow ID:Nr:qty\n1:A:2\n").await;
    assert_eq!((load.counts(), load.task["warnings"].as_array().unwrap().len()), ([1, 0, 0], 0));
    let headless = "separator = ':'\ncolumn_names = ['qty', 'no']";
    assert_eq!(case.import_with(headless, "3\tB\n", &["--separator=tab"]).await.counts(), [1, 0, 0]);
    assert_eq!(case.rows("SELECT * FROM t ORDER BY 1").await, ["A,2", "B,3"]);
}
