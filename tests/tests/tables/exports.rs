//! Exports, through the command line.

use calamine::{Data, Reader, Xlsx, open_workbook};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use url::Url;
use waybill::export::{FileFormat, QueryExport};
use waybill::{Kind, Param, ParamType, Settings, Status, Waybill};
use waybill_tests::{Gate, Rig, Worker, scripted, until};

/// Each type, with values as PostgreSQL reads them. A NULL of each is added.
const TYPES: &[(&str, &[&str])] = &[
    ("text", &["=1+1", "", " a ", "007", "a,\"b\"\r\nc", "NULL", "\\.", "\\N", "'=x", "_x000D_", "\u{1}汉😀", "#N/A"]),
    ("varchar(3)", &["汉字字", "1e3"]),
    ("char(4)", &["ab", "abcd", ""]),
    ("smallint", &["-32768", "0"]),
    ("integer", &["2147483647", "20240131"]),
    ("bigint", &["-9223372036854775808", "999999999999999", "1000000000000000", "9007199254740993"]),
    ("numeric", &["1.234", "123456789012345678901234567890.0123456789", "NaN", "-Infinity", "1e-40", "1e40"]),
    ("numeric(12, 3)", &["1.250", "-0.001", "999999999.999"]),
    ("real", &["0.1", "3.4028235e38", "1e-45", "16777216", "NaN"]),
    ("double precision", &["0.30000000000000004", "1.7976931348623157e308", "5e-324", "-1e-5", "1e15", "Infinity"]),
    ("money", &["-1234.56"]),
    ("boolean", &["true", "false"]),
    ("date", &["2024-03-04", "1900-02-28", "1900-03-01", "0001-01-01", "0044-03-15 BC", "10000-01-01", "-infinity"]),
    ("time", &["00:00", "23:59:59.999", "23:59:59.999999", "24:00"]),
    ("timetz", &["09:30+05:30"]),
    (
        "timestamp",
        &["2024-01-31", "9999-12-31 23:59:59.999", "2024-01-31 01:02:03.000004", "1899-12-30 12:00", "infinity"],
    ),
    // In the database's zone the first two have one local time, and the third an offset with seconds.
    (
        "timestamptz",
        &["2024-10-27 00:30Z", "2024-10-27 01:30Z", "1800-01-01Z", "2024-07-01 12:00:00.123456Z", "-infinity"],
    ),
    ("interval", &["-1 year 2 days 03:04:05.6", "36:00", "0"]),
    ("uuid", &["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"]),
    ("json", &["{\"a\":  [1,\n 2]}", "\"text\"", "null"]),
    ("jsonb", &["{\"n\": 12345678901234567890.10}", "true", "1.50"]),
    ("bytea", &["\\x00ff", ""]),
    ("inet", &["192.0.2.1/24"]),
    ("bit(3)", &["010"]),
    ("int4range", &["[1,5)", "empty"]),
    ("integer[]", &["{{1,2},{3,NULL}}", "{}", "[0:1]={1,2}"]),
    ("text[]", &["{\"a,b\",\"\",\"NULL\"}"]),
    ("mood", &["sad", "Sad"]),
    ("positive", &["1.50"]),
    ("pair", &["(1,\"a b\")"]),
];

/// A rig whose database has a zone with summer time, and the table `typed` with all of [`TYPES`].
async fn typed() -> Rig {
    let rig = Rig::working().await;
    let columns: Vec<_> = TYPES.iter().map(|(name, _)| format!("\"a {name}{}\" {name}", name.len())).collect();
    rig.sql(&format!(
        "ALTER DATABASE {} SET TimeZone = 'Europe/Berlin';
         CREATE TYPE mood AS ENUM ('sad', 'Sad'); CREATE TYPE pair AS (n int, s text);
         CREATE DOMAIN positive AS numeric(5, 2) CHECK (VALUE > 0);
         CREATE TABLE typed (id int PRIMARY KEY, {}); CREATE TABLE copied (LIKE typed INCLUDING ALL)",
        rig.row("SELECT current_database()").await,
        columns.join(", ")
    ))
    .await;
    for id in 0..=TYPES.iter().map(|(_, values)| values.len()).max().unwrap() {
        let literal = |values: &[&str]| values.get(id).map_or("NULL".into(), |value| format!("$v${value}$v$"));
        let values: Vec<String> = TYPES.iter().map(|(_, values)| literal(values)).collect();
        rig.sql(&format!("INSERT INTO typed VALUES ({id}, {})", values.join(", "))).await;
    }
    rig
}

