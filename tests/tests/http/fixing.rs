//! Failed rows as cells, and retries with edits.

use serde_json::{Value, json};
use waybill::{Hold, Status, Task};

use crate::site::{Client, Site, edit};

const TABLES: &str = "
    CREATE TABLE lines (sku text, qty integer NOT NULL, due date, price numeric);
    CREATE TABLE staff (
        name text, tenant integer, grade text, pin integer, is_admin boolean DEFAULT false, PRIMARY KEY (tenant, name))";
const CONFIG: &str = r#"
    engine.sweep_every = "1s"

    [kinds.lines_in]
    table = "lines"
    only = "*"
    allow = ["*"]

    [kinds.staff]
    table = "staff"
    scope = ["tenant"]
    only = ["name", "grade", "pin"]
    columns.grade.allowed = ["junior", "senior"]
    columns.pin.sensitive = true
    allow = ["*"]

    [kinds.stock]
    table = "stock"
    only = "*"
    mode = "sync"
    scope = []
    max_missing = "100%"
    allow = ["*"]

    [jobs.both]
    steps = [{ kind = "held", file = "{upload}" }]
    allow = ["*"]

    [kinds.held]
    table = "lines"
    only = "*"
    confirm = true
    allow = ["*"]
"#;
const FILE: &str = "SKU,Qty\nA,1\nB,two\nC,3\nD,four\n";
/// The table has no key, so a row that is written twice shows.
const LINES: &str = "SELECT sku, qty FROM lines ORDER BY 1";

async fn site() -> (Site, Client) {
    let site = Site::with_tables(CONFIG, TABLES).await;
    let client = site.user(&["ann", "--scope", "tenant=7"]).await;
    (site, client)
}

async fn rows(client: &Client, task: &Task) -> Value {
    client.get(&format!("/{}/rows", task.id)).await.is(200).json()
}

#[tokio::test]
async fn edits_extend_the_newest_task_of_a_chain_and_write_each_row_once() {
    let (site, ann) = site().await;
    let first = ann.run(&[("kind", "lines_in"), ("f.csv", FILE)]).await;
    let page = ann.get(&format!("/{}/rows?page=2&page_size=1", first.id)).await.is(200).json();
    assert_eq!((&page["total"], &page["editable"]), (&json!(2), &json!(true)));
    assert_eq!(
        (&page["rows"][0]["item_no"], &page["rows"][0]["cells"]),
        (&json!(5), &json!({"SKU": "D", "Qty": "four"}))
    );
    assert_eq!(page["rows"][0]["problems"], json!([{ "code": "not_an_integer", "field": "qty", "headers": ["Qty"] }]));

    let second = ann.revised(first.id, edit(3, "Qty", "2.5")).await;
    assert_eq!((second.status, second.total, second.parent_id), (Status::Failed, Some(2), Some(first.id)));
    assert_eq!(rows(&ann, &second).await["rows"][0]["cells"]["Qty"], "2.5");
    assert_eq!(rows(&ann, &first).await["editable"], false);

    let third = ann.revised(first.id, edit(3, "B", " 2 ")).await;
    assert_eq!((third.parent_id, third.inserted, third.failed), (Some(second.id), 1, 1));
    assert_eq!(ann.revise(first.id, edit(3, "B", " 2 ")).await.is(200).task().id, third.id);
    ann.revise(first.id, edit(3, "Qty", "9")).await.refuses(422, "row 3 is written");
    ann.revise(first.id, edit(2, "Qty", "9")).await.refuses(422, "has no row 2");
    let last = ann.revised(first.id, edit(5, "Qty", "4")).await;
    assert_eq!((last.status, &last.input_fingerprint), (Status::Succeeded, &first.input_fingerprint));
    assert_eq!(site.rig.rows(LINES).await, ["A|1", "B|2", "C|3", "D|4"]);
    ann.revise(first.id, edit(5, "Qty", "5")).await.refuses(409, "cannot be retried");
    assert!(
        site.rig.stored("batch").iter().filter_map(|path| std::fs::read(path).ok()).any(|file| file == FILE.as_bytes())
    );
}

