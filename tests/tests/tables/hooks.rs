//! What a hook's answers do to the rows of a table import.

use serde_json::{Value, json};
use waybill_tests::Application;

use crate::case::Case;

const USERS: &str = "CREATE TABLE t (
    email text PRIMARY KEY, name varchar(8), password text NOT NULL, is_staff boolean NOT NULL DEFAULT false,
    age int CHECK (age > 0), tenant int)";

/// Lowers the address, refuses one with no @, skips robots, and gives a password and to admins the flag.
fn check_user(values: &Value) -> Value {
    let email = values["email"].as_str().unwrap().to_lowercase();
    match &*email {
        _ if !email.contains('@') => json!({ "problems": [{ "field": "email", "message": "has no @" }] }),
        _ if email.starts_with("robot") => json!({ "skip": true }),
        _ if email.starts_with("admin") => {
            json!({ "values": { "email": email, "password": "hash", "is_staff": true } })
        }
        _ => json!({ "values": { "email": email, "password": "hash" } }),
    }
}

async fn hooked(ddl: &str, template: &str, application: &Application) -> (Case, String) {
    let template = format!("{template}\nhook = {}", application.endpoint(""));
    (Case::configured(ddl, &template).await, template)
}

#[tokio::test]
async fn a_hook_changes_fails_and_skips_rows_before_the_constraints_see_them() {
    let application = Application::saying(check_user).await;
    let (case, template) = hooked(USERS, "only = ['email', 'age']", &application).await;
    let file = "Email,Age\nA@x,1\nadmin@x,2\nnobody,3\nrobot@x,-4\na@X,5\nb@x,old\nc@x,-7\n";
    let expected = ["4 rejected", "6 key_repeated", "7 not_an_integer", "8 check"];
    assert_eq!(case.check(&template, file).await.codes(), expected);
    assert!(application.take_calls().iter().all(|call| call["task"] == 0));

    let held = case.import_with(&template, file, &["--confirm"]).await;
    assert_eq!([&held.task["preview"]["insert"], &held.task["preview"]["filter"]], [2, 1]);
    let calls = application.take_calls();
    assert_eq!(json!([calls[0]["task"], calls[0]["kind"], calls[0]["owner"]]), json!([1, "rows", "tester"]));
    assert_eq!(calls[0]["rows"][0], json!({ "item_no": 2, "key": "A@x", "values": { "email": "A@x", "age": 1 } }));
    assert_eq!((calls.len(), calls[0]["rows"].as_array().unwrap().len()), (1, 6));
    let load = case.then("confirm", &held).await;
    assert_eq!(
        (load.codes(), load.messages()[0]),
        (expected.map(String::from).into(), (4, "Email \"nobody\": has no @"))
    );
    assert_eq!(case.rows("SELECT email, password, is_staff FROM t ORDER BY 1").await, ["a@x,hash,f", "admin@x,hash,t"]);
    assert_eq!((&load.task["filtered"], application.take_calls().len()), (&json!(1), 0));

    case.rig.cli(&["download", "1", "--output", "failed.csv"]).await.exits(0);
    assert!(std::fs::read_to_string(case.rig.folder().join("failed.csv")).unwrap().contains("has no @"));
}

#[tokio::test]
async fn a_column_that_the_hook_sets_in_some_rows_keeps_its_stored_value_in_the_others() {
    let application = Application::saying(|values| match values["email"].as_str().unwrap() {
        "set@x" | "new@x" => json!({ "values": { "name": "set", "is_staff": true, "password": "new" } }),
        "emptied@x" => json!({ "values": { "name": null } }),
        "plain@x" => json!({ "values": { "password": "new" } }),
        _ => json!({}),
    })
    .await;
    let (case, template) = hooked(USERS, "mode = 'upsert'", &application).await;
    case.sql("INSERT INTO t SELECT unnest('{set@x,emptied@x,kept@x,same@x}'::text[]), 'old', 'old', true, 1").await;
    let file = "email,age\nset@x,1\nemptied@x,1\nkept@x,2\nsame@x,1\nnew@x,1\nplain@x,1\nlacking@x,1\n";
    let load = case.import(&template, file).await;
    assert_eq!((load.counts(), load.codes()), ([2, 3, 1], vec!["8 required".to_owned()]));
    let query = "SELECT email, name, password, is_staff FROM t ORDER BY 1";
    let expected = [
        "emptied@x,,old,t",
        "kept@x,old,old,t",
        "new@x,set,new,t",
        "plain@x,,new,f",
        "same@x,old,old,t",
        "set@x,set,new,t",
    ];
    assert_eq!(case.rows(query).await, expected);
    case.undo(&load).await;
    assert_eq!(case.rows("SELECT DISTINCT name, password, age, count(*) OVER () FROM t").await, ["old,old,1,4"]);
}