/// The view `slow` of the table `numbers`. It waits at the gate once many of its rows are in the file.
async fn gated(rig: &Rig) -> Gate {
    rig.sql(
        "CREATE TABLE numbers AS SELECT n, repeat('x', 100) AS filler FROM generate_series(1, 10000) n;
         CREATE FUNCTION passed(n int) RETURNS int LANGUAGE plpgsql
         AS $$ BEGIN IF n = 8000 THEN PERFORM pg_advisory_xact_lock_shared(7); END IF; RETURN n; END $$;
         CREATE VIEW slow AS SELECT passed(n) AS n, filler FROM numbers",
    )
    .await;
    rig.gate().await
}

fn text(rig: &Rig, name: &str) -> String {
    std::fs::read_to_string(rig.folder().join(name)).unwrap()
}

fn all_numbers() -> String {
    (1..=10000).fold("n,filler\n".to_owned(), |file, n| file + &format!("{n},{}\n", "x".repeat(100)))
}

async fn assert_no_file(rig: &Rig, id: i64) {
    rig.cli(&["download", &id.to_string(), "--output", "out.csv"]).await.exits(1);
    assert!(!rig.folder().join("out.csv").exists());
    until("the store to be empty", async || rig.stored("").is_empty()).await;
}

#[tokio::test]
async fn an_xlsx_or_raw_csv_export_of_every_type_imports_back_to_an_equal_table() {
    let rig = typed().await;
    for file in ["typed.xlsx", "typed.csv"] {
        rig.cli(&["export", "--table", "typed", "--output", file, "--raw"]).await.exits(0);
        rig.cli(&["import", file, "--table", "copied", "--no-trim", "--accept=null_marker"]).await.exits(0);
        let rows = async |table| rig.rows(&format!("SELECT t::text FROM {table} t ORDER BY id")).await;
        assert_eq!(rows("copied").await, rows("typed").await, "{file}");
        rig.sql("TRUNCATE copied").await;
    }
}

#[tokio::test]
async fn json_lines_hold_each_row_as_postgresql_spells_it() {
    let rig = typed().await;
    let task = rig.cli(&["export", "--table", "typed", "--output", "typed.jsonl", "--json"]).await.exits(0).json();
    let lines = text(&rig, "typed.jsonl");
    assert_eq!(task["result"], json!({ "rows": lines.lines().count(), "format": "jsonl" }));
    let expected = rig.rows("SET LOCAL TimeZone = 'Europe/Berlin'; SELECT to_json(t) FROM typed t").await;
    let parsed = |line: &str| serde_json::from_str::<Value>(line).unwrap();
    assert_eq!(
        lines.lines().map(parsed).collect::<Vec<_>>(),
        expected.iter().map(|row| parsed(row)).collect::<Vec<_>>()
    );
    assert!(lines.contains(":9007199254740993,") && lines.contains(":123456789012345678901234567890.0123456789,"));
}

#[tokio::test]
async fn a_workbook_has_real_dates_and_numbers_but_long_ids_and_formulas_as_text() {
    let rig = Rig::working().await;
    rig.config(
        r#"[kinds.one]
        time_zone = "+08:00"
        query = """SELECT date '2024-01-31' AS day, timestamptz '2024-01-31 04:00Z' AS noon, 12.5 AS price, true AS paid,
                          110101199003077777 AS id, '=1+1' AS note""""#,
    );
    rig.cli(&["submit", "one", "--output", "one.xlsx"]).await.exits(0);
    let mut workbook: Xlsx<_> = open_workbook(rig.folder().join("one.xlsx")).unwrap();
    assert!(workbook.worksheet_formula("one").unwrap().used_cells().next().is_none());
    let sheet = workbook.worksheet_range("one").unwrap();
    let [Data::DateTime(day), Data::DateTime(noon), rest @ ..] = &sheet[1] else { panic!("{:?}", &sheet[1]) };
    assert_eq!((day.as_f64(), noon.as_f64()), (45322.0, 45322.5));
    assert_eq!(rest, [Data::Float(12.5), Data::Bool(true), "110101199003077777".into(), "=1+1".into()]);
}