#[tokio::test]
async fn edits_at_a_hold_cancel_it_and_hold_a_task_of_all_its_rows() {
    let (site, ann) = site().await;
    let first = ann.run(&[("kind", "held"), ("f.csv", FILE)]).await;
    ann.revise(first.id, edit(3, "Quantity", "2")).await.refuses(422, "no header that is imported");
    ann.revise(first.id, json!({ "edit": [] })).await.refuses(422, "unknown field `edit`");
    assert_eq!(ann.settled(first.id).await.hold, Some(Hold::Confirmation));

    let second = ann.revised(first.id, edit(3, "Qty", "2")).await;
    let first = ann.settled(first.id).await;
    assert_eq!((first.status, first.superseded_by), (Status::Cancelled, Some(second.id)));
    assert_eq!(second.preview.map(|preview| (preview.insert, preview.fail)), Some((3, 1)));
    let third = ann.revised(second.id, json!({ "omit": [5] })).await;
    assert_eq!(
        (third.hold, third.total, &*third.notices[0].code),
        (Some(Hold::Confirmation), Some(4), "rows_left_out")
    );
    assert_eq!(site.rig.count("lines").await, 0);
    ann.apply(third.id, "confirm").await.is(200);
    assert_eq!(ann.settled(third.id).await.status, Status::Succeeded);
    assert_eq!(site.rig.rows(LINES).await, ["A|1", "B|2", "C|3"]);
    assert_eq!(ann.get("?replaced=false").await.each("id"), [third.id]);
}

#[tokio::test]
async fn of_two_different_edits_at_one_moment_neither_is_taken_for_the_other() {
    let (site, ann) = site().await;
    let first = ann.run(&[("kind", "lines_in"), ("f.csv", FILE)]).await;
    let send = |row, value| ann.revise(first.id, edit(row, "Qty", value));
    let (one, same, other) = tokio::join!(send(3, "2"), send(3, "2"), send(5, "4"));
    let mut expected = vec!["A|1", "C|3"];
    for (reply, line) in [(one, "B|2"), (same, "B|2"), (other, "D|4")] {
        assert!([200, 201, 409, 422].contains(&reply.status), "{}", reply.text());
        if reply.status < 300 {
            ann.settled(reply.task().id).await;
            expected.extend((!expected.contains(&line)).then_some(line));
        }
    }
    expected.sort_unstable();
    assert!(expected.len() > 2);
    assert_eq!(site.rig.rows(LINES).await, expected);
}

#[tokio::test]
async fn a_file_that_an_error_limit_stopped_loads_whole_once_it_is_fixed() {
    let (site, ann) = site().await;
    let first = ann.run(&[("kind", "lines_in"), ("max_errors", "0"), ("f.csv", FILE)]).await;
    let unwritten = ann.get(&format!("/{}/result?unwritten=true&csv=true", first.id)).await.is(200).text();
    assert_eq!(unwritten.lines().count(), 5, "{unwritten}");
    let second = ann.revised(first.id, edit(3, "Qty", "2")).await;
    assert_eq!((second.status, site.rig.count("lines").await), (Status::Failed, 0));
    assert_eq!(ann.revised(second.id, edit(5, "Qty", "4")).await.inserted, 4);
}

#[tokio::test]
async fn a_preview_is_still_asked_for_after_every_row_has_failed() {
    let (_site, ann) = site().await;
    let first = ann.run(&[("kind", "held"), ("f.csv", "SKU,Qty\nB,two\n")]).await;
    assert_eq!(first.status, Status::Failed);
    assert_eq!(ann.revised(first.id, edit(2, "Qty", "2")).await.hold, Some(Hold::Confirmation));
}

