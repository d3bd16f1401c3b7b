//! A file with its retries and corrections is one import, and a job is one run.

use serde_json::{Value, json};
use waybill::{Action, Hold, Link, Status, Task};
use waybill_tests::until;

use crate::site::{Client, Site, edit};

const TABLES: &str = "
    CREATE EXTENSION citext;
    CREATE TABLE brands (id serial PRIMARY KEY, name text UNIQUE); INSERT INTO brands (name) VALUES ('Acme'), ('Globex');
    CREATE TABLE goods (sku citext PRIMARY KEY, qty integer, since date, brand_id integer REFERENCES brands);
    CREATE TABLE lines (id serial PRIMARY KEY, sku text, qty integer, note text DEFAULT 'none');
    CREATE TABLE gate (n integer CHECK (n > 1))";
const CONFIG: &str = r#"
    kinds.lines_in = { table = "lines", only = ["sku", "qty", "note"], undoable = true, allow = ["*"] }
    kinds.step_in = { table = "lines", only = ["sku", "qty"], undoable = true }
    kinds.step_goods = { table = "goods", only = "*", mode = "upsert", confirm = true }
    kinds.close = { sql = "INSERT INTO gate VALUES (1)" }
    jobs.day = { allow = ["*"], once = true, steps = [{ kind = "step_in", file = "{upload}" }, { kind = "close" }] }
    jobs.held = { allow = ["*"], steps = [{ kind = "step_goods", file = "{upload}" }] }

    [kinds.goods]
    table = "goods"
    only = "*"
    mode = "upsert"
    columns.brand_id = { lookup = "brands.name", headers = ["Brand"] }
    allow = ["*"]
"#;
const FILE: &str = "sku,qty\nA,1\nB,two\nA,1\nD,four\n";
/// No file gives the key, so a row that is written twice shows.
const LINES: &str = "SELECT sku, qty FROM lines ORDER BY 1, 2";
const OPEN_GATE: &str = "ALTER TABLE gate DROP CONSTRAINT gate_n_check";

async fn site() -> (Site, Client) {
    let site = Site::with_tables(CONFIG, TABLES).await;
    let client = site.user(&["ann"]).await;
    (site, client)
}

async fn corrected(client: &Client, task: &Task, file: &str) -> Task {
    client.run(&[("kind", &task.kind), ("corrects", &task.id.to_string()), ("f.csv", file)]).await
}

async fn applied(client: &Client, id: i64, verb: &str) -> Task {
    let reply = client.apply(id, verb).await;
    assert!(reply.status < 300, "{}", reply.text());
    client.settled(reply.task().id).await
}

async fn messages(client: &Client, task: &Task) -> Vec<Value> {
    let page = client.get(&format!("/{}/details?status=failed", task.id)).await.json();
    page["details"].as_array().unwrap().iter().map(|detail| detail["message"].clone()).collect()
}