#[tokio::test]
async fn csv_defuses_formulas_unless_it_is_raw() {
    let rig = Rig::working().await;
    rig.sql(
        r#"CREATE TABLE "Notes" ("=a" text, n float8);
           INSERT INTO "Notes" VALUES ('=A1,"x"', -1e-5), ('@b', -2), (' +c', NULL), (E'\td', 0), ('-3', 1), ('a=b', 2)"#,
    )
    .await;
    let defused = "'=a,n\n\"'=A1,\"\"x\"\"\",-1e-05\n'@b,-2\n' +c,\n'\td,0\n-3,1\na=b,2\n";
    let export = ["export", "--table", "Notes", "--output", "-", "--format", "csv", "--raw"];
    assert_eq!(rig.cli(&export[..7]).await.exits(0).stdout, defused);
    assert_eq!(rig.cli(&export).await.exits(0).stdout, defused.replace('\'', ""));
}

#[tokio::test]
async fn no_row_repeats_or_goes_missing_while_others_write() {
    let rig = Rig::working().await;
    let gate = gated(&rig).await;
    let export = rig.spawn(&["export", "--table", "slow", "--output", "out.csv"]);
    gate.reached().await;
    rig.sql(
        "UPDATE numbers SET filler = 'changed' WHERE n % 2 = 0; DELETE FROM numbers WHERE n > 9000;
         INSERT INTO numbers VALUES (0, 'new')",
    )
    .await;
    gate.open().await;
    export.output().await.exits(0);
    assert!(text(&rig, "out.csv") == all_numbers());
}

#[tokio::test]
async fn an_export_whose_worker_is_killed_ends_with_a_whole_file() {
    let rig = Rig::new().await;
    let service = rig.service(Waybill::new()).await;
    let (gate, doomed) = (gated(&rig).await, rig.spawn(&["worker"]));
    let export = rig.spawn(&["export", "--table", "slow", "--output", "out.csv", "--json"]);
    gate.reached().await;
    doomed.signal(Signal::SIGKILL);
    doomed.output().await;
    gate.open().await;
    let _successor = Worker::start(&service);
    assert_eq!(export.output().await.exits(0).json()["result"]["rows"], 10000);
    assert!(text(&rig, "out.csv") == all_numbers());
}

#[tokio::test]
async fn an_export_whose_connection_is_cut_ends_with_a_whole_file() {
    let rig = Rig::working().await;
    let gate = gated(&rig).await;
    let export = rig.spawn(&["export", "--table", "slow", "--output", "out.csv"]);
    gate.reached().await;
    let copying = "pg_stat_progress_copy WHERE datname = current_database()";
    assert_eq!(rig.row(&format!("SELECT pg_terminate_backend(pid, 10000) FROM {copying}")).await, "t");
    gate.open().await;
    export.output().await.exits(0);
    assert!(text(&rig, "out.csv") == all_numbers());
}

#[tokio::test]
async fn a_cancelled_export_ends_its_query_and_leaves_no_file() {
    let rig = Rig::working().await;
    let gate = gated(&rig).await;
    let id = rig.cli(&["export", "--table", "slow", "--detach", "--json"]).await.exits(0).task().id;
    gate.reached().await;
    rig.cli(&["cancel", &id.to_string()]).await.exits(0);
    rig.cli(&["wait", &id.to_string()]).await.exits(5);
    until("the query to end", async || gate.waiting().await == 0).await;
    assert_no_file(&rig, id).await;
}