#[tokio::test]
async fn an_edit_is_read_as_its_file_is_spelt_and_changes_no_other_row() {
    let (site, ann) = site().await;
    // Row 2 alone tells the order of dates, and row 3 alone the decimal mark.
    let file = "sku;qty;due;price\nA;x;04/13/2024;1\nB;x;03/04/2024;2,5\nC;x;05/06/2024;1.250\nD;x;;\n";
    let first = ann.run(&[("kind", "lines_in"), ("f.csv", file)]).await;
    let cells = [(2, "due", "02/01/2024"), (2, "price", "1,5"), (3, "price", "3"), (5, "due", "13/04/2024")];
    let cells = cells.into_iter().chain((2..=5).map(|row| (row, "qty", "1")));
    let edits: Vec<Value> = cells.map(|(row, header, value)| edit(row, header, value)["edits"][0].take()).collect();
    let second = ann.revised(first.id, json!({ "edits": edits })).await;
    let stored = site.rig.rows("SELECT sku, due, price FROM lines ORDER BY 1").await;
    assert_eq!(stored, ["A|2024-02-01|1.5", "B|2024-03-04|3", "C|2024-05-06|1250"]);
    assert_eq!(rows(&ann, &second).await["rows"][0]["problems"][0]["code"], "not_a_date");
}

#[tokio::test]
async fn an_edit_with_two_meanings_fails_alone_where_the_file_does_not_tell() {
    let (site, ann) = site().await;
    let first = ann.run(&[("kind", "lines_in"), ("f.csv", "sku,qty,due,price\nA,1,x,1\nB,1,x,1\nC,1,,x\n")]).await;
    let edits = [edit(2, "due", "03/04/2024"), edit(3, "due", "13/04/2024"), edit(4, "price", "1,234")];
    let second = ann.revised(first.id, json!({ "edits": edits.map(|mut edit| edit["edits"][0].take()) })).await;
    let failed = rows(&ann, &second).await;
    assert_eq!([0, 1].map(|row| failed["rows"][row]["problems"][0]["code"].clone()), ["ambiguous", "ambiguous"]);
    assert_eq!(site.rig.rows("SELECT sku, due FROM lines").await, ["B|2024-04-13"]);
    let result = ann.get(&format!("/{}/result?csv=true", second.id)).await.is(200).text();
    assert!(result.contains("A,1,03/04/2024"), "{result}");
}

#[tokio::test]
async fn only_scope_and_sensitive_hold_for_cells_and_edits() {
    let (site, ann) = site().await;
    let file = "name,grade,pin,is_admin,tenant\nAl,boss,4711,yes,7\nBo,junior,47x11,yes,7\nCy,junior,,4712,7,stray\n";
    let first = ann.run(&[("kind", "staff"), ("f.csv", file)]).await;
    let page = rows(&ann, &first).await;
    assert_eq!(page["rows"][0]["cells"], json!({ "name": "Al", "grade": "boss", "pin": "***", "F": "" }));
    assert_eq!(page["columns"][1]["choices"], json!(["junior", "senior"]));
    assert_eq!(page["rows"][2]["problems"][0]["headers"], json!(["F"]));
    let columns = ann.get(&format!("/{}/columns", first.id)).await.is(200).text();
    assert!(!columns.contains("471") && !page.to_string().contains("471"), "{columns} {page}");
    for header in ["is_admin", "tenant", "D", "E", "F"] {
        ann.revise(first.id, edit(2, header, "1")).await.refuses(422, "no header that is imported");
    }
    let other = site.user(&["bob", "--scope", "tenant=7"]).await;
    other.revise(first.id, edit(2, "grade", "senior")).await.is(404);
    other.get(&format!("/{}/rows", first.id)).await.is(404);

    let edits = [edit(2, "grade", "senior"), edit(3, "pin", "99x"), edit(4, "F", "")];
    let second = ann.revised(first.id, json!({ "edits": edits.map(|mut edit| edit["edits"][0].take()) })).await;
    assert_eq!(site.rig.rows("SELECT * FROM staff ORDER BY 1").await, ["Al|7|senior|4711|f"]);
    let (task, page) = (ann.get(&format!("/{}", second.id)).await.text(), rows(&ann, &second).await);
    assert!(!task.contains("99x") && !page.to_string().contains("99x"), "{task} {page}");
    // Emptying the stray cell does not say where the pin stands, so the row is masked until it is typed anew.
    assert_eq!(page["rows"][1]["cells"], json!({ "name": "***", "grade": "***", "pin": "" }));
    let edits = [edit(4, "name", "Cy"), edit(4, "grade", "junior"), edit(4, "pin", "4712")];
    ann.revised(first.id, json!({ "edits": edits.map(|mut edit| edit["edits"][0].take()) })).await;
    assert_eq!(site.rig.rows("SELECT * FROM staff WHERE name = 'Cy'").await, ["Cy|7|junior|4712|f"]);
}