#[tokio::test]
async fn its_values_are_checked_as_cells_are_and_its_messages_show_no_secret() {
    let application = Application::saying(|values| match values["age"].as_i64().unwrap() {
        1 => json!({ "values": { "name": "far too long" } }),
        2 => json!({ "values": { "age": "two", "is_staff": [] } }),
        3 => json!({ "values": { "name": "Z" } }),
        4 => json!({ "values": { "password": null } }),
        5 => json!({ "problems": [{ "field": "password", "message": format!("{} is weak", values["password"]) }] }),
        6 => json!({ "problems": [{ "message": "no\0" }, { "field": "other", "message": "never" }], "skip": true }),
        _ => json!({ "values": { "name": "a\tb\\N", "age": 7.0 } }),
    })
    .await;
    let rules = "columns.password.sensitive = true\ncolumns.name.pattern = '[^Z]+'";
    let (case, template) = hooked(USERS, rules, &application).await;
    let file = (1..=7).fold("email,password,age\n".to_owned(), |file, n| format!("{file}{n}@x,swordfish,{n}\n"));
    let load = case.import(&template, &file).await;
    let codes = ["2 too_long", "3 not_an_integer,not_a_boolean", "4 pattern", "5 required", "6 rejected"];
    assert_eq!(load.codes()[..5], codes);
    assert_eq!(load.messages()[4..], [(6, "password ***: \"***\" is weak"), (7, "no\u{fffd}; other: never")]);
    assert_eq!(case.rig.row("SELECT name, age FROM t").await, "a\tb\\N|7");
}

#[tokio::test]
async fn what_it_may_not_set_fails_the_task_and_so_does_a_column_that_nobody_gives() {
    let application = Application::saying(|values| match values["name"].as_str().unwrap() {
        "nothing" => json!({}),
        name => json!({ "values": { name: 8, "password": "x" } }),
    })
    .await;
    let template = "scope = ['tenant']\ncolumns.age.sql = 'length(name)'";
    let (case, template) = hooked(USERS, template, &application).await;
    for (name, error) in [
        ("tenant", "the hook set \"tenant\" in row 2, which the scope"),
        ("age", "the hook set \"age\" in row 2, which the scope, the database or the template's SQL fills"),
        ("colour", "the hook set \"colour\" in row 2, which is no column"),
        ("nothing", "the required column password is missing"),
    ] {
        let load = case.import_with(&template, &format!("email,name\na@x,{name}\n"), &["--scope", "tenant=7"]).await;
        assert!(load.error().contains(error), "{}", load.error());
        assert_eq!(application.take_calls()[0]["scope"], json!({ "tenant": "7" }));
    }
    assert_eq!(case.rig.count("t").await, 0);
}