#[tokio::test]
async fn a_failed_export_says_why_and_leaves_no_file() {
    let rig = Rig::working().await;
    rig.sql(
        "CREATE SEQUENCE counter; CREATE VIEW writing AS SELECT nextval('counter');
         CREATE VIEW dividing AS SELECT 1 / (9000 - n) AS share FROM generate_series(1, 9000) n;
         CREATE VIEW long AS SELECT repeat('😀', n) AS essay FROM generate_series(16383, 16384) n",
    )
    .await;
    let too_long = "row 3, column \"essay\": the value has 32768 characters";
    for (table, cause) in [("writing", "read-only"), ("dividing", "division by zero"), ("long", too_long)] {
        let task = rig.cli(&["export", "--table", table, "--output", "out.xlsx", "--json"]).await.exits(4).task();
        assert!(task.error_message.as_ref().unwrap().contains(cause), "{task:?}");
        assert!(!rig.folder().join("out.xlsx").exists());
        assert_no_file(&rig, task.id).await;
    }
}

const ORDERS: &str = "CREATE TABLE orders (id int, tenant_id int, note text, day date);
    INSERT INTO orders VALUES (2, 7, 'it''s', '2024-02-01'), (1, 7, '1', '2024-01-01'), (3, 8, 'secret', '2024-03-01')";

#[tokio::test]
async fn a_scope_confines_a_table_and_a_query() {
    let rig = Rig::working().await;
    rig.sql(ORDERS).await;
    rig.config(
        r#"[kinds]
        listed = { export = "orders", columns = ["id"], order_by = ["id"], scope = ["tenant_id"], format = "csv" }
        filtered = { query = "SELECT id, tenant_id FROM orders ORDER BY id", columns = ["id"], scope = ["tenant_id"], format = "csv" }
        bound = { query = "SELECT id FROM orders WHERE tenant_id = :tenant_id ORDER BY id", scope = ["tenant_id"], format = "csv" }
        failing = { query = "SELECT * FROM orders WHERE id <> 2 AND note::int > 0 OFFSET 0", scope = ["tenant_id"] }"#,
    );
    for kind in ["listed", "filtered", "bound"] {
        let own = rig.cli(&["submit", kind, "--scope", "tenant_id=7", "--output", "-"]).await.exits(0);
        assert_eq!(own.stdout, "id\n1\n2\n", "{kind}");
        rig.cli(&["submit", kind]).await.exits(1).says("tenant_id");
    }
    rig.cli(&["submit", "bound", "--scope", "tenant_id=7", "--param", "tenant_id=8"]).await.exits(1);
    rig.cli(&["submit", "listed", "--scope", "tenant_id=7 OR true"]).await.exits(1).says("`tenant_id` cannot be");
    let failed = rig.cli(&["submit", "failing", "--scope", "tenant_id=7", "--json"]).await.exits(4);
    assert!(failed.stdout.contains("22P02") && !format!("{failed:?}").contains("secret"), "{failed:?}");
}

#[tokio::test]
async fn a_parameter_stays_a_value() {
    let rig = Rig::working().await;
    rig.sql(ORDERS).await;
    rig.config(
        r#"[kinds.found]
        query = "SELECT id, :note AS asked FROM orders WHERE note = :note OR (:since IS NOT NULL AND day >= :since);"
        params = { note = "text", since = { type = "text", required = false } }
        format = "csv""#,
    );
    let submit = async |param: &str| rig.cli(&["submit", "found", "--param", param, "--output", "-"]).await;
    assert_eq!(submit("note=it's").await.exits(0).stdout, "id,asked\n2,it's\n");
    assert_eq!(submit("note=' OR true; DROP TABLE orders --").await.exits(0).stdout, "id,asked\n");
    let since =
        async |day| rig.cli(&["submit", "found", "--param", "note=:since", "--param", day, "--output", "-"]).await;
    assert_eq!(since("since=2024-03-01").await.exits(0).stdout, "id,asked\n3,:since\n");
    since("since=soon").await.exits(1).says("`since` cannot be \"soon\"");
    submit("since=2024-03-01").await.exits(1).says("note");
    assert_eq!(rig.count("waybill.sys_task").await, 3);
}