#[tokio::test]
async fn a_row_that_is_left_out_of_a_sync_counts_as_present_and_frees_its_key() {
    let (site, ann) = site().await;
    site.rig.sql("INSERT INTO stock VALUES ('A', 1), ('B', 1), ('C', 1)").await;
    let first = ann.run(&[("kind", "stock"), ("confirm", "true"), ("f.csv", "sku,count\nA,x\nB,2\nB,3\n")]).await;
    ann.revise(first.id, json!({ "omit": [5] })).await.refuses(422, "item 5 is no row of the file");
    let second = ann.revised(first.id, json!({ "omit": [2, 3] })).await;
    assert_eq!(second.preview.map(|preview| (preview.missing, preview.missing_keys)), Some((1, vec!["C".into()])));
    ann.apply(second.id, "confirm").await.is(200);
    assert_eq!(ann.settled(second.id).await.status, Status::Succeeded);
    assert_eq!(site.rig.rows("SELECT sku, count FROM stock ORDER BY 1").await, ["A|1", "B|3"]);
}

#[tokio::test]
async fn a_sync_names_all_that_it_would_delete_and_a_left_out_total_keeps_nothing_from_going() {
    let (site, ann) = site().await;
    site.rig.sql("INSERT INTO stock SELECT 'S' || n, 1 FROM generate_series(1, 250) n").await;
    let file = "sku,count\nS1,1\nS2,2\nS3,4\nTotal,7\n";
    let first = ann.run(&[("kind", "stock"), ("confirm", "true"), ("f.csv", file)]).await;
    let second = ann.revised(first.id, json!({ "omit": [5] })).await;
    let page = ann.get(&format!("/{}/details?only=missing&page=3", second.id)).await.json();
    assert_eq!((&page["total"], page["details"].as_array().unwrap().len()), (&json!(247), 47));
    let result = ann.get(&format!("/{}/result?all=true&csv=true", second.id)).await.text();
    assert_eq!(result.matches(",to be deleted,not in the file: S").count(), 247, "{result}");
    ann.apply(second.id, "confirm").await.is(200);
    assert_eq!((ann.settled(second.id).await.status, site.rig.count("stock").await), (Status::Succeeded, 3));

    // Those lines are no rows of the file when it comes back.
    let again = ann.run(&[("kind", "stock"), ("confirm", "true"), ("f-result.csv", &result)]).await;
    assert_eq!(again.total, Some(4));
}

#[tokio::test]
async fn a_plain_retry_keeps_the_edits_and_retention_deletes_them() {
    let (site, ann) = site().await;
    site.rig.sql("ALTER TABLE lines ADD CONSTRAINT few CHECK (qty < 5)").await;
    let first = ann.run(&[("kind", "lines_in"), ("f.csv", "SKU,Qty\nA,1\nB,x\n")]).await;
    let second = ann.revised(first.id, edit(3, "Qty", "7")).await;
    site.rig.sql("ALTER TABLE lines DROP CONSTRAINT few").await;
    ann.revised(second.id, json!({})).await;
    assert_eq!(site.rig.rows(LINES).await, ["A|1", "B|7"]);

    assert_eq!(site.rig.count("waybill.sys_edit").await, 2);
    site.rig.sql("UPDATE waybill.sys_task SET finished_at = now() - interval '1 year'").await;
    waybill_tests::until("retention", async || site.rig.count("waybill.sys_edit").await == 0).await;
    ann.get(&format!("/{}/rows", second.id)).await.refuses(404, "expired");
}

