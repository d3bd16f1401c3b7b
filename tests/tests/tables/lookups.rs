//! Lookups by several columns, in any case, and those that create rows.

use crate::case::Case;

const SHOP: &str =
    "CREATE TABLE kinds (id serial PRIMARY KEY, tenant int NOT NULL, name text NOT NULL CHECK (name <> 'bad'));
    INSERT INTO kinds (tenant, name) VALUES (1, 'Tools'), (2, 'Toys');
    CREATE TABLE cities (id int PRIMARY KEY, city text, state text);
    INSERT INTO cities VALUES (1, 'Portland', 'OR'), (2, 'Portland', 'ME'), (3, E'Tab\\tTown', 'ME');
    CREATE TABLE t (tenant int, n int, kind_id int REFERENCES kinds, city_id int REFERENCES cities, state text,
                    qty int CHECK (qty > 0), PRIMARY KEY (tenant, n))";
const CREATING: &str = "scope = ['tenant']\ncolumns.kind_id = { headers = ['Kind'], lookup = 'kinds.name', ignore_case = true, create = true }";
const BY_CITY: &str = "columns.city_id = { lookup = 'cities', by = { city = 'City', state = 'State' } }";
const SCOPE: [&str; 2] = ["--scope", "tenant=1"];
const KINDS: &str = "SELECT tenant, name FROM kinds ORDER BY 1, 2";

#[tokio::test]
async fn a_row_is_looked_up_by_two_headers_of_which_one_fills_a_column_too() {
    let case = Case::new(SHOP).await;
    let file = "tenant,n,City,State\n1,1,Portland,ME\n1,2,Portland,TX\n1,3,Portland,\n1,4,,\n1,5,Tab\tTown,ME\n";
    let load = case.import(BY_CITY, file).await;
    let messages = [
        (3, "City, State \"Portland, TX\": not found in cities"),
        (4, "City, State \"Portland\": a value is required"),
    ];
    assert_eq!((load.messages(), load.warnings()), (messages.to_vec(), String::new()));
    assert_eq!(case.rows("SELECT n, city_id, state FROM t ORDER BY 1").await, ["1,2,ME", "4,,", "5,3,ME"]);
}

#[tokio::test]
async fn a_missing_name_is_created_once_within_the_scope_and_only_for_a_row_that_is_written() {
    let case = Case::new(SHOP).await;
    let many: String = (10..2000).map(|n| format!("{n},{},1\n", ["Toys", "toys", "Games"][n % 3])).collect();
    let file = format!("n,Kind,qty\n1,TOOLS,1\n2,Toys,1\n3,Unused,0\n4,bad,1\n{many}");
    let held = case.import_with(CREATING, &file, &[&SCOPE[..], &["--confirm", "--undoable"]].concat()).await;
    assert_eq!((&held.task["preview"]["create"], case.rig.count("kinds").await), (&3.into(), 2));
    let load = case.then("confirm", &held).await;
    assert_eq!(load.codes(), ["4 check", "5 write:check"]);
    assert_eq!(case.rows(KINDS).await, ["1,Games", "1,Tools", "1,Toys", "2,Toys"]);
    assert_eq!(case.rig.count("t JOIN kinds k ON (k.id, k.tenant) = (kind_id, 1)").await, 1992);

    let undo = case.undo(&load).await;
    assert!(undo.warnings().contains("created in public.kinds are left"), "{undo:?}");
    assert_eq!((case.rig.count("t").await, case.rig.count("kinds").await), (0, 4));
}

#[tokio::test]
async fn a_name_that_is_yet_to_be_created_serves_in_a_key_and_in_an_update() {
    let case =
        Case::new(&format!("{SHOP}; CREATE UNIQUE INDEX ON t (tenant, kind_id); INSERT INTO t VALUES (1, 1)")).await;
    let skip =
        case.import_with(&format!("mode = 'skip-existing'\n{CREATING}"), "n,Kind\n1,Passed over\n", &SCOPE).await;
    assert_eq!(skip.counts(), [0, 0, 1]);
    let load = case.import_with(&format!("mode = 'upsert'\n{CREATING}"), "n,Kind\n1,Nails\n2,NAILS\n", &SCOPE).await;
    assert_eq!((load.counts(), load.codes()), ([0, 1, 0], vec!["3 key_repeated".to_owned()]));
    assert_eq!(case.rows(KINDS).await, ["1,Nails", "1,Tools", "2,Toys"]);
}

#[tokio::test]
async fn a_templates_export_has_its_headers_names_and_words_and_imports_back_unchanged() {
    let case = Case::new(&format!(
        "{SHOP}; INSERT INTO t VALUES (1, 1, 1, 2, 'ME', 5), (1, 2, NULL, NULL, NULL, 1), (2, 3, 2, 1, 'OR', 1)"
    ))
    .await;
    let template = format!("mode = 'upsert'\n{CREATING}\n{BY_CITY}\ncolumns.qty.map = {{ one = 1 }}");
    case.rig.config(&format!("[kinds.rows]\ntable = 't'\n{template}"));
    case.rig.cli(&["export", "--kind", "rows", "--output", "out.csv", "--scope", "tenant=1"]).await.exits(0);
    let file = std::fs::read_to_string(case.rig.folder().join("out.csv")).unwrap();
    let without_versions = file.lines().map(|line| line.rsplit_once(',').unwrap().0);
    assert_eq!(Vec::from_iter(without_versions), ["n,Kind,City,state,qty", "1,Tools,Portland,ME,5", "2,,,,one"]);
    for ignored in ["", "ignore = ['Waybill version']"] {
        assert_eq!(case.import_with(&format!("{template}\n{ignored}"), &file, &SCOPE).await.counts(), [0, 0, 2]);
    }
}

#[tokio::test]
async fn a_header_that_is_too_long_for_a_columns_name_is_exported_whole() {
    let case =
        Case::new("CREATE TABLE t (n int PRIMARY KEY, a text, b text); INSERT INTO t VALUES (1, 'x\"', NULL)").await;
    let long = "问".repeat(22);
    case.rig.config(&format!(
        "kinds.rows = {{ table = 't', mode = 'upsert', columns.a.headers = ['{long}a'], columns.b.headers = ['{long}b'] }}"
    ));
    for name in ["out.csv", "out.jsonl"] {
        case.rig.cli(&["export", "--kind", "rows", "--output", name]).await.exits(0);
        assert!(std::fs::read_to_string(case.rig.folder().join(name)).unwrap().contains(&format!("{long}b")));
        let task = case.rig.cli(&["submit", "rows", name, "--json"]).await.exits(0).task();
        assert_eq!((task.unchanged, task.warnings), (1, Vec::new()));
    }
}