#[tokio::test]
async fn a_query_that_cannot_run_is_refused_before_any_task() {
    let rig = Rig::working().await;
    rig.sql(ORDERS).await;
    for (keys, cause) in [
        (r#"query = "SELECT nothing FROM orders""#, "\"nothing\" does not exist"),
        (r#"query = "SELECT 1; DROP TABLE orders""#, "one statement"),
        (r#"query = "WITH gone AS (DELETE FROM orders RETURNING *) TABLE gone""#, "data-modifying"),
        (r#"query = "SELECT id, day AS id FROM orders""#, "two columns"),
        ("query = \"SELECT concat(:a)\"\nparams.a = { default = \"x\" }", ":a::text"),
        ("query = \"SELECT 1\"\nexport = \"orders\"", "either"),
        ("export = \"orders\"\ncolumns = [\"total\"]", "it has id, tenant_id, note, day"),
        ("export = \"orders\"\ntime_zone = \"Mars/Olympus\"", "time zone"),
    ] {
        rig.config(&format!("[kinds.wrong]\n{keys}"));
        rig.cli(&["submit", "wrong"]).await.exits(1).says(cause);
    }
    assert_eq!((rig.count("waybill.sys_task").await, rig.count("orders").await), (0, 3));
}

#[tokio::test]
async fn the_ledger_is_never_exported() {
    let rig = Rig::working().await;
    rig.sql(
        "CREATE VIEW tasks AS TABLE waybill.sys_task;
         CREATE FUNCTION owners() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN min(created_by) FROM tasks; END';
         CREATE VIEW called AS SELECT owners()",
    )
    .await;
    for (table, code) in [("waybill.sys_user", 1), ("tasks", 1), ("called", 4)] {
        let refused = rig.cli(&["export", "--table", table, "--output", "out.csv"]).await.exits(code);
        assert!(format!("{refused:?}").contains("ledger"), "{refused:?}");
        assert!(!rig.folder().join("out.csv").exists());
    }
}

#[tokio::test]
async fn an_export_written_in_rust_sees_only_what_row_security_allows() {
    let rig = Rig::new().await;
    let (database, role) = (rig.row("SELECT current_database()").await, "exporting_clerk");
    rig.sql(&format!(
        "{ORDERS}; CREATE ROLE {role} LOGIN PASSWORD 'clerk'; GRANT CREATE ON DATABASE {database} TO {role};
         GRANT SELECT ON orders TO {role};
         ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON orders USING (tenant_id = 7)"
    ))
    .await;
    let mut url = Url::parse(&rig.database_url).unwrap();
    url.query_pairs_mut().append_pair("user", role).append_pair("password", "clerk");
    let store = Url::from_directory_path(rig.store()).unwrap();
    let settings = Settings::new(url.as_str(), &rig.temporal_address).store(store).migrate();

    let kind = Kind::new("recent").param(Param::new("since", ParamType::Date));
    let export = QueryExport::new(kind, "SELECT id, day FROM orders WHERE day >= :since").format(FileFormat::Csv);
    let service = Waybill::new().handler(export).connect(settings).await.unwrap();
    let _worker = Worker::start(&service);
    let submission = waybill::Submission::new("recent").param("since", "2024-01-15");
    let id = service.create(submission, &rig.owner).await.unwrap().task.id;
    assert_eq!(rig.ended(&service, id).await.status, Status::Succeeded);
    assert_eq!(
        rig.cli(&["download", &id.to_string(), "--output", "-"]).await.exits(0).stdout,
        "id,day\n2,2024-02-01\n"
    );
}

#[tokio::test]
async fn an_export_outlasts_the_roles_timeouts_but_waits_no_longer_for_a_lock() {
    let rig = Rig::new().await;
    rig.sql(
        "CREATE VIEW slow AS SELECT name, setting FROM pg_settings, pg_sleep(4)
         WHERE name IN ('lock_timeout', 'statement_timeout', 'idle_in_transaction_session_timeout') ORDER BY name",
    )
    .await;
    rig.sql(&format!(
        "DO $$ DECLARE timeout text; BEGIN
             FOR timeout IN SELECT name FROM pg_settings
                 WHERE name IN ('statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout')
             LOOP EXECUTE format('ALTER DATABASE {} SET %I = 3000', timeout); END LOOP;
         END $$",
        rig.row("SELECT current_database()").await
    ))
    .await;
    rig.start(scripted()).await;
    rig.cli(&["export", "--table", "slow", "--output", "out.csv"]).await.exits(0);
    let expected = "name,setting\nidle_in_transaction_session_timeout,0\nlock_timeout,3000\nstatement_timeout,0\n";
    assert_eq!(text(&rig, "out.csv"), expected);
}