#[tokio::test]
async fn it_can_make_the_key_of_an_input_and_names_for_a_lookup() {
    let ddl = "CREATE TABLE teams (id serial PRIMARY KEY, name text UNIQUE); INSERT INTO teams VALUES (4, 'red');
               CREATE TABLE t (slug text PRIMARY KEY, team int REFERENCES teams, qty int); INSERT INTO t VALUES ('a-b', 4, 0)";
    let application = Application::saying(|values| {
        let (title, team) = values["Title"].as_str().unwrap().split_once('/').unwrap();
        json!({ "values": { "slug": title.to_lowercase().replace(' ', "-"), "team": team } })
    })
    .await;
    let template = "mode = 'upsert'\ninputs = ['Title']\ncolumns.team.lookup = 'teams.name'";
    let (case, template) = hooked(ddl, template, &application).await;
    let load = case.import(&template, "Title,qty\nA B/red,1\nC/red,2\nD/blue,3\nc/red,4\n").await;
    assert_eq!((load.counts(), load.codes()), ([1, 1, 0], vec!["4 lookup_not_found".into(), "5 key_repeated".into()]));
    assert_eq!(case.rows("SELECT * FROM t ORDER BY 1").await, ["a-b,4,1", "c,4,2"]);
    assert_eq!(load.receipts[1].key, "c");
}

#[tokio::test]
async fn values_that_only_come_back_stay_exact() {
    let ddl = "CREATE TABLE t (n int8, amount numeric, doc jsonb, at timestamptz, local timestamp, tags text[])";
    // As JavaScript would give them back.
    let application = Application::saying(|values| {
        let mut values = values.clone();
        values["doc"]["id"] = values["doc"]["id"].as_f64().into();
        json!({ "values": values })
    })
    .await;
    let (case, template) = hooked(ddl, "time_zone = 'Europe/Berlin'", &application).await;
    let file = "n,amount,doc,at,local,tags\n9007199254740993,1.10,\"{\"\"id\"\":\n9007199254740993}\",2024-07-01 12:00,2024-07-01 12:00,\"a,b\"\n";
    assert_eq!(case.import(&template, file).await.counts(), [1, 0, 0]);
    let sent = json!({
        "n": "9007199254740993", "amount": "1.10", "doc": { "id": 9007199254740993_i64 }, "at": "2024-07-01T10:00:00Z",
        "local": "2024-07-01T12:00:00", "tags": "{\"a\",\"b\"}",
    });
    assert_eq!(application.take_rows()[0]["values"], sent);
    assert_eq!(case.rig.row("SELECT n, amount, doc ->> 'id' FROM t").await, "9007199254740993|1.10|9007199254740993");
}

#[tokio::test]
async fn a_change_in_a_document_is_stored_exactly_and_rounds_nothing_beside_it() {
    let application = Application::saying(|values| {
        let (mut doc, id) = (values["doc"].clone(), values["doc"]["id"].as_u64());
        match id {
            Some(id) => doc["id"] = (id + 1).into(),
            None => doc["seen"] = true.into(),
        }
        json!({ "values": { "doc": doc } })
    })
    .await;
    let (case, template) = hooked("CREATE TABLE t (n int, doc jsonb)", "", &application).await;
    let file = r#"n,doc
1,"{""id"":12345678901234567891}"
2,"{""rate"":0.50000000000000000001}"
"#;
    assert_eq!(case.import(&template, file).await.counts(), [2, 0, 0]);
    assert_eq!(
        case.rig.row("SELECT string_agg(doc::text, ' ' ORDER BY n) FROM t").await,
        r#"{"id": 12345678901234567892} {"rate": 0.50000000000000000001, "seen": true}"#
    );
}

#[tokio::test]
async fn a_retry_asks_only_about_its_own_rows_which_cannot_take_a_written_key() {
    let application = Application::saying(check_user).await;
    let (case, template) = hooked(
        &format!("{USERS}; ALTER TABLE t ADD CONSTRAINT young CHECK (age < 9)"),
        "mode = 'upsert'",
        &application,
    )
    .await;
    let load = case.import(&template, "email,age\nA@x,1\na@X,20\nB@x,30\n").await;
    assert_eq!((load.counts(), application.take_rows().len()), ([1, 0, 0], 3));
    case.sql("ALTER TABLE t DROP CONSTRAINT young").await;
    let retry = case.then("retry", &load).await;
    assert_eq!(retry.messages(), [(3, "email \"a@x\": repeats the key of row 2")]);
    assert_eq!(Vec::from_iter(application.take_rows().iter().map(|row| row["item_no"].clone())), [3, 4]);

    let corrected = "email,age\nC@x,3\nA@x,1\nb@X,31\nB@x,30\n";
    let correction = case.import_with(&template, corrected, &["--corrects", "1"]).await;
    assert_eq!((correction.counts(), correction.codes()), ([1, 0, 0], vec!["4 key_repeated".to_owned()]));
    assert_eq!(case.rows("SELECT email, age FROM t ORDER BY 1").await, ["a@x,1", "b@x,30", "c@x,3"]);
}