#[tokio::test]
async fn a_written_key_stays_claimed_wherever_its_row_stands_and_however_it_is_spelt() {
    let (site, ann) = site().await;
    let first = ann.run(&[("kind", "goods"), ("f.csv", "sku,qty\nS1,1\nS1,2\nS2,3\n")]).await;
    let second = ann.revised(first.id, edit(3, "sku", "s2")).await;
    assert_eq!(messages(&ann, &second).await, [r#"sku "s2": repeats the key of row 4"#]);
    let third = corrected(&ann, &first, "qty,sku\n9,s2\n2,S3\n").await;
    assert!(messages(&ann, &third).await[0].as_str().unwrap().contains("has written this key already"));
    assert_eq!(site.rig.rows("SELECT sku, qty FROM goods ORDER BY 1").await, ["S1|1", "S2|3", "S3|2"]);
}

#[tokio::test]
async fn a_retry_shows_a_preview_again_with_names_for_lookups() {
    let (site, ann) = site().await;
    site.rig.sql("INSERT INTO goods VALUES ('Z', 99, NULL, 1)").await;
    let first = ann.run(&[("kind", "goods"), ("confirm", "true"), ("f.csv", "sku,Brand\nA,Acme\nZ,Globe\n")]).await;
    applied(&ann, first.id, "confirm").await;
    let second = ann.revised(first.id, edit(3, "Brand", "Globex")).await;
    let change = second.preview.unwrap().changes.remove(0);
    assert_eq!(
        (second.hold, change.old, change.new),
        (Some(Hold::Confirmation), Some("Acme".into()), Some("Globex".into()))
    );
    assert_eq!(site.rig.rows("SELECT brand_id FROM goods WHERE sku = 'Z'").await, ["1"]);
}

#[tokio::test]
async fn a_corrected_file_writes_each_row_once_and_one_undo_takes_all_back() {
    let (site, ann) = site().await;
    let first = ann.run(&[("kind", "lines_in"), ("f.csv", FILE)]).await;
    let second = corrected(&ann, &first, "qty;sku\n1;A\n2;B\n1;A\nfour;D\n").await;
    assert_eq!((second.link, second.total, second.inserted), (Some(Link::Correction), Some(2), 1));
    assert_eq!(second.notices[0].code, "rows_passed_over");
    ann.revise(first.id, edit(3, "qty", "2")).await.refuses(409, "with another file");
    let third = ann.revised(second.id, edit(5, "qty", "4")).await;
    assert_eq!(site.rig.rows(LINES).await, ["A|1", "A|1", "B|2", "D|4"]);
    assert_eq!(third.earlier.map(|earlier| (earlier.first_id, earlier.inserted)), Some((first.id, 3)));
    assert_eq!(ann.get("?newest=true").await.each("id"), [third.id]);
    assert_eq!(ann.get(&format!("?newest=true&search=%23{}", first.id)).await.each("id"), [third.id]);

    site.rig.sql("UPDATE lines SET qty = 5 WHERE sku = 'D'").await;
    let undo = applied(&ann, first.id, "undo").await;
    assert_eq!((undo.is_job, undo.status, undo.succeeded, undo.failed), (true, Status::PartialFailed, 3, 1));
    assert_eq!(ann.apply(first.id, "undo").await.is(200).task().id, undo.id);
    site.rig.sql("UPDATE lines SET qty = 4").await;
    assert_eq!(applied(&ann, undo.id, "retry").await.status, Status::Succeeded);
    let third = ann.settled(third.id).await;
    assert_eq!((site.rig.count("lines").await, third.undone, third.earlier.unwrap().undone), (0, 1, 3));
}

#[tokio::test]
async fn a_corrected_file_with_no_key_asks_where_a_written_row_may_have_been_changed() {
    let (site, ann) = site().await;
    let first = ann.run(&[("kind", "lines_in"), ("f.csv", FILE)]).await;
    let changed = corrected(&ann, &first, "sku,qty\nA,1\nB,2\nA,7\nD,4\n").await;
    assert_eq!(changed.questions()[0].notice.code, "same_file");
    assert_eq!(ann.get("?newest=true&status=partial_failed").await.each("id"), [changed.id]);
    assert_eq!(corrected(&ann, &first, "sku,qty\nB,2\nD,4\n").await.status, Status::Succeeded);
    assert_eq!(site.rig.rows(LINES).await, ["A|1", "A|1", "B|2", "D|4"]);
    let id = first.id.to_string();
    ann.create(&[("kind", "goods"), ("corrects", &id), ("f.csv", FILE)]).await.refuses(422, "another kind");
    site.user(&["bob"]).await.create(&[("kind", "lines_in"), ("corrects", &id), ("f.csv", FILE)]).await.is(404);
}

#[tokio::test]
async fn the_rows_that_a_cancel_has_left_can_be_left_out_and_each_gets_a_receipt() {
    let (site, ann) = site().await;
    let first = ann.run(&[("kind", "lines_in"), ("confirm", "true"), ("f.csv", FILE)]).await;
    ann.apply(first.id, "cancel").await.is(200);
    let mut revision = edit(3, "qty", "2");
    (revision["only_failed"], revision["omit"]) = (json!(true), json!([5]));
    let second = ann.revised(first.id, revision).await;
    assert_eq!(second.preview.as_ref().map(|it| (it.insert, it.filter, it.fail)), Some((1, 3, 0)));
    assert_eq!(applied(&ann, second.id, "confirm").await.status, Status::Succeeded);
    assert_eq!(site.rig.rows(LINES).await, ["B|2"]);
    let left_out = ann.get(&format!("/{}/details?only=filtered&page=2&page_size=2", second.id)).await.json();
    assert_eq!((&left_out["total"], &left_out["details"][0]["item_no"]), (&json!(3), &json!(5)));
    assert!(left_out["details"][0]["display_data"].as_str().unwrap().contains("four"));
}

#[tokio::test]
async fn a_malformed_line_is_read_as_it_is_shown_once_it_is_edited() {
    let (site, ann) = site().await;
    let first =
        ann.run(&[("kind", "lines_in"), ("f.csv", "sku,qty,note\nA,1,a\nB,,b,x\nC,3,c\nD,4,d\nE,5,e\nF,6")]).await;
    assert_eq!(first.failed, 2);
    let edits = [edit(3, "qty", "2"), edit(3, "D", ""), edit(7, "qty", "6")].map(|mut edit| edit["edits"][0].take());
    assert_eq!(ann.revised(first.id, json!({ "edits": edits })).await.inserted, 2);
    assert_eq!(site.rig.rows("SELECT sum(qty) FROM lines").await, ["21"]);
}

#[tokio::test]
async fn a_mapping_is_asked_about_for_the_next_file_unless_its_import_was_undone() {
    let (site, ann) = site().await;
    let file = |sku| format!("sku,qty,Remark\n{sku},1,fragile\n");
    let mapped = ann.run(&[("kind", "lines_in"), ("headers", r#"{"Remark": "note"}"#), ("a.csv", &file("A"))]).await;
    let next = ann.run(&[("kind", "lines_in"), ("b.csv", &file("B"))]).await;
    assert_eq!(next.questions()[0].answers[0].value, json!({ "Remark": "note" }));
    applied(&ann, mapped.id, "undo").await;
    assert_eq!(ann.get(&format!("/{}/columns", next.id)).await.json()["accepted"], json!(null));
    assert_eq!(site.rig.count("lines").await, 0);
}

#[tokio::test]
async fn a_failed_job_goes_on_from_a_corrected_file_and_is_undone_as_one() {
    let (site, ann) = site().await;
    let first = ann.run(&[("kind", "day"), ("language", "zh"), ("f.csv", FILE)]).await;
    assert_eq!((first.status, first.inserted, first.steps[0].failed), (Status::Failed, 2, 2));
    ann.apply(first.id, "retry").await.refuses(409, &format!("retry task {}", first.steps[0].task_id));
    assert!(!messages(&ann, &ann.settled(first.steps[0].task_id).await).await[0].as_str().unwrap().is_ascii());
    site.rig.sql(OPEN_GATE).await;
    let file = "sku,qty\nA,1\nB,2\nA,1\nD,4\n";
    let second = corrected(&ann, &first, file).await;
    assert_eq!((second.status, site.rig.rows(LINES).await.len()), (Status::Succeeded, 4));

    let undo = applied(&ann, first.id, "undo").await;
    assert_eq!((undo.status, &*undo.notices[0].code), (Status::Succeeded, "steps_stay"));
    assert_eq!(site.rig.count("lines").await, 0);
    // It runs once, and what it has done is gone.
    assert_eq!(ann.run(&[("kind", "day"), ("f.csv", FILE)]).await.inserted, 2);
}

#[tokio::test]
async fn a_restarted_undo_of_a_job_still_says_which_steps_stay() {
    let (site, ann) = site().await;
    site.rig.sql(OPEN_GATE).await;
    let job = ann.run(&[("kind", "day"), ("f.csv", "sku,qty\nA,1\n")]).await;
    let lock = site.rig.db.begin_with("BEGIN; LOCK lines").await.unwrap();
    let undo = ann.apply(job.id, "undo").await.task();
    assert_eq!(applied(&ann, undo.id, "cancel").await.status, Status::Cancelled);
    lock.rollback().await.unwrap();

    let undo = applied(&ann, undo.id, "restart").await;
    let codes: Vec<&str> = undo.notices.iter().map(|notice| &*notice.code).collect();
    assert_eq!((undo.status, codes), (Status::Succeeded, vec!["steps_stay"]));
}

#[tokio::test]
async fn a_restart_runs_an_undone_step_again() {
    let (site, ann) = site().await;
    let job = ann.run(&[("kind", "day"), ("f.csv", "sku,qty\nA,1\n")]).await;
    applied(&ann, job.steps[0].task_id, "undo").await;
    site.rig.sql(OPEN_GATE).await;
    let job = applied(&ann, job.id, "restart").await;
    assert_eq!((job.status, job.warnings), (Status::Succeeded, Vec::new()));
    assert_eq!(site.rig.rows(LINES).await, ["A|1"]);
}

#[tokio::test]
async fn whoever_may_run_a_job_answers_and_confirms_its_step() {
    let (site, ann) = site().await;
    let job = ann.run(&[("kind", "held"), ("f.csv", "sku,since\nA,03/04/2024\n")]).await;
    ann.revise(job.id, json!({ "reading": { "header_row": 2 } })).await.refuses(422, "only the answers");
    ann.revise(job.id, json!({ "reading": { "date_order": "dmy" } })).await.is(201);
    let steps = async || ann.get(&format!("/{}/steps", job.id)).await.each("id");
    until("the step's next try", async || steps().await.len() == 2).await;
    let step = ann.settled(steps().await[1].as_i64().unwrap()).await;
    assert!(step.actions.contains(&Action::Confirm));
    ann.apply(step.id, "confirm").await.is(200);
    assert_eq!(ann.settled(job.id).await.status, Status::Succeeded);
    assert_eq!(site.rig.rows("SELECT since FROM goods").await, ["2024-04-03"]);
}