#[tokio::test]
async fn a_step_that_awaits_confirmation_takes_no_edits_which_would_cancel_its_job() {
    let (_site, ann) = site().await;
    let job = ann.create(&[("kind", "both"), ("f.csv", FILE)]).await.is(201).task();
    waybill_tests::until("the step", async || !ann.get(&format!("/{}/steps", job.id)).await.each("id").is_empty())
        .await;
    let step = ann.settled(job.id + 1).await;
    ann.revise(step.id, edit(3, "Qty", "2")).await.refuses(409, "is a step of job");
}

#[tokio::test]
async fn a_rust_import_is_fixed_in_the_same_way() {
    let (site, ann) = site().await;
    let first = ann.run(&[("kind", "demo_excel"), ("f.csv", "name,value\nA,\nB,\nC,3\n")]).await;
    assert_eq!(rows(&ann, &first).await["rows"][0]["cells"], json!({ "name": "A", "value": "" }));
    let mut revision = edit(2, "value", "1");
    revision["omit"] = json!([3]);
    assert_eq!(ann.revised(first.id, revision).await.status, Status::Succeeded);
    assert_eq!(site.rig.rows("SELECT item_name, item_value FROM demo_batch_item ORDER BY 1").await, ["A|1", "C|3"]);
}

#[tokio::test]
async fn a_failed_record_shows_all_its_rows_and_is_fixed_in_any_of_them() {
    let config = "kinds.orders = { table = 'orders', only = '*', allow = ['*'], children.lines.table = 'lines' }";
    let tables = "CREATE TABLE orders (no int PRIMARY KEY); CREATE TABLE lines (no int REFERENCES orders, qty int)";
    let site = Site::with_tables(config, tables).await;
    let ann = site.user(&["ann"]).await;
    let first = ann.run(&[("kind", "orders"), ("f.csv", "No,Qty\n1,1\n2,2\n1,three\n1,four\n")]).await;
    let page = rows(&ann, &first).await;
    let shown = |row: &Value| format!("{} {}", row["item_no"], row["problems"][0]["code"].as_str().unwrap());
    let shown: Vec<String> = page["rows"].as_array().unwrap().iter().map(shown).collect();
    assert_eq!(shown, ["2 with_record", "4 not_an_integer", "5 not_an_integer"]);
    assert_eq!((&page["total"], &page["rows"][1]["problems"][0]["headers"]), (&json!(3), &json!(["Qty"])));

    let second = ann.revised(first.id, edit(4, "Qty", "3")).await;
    assert_eq!((second.status, second.total), (Status::Failed, Some(1)));
    // A row that an edit moves to a written record must not replace that.
    let third = ann.revised(second.id, edit(5, "No", "2")).await;
    assert_eq!((third.inserted, third.failed), (1, 1));
    assert_eq!(ann.revised(third.id, json!({ "omit": [5] })).await.status, Status::Succeeded);
    assert_eq!(site.rig.rows("TABLE lines ORDER BY qty").await, ["1|1", "2|2", "1|3"]);
}

#[tokio::test]
async fn a_row_that_is_left_out_of_a_record_leaves_the_others_to_load() {
    let config = "kinds.orders = { table = 'orders', only = '*', allow = ['*'], children.lines.table = 'lines' }";
    let tables = "CREATE TABLE orders (no int PRIMARY KEY); CREATE TABLE lines (no int REFERENCES orders, qty int)";
    let site = Site::with_tables(config, tables).await;
    let ann = site.user(&["ann"]).await;
    let first = ann.run(&[("kind", "orders"), ("f.csv", "No,Qty\n1,1\n1,two\n2,three\n2,4\n")]).await;
    let second = ann.revised(first.id, json!({ "omit": [3, 4] })).await;
    assert_eq!((second.status, second.inserted, second.filtered), (Status::Succeeded, 2, 2));
    assert_eq!(site.rig.rows("TABLE lines ORDER BY qty").await, ["1|1", "2|4"]);
}