#[tokio::test]
async fn a_sync_removes_no_row_that_its_file_may_list_under_another_spelling() {
    let application = Application::saying(check_user).await;
    let (case, template) = hooked(USERS, "mode = 'sync'\nmax_missing = 9", &application).await;
    case.sql("INSERT INTO t (email, password) SELECT unnest('{a@x,b@x,robot@x,gone@x}'::text[]), 'hash'").await;
    for file in ["email,age\nA@x,\nB@x,old\nrobot@x,\n", "email,age\nA@x,\nB@x,\nROBOT@x,\n"] {
        let load = case.import(&template, file).await;
        assert_eq!((load.deleted(), load.codes().iter().filter(|it| it.contains("not_removed")).count()), (0, 2));
    }
    assert_eq!(case.import(&template, "email,age\nA@x,\nB@x,\nrobot@x,\n").await.deleted(), 1);
    assert_eq!(case.rows("SELECT email FROM t ORDER BY 1").await, ["a@x", "b@x", "robot@x"]);
}

#[tokio::test]
async fn a_record_comes_whole_and_a_problem_names_the_row_of_its_child() {
    let ddl = "CREATE TABLE t (no text PRIMARY KEY, total int NOT NULL);
               CREATE TABLE lines (no text REFERENCES t, sku text NOT NULL, qty int NOT NULL, place int NOT NULL)";
    let application = Application::saying(|values| {
        let lines = values["lines"].as_array().unwrap();
        let total: i64 = lines.iter().map(|line| line["qty"].as_i64().unwrap()).sum();
        match lines.iter().position(|line| line["sku"] == "old") {
            Some(nth) => json!({ "problems": [{ "field": format!("lines.{nth}.sku"), "message": "is not sold" }] }),
            None if total == 0 => json!({ "values": { "lines": [] } }),
            None => {
                let places = (0..lines.len()).map(|place| json!({ "place": place }));
                json!({ "values": { "total": total, "lines": Vec::from_iter(places) } })
            }
        }
    })
    .await;
    let (case, template) = hooked(ddl, "children.lines.table = 'lines'", &application).await;
    let load = case.import(&template, "no,sku,qty\nA,x,1\nB,x,1\nA,y,2\nB,old,1\n").await;
    assert_eq!(load.messages(), [(3, "row 5: sku \"old\": is not sold")]);
    assert_eq!(case.rows("SELECT * FROM t JOIN lines USING (no) ORDER BY sku").await, ["A,3,x,1,0", "A,3,y,2,1"]);
    let load = case.import(&template, "no,sku,qty\nC,x,0\n").await;
    assert!(load.error().contains("another number of `lines`"), "{}", load.error());
}

#[tokio::test]
async fn what_it_has_said_of_a_row_holds_while_that_waits_behind_one_whose_parent_comes_later() {
    let application = Application::saying(check_user).await;
    let ddl = "CREATE TABLE t (email text PRIMARY KEY, password text, boss text REFERENCES t);
               INSERT INTO t VALUES ('robot@x')";
    let (case, template) = hooked(ddl, "mode = 'sync'\nmax_missing = 9", &application).await;
    let load = case.import(&template, "email,boss\nA@x,b@x\nB@x,\nROBOT@x,\n").await;
    assert_eq!((&load.task["filtered"], load.codes()), (&json!(1), vec!["5 not_removed".to_owned()]));
    assert_eq!(case.rows("SELECT email FROM t ORDER BY 1").await, ["a@x", "b@x", "robot@x"]);
}
