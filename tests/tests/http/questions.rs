//! Questions over HTTP, and what a server refuses to take or to offer.

use reqwest::Method;
use serde_json::json;
use waybill::Status;

use crate::site::{API, CONFIG, STOCK, Site, prepared, send};

const RENAMED: &str = "sku,units\nA,1\n";

#[tokio::test]
async fn a_question_is_answered_by_the_form_by_a_retry_or_by_a_jobs_restart() {
    let job = "[jobs.sheet]\nallow = ['*']\nsteps = [{ kind = 'stock', file = '{upload}' }]";
    let site = Site::working(&format!("{CONFIG}{job}")).await;
    let ann = site.user(&["ann"]).await;
    let asking = ann.run(&[("kind", "stock"), ("s.csv", RENAMED)]).await;
    let answer = asking.questions().remove(0).answers.remove(0);
    assert_eq!(ann.revised(asking.id, json!({ "reading": { answer.option: answer.value } })).await.inserted, 1);
    assert_eq!(site.rig.rows("SELECT sku, count FROM stock").await, ["A|1"]);

    assert_eq!(ann.run(&[("kind", "stock"), ("accept", "unknown_columns"), ("s.csv", RENAMED)]).await.unchanged, 1);
    ann.create(&[("kind", "stock"), ("accept", "scope"), ("s.csv", RENAMED)]).await.refuses(422, "scope");

    let job = ann.run(&[("kind", "sheet"), ("s.csv", RENAMED)]).await;
    assert_eq!(job.questions()[0].notice.code, "unknown_columns");
    ann.apply(job.id, "restart?accept=unknown_columns").await.is(200);
    assert_eq!(ann.settled(job.id).await.status, Status::Succeeded);
}

#[tokio::test]
async fn a_refusal_names_its_field_and_a_file_that_cannot_be_read_is_offered_no_restart() {
    let site = Site::working(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    let refusal = async |field| {
        let request = ann.creation(&[("kind", "stock"), field, ("s.csv", STOCK)]).header("accept-language", "zh-CN");
        let problem = send(request).await.refuses(422, "").json();
        json!([problem["field"], problem["language"], problem["detail"].as_str().unwrap().is_ascii()])
    };
    assert_eq!(refusal(("time_zone", "Nowhere")).await, json!(["time_zone", "zh", false]));
    assert_eq!(refusal(("rate", "0")).await, json!(["rate", "en", true]));
    let pdf = ann.run(&[("kind", "stock"), ("s.csv", "%PDF-1.7\n")]).await;
    assert_eq!((pdf.status, pdf.actions), (Status::Failed, Vec::new()));
}

#[tokio::test]
async fn edits_that_are_sent_as_a_form_are_refused() {
    let site = Site::working(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    let task = ann.run(&[("kind", "stock"), ("s.csv", STOCK)]).await;
    let retry = ann.request(Method::POST, &format!("{API}/{}/retry", task.id));
    send(retry.header("content-type", "application/x-www-form-urlencoded").body("omit=3")).await.refuses(422, "JSON");
    assert_eq!(site.rig.count("waybill.sys_task").await, 1);
}

#[tokio::test]
async fn the_parts_of_a_retry_are_measured_before_they_are_read() {
    let site = Site::working(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    let task = ann.run(&[("kind", "stock"), ("s.csv", STOCK)]).await;
    ann.revise(task.id, json!({ "reading": { "ignore": vec![0; 40_000] } })).await.refuses(422, "over 64 KiB");
    ann.revise(task.id, json!({ "omit": vec![3; 500_001] })).await.refuses(422, "500,000 edits");
}

#[tokio::test]
async fn a_server_offers_no_import_that_leaves_its_columns_open_unawares() {
    for config in [
        "kinds.open = { table = 'stock', allow = ['*'] }",
        "kinds.open.table = 'stock'\njobs.sheet = { allow = ['*'], steps = [{ kind = 'open', file = '{upload}' }] }",
    ] {
        let rig = prepared(config).await;
        rig.cli(&["serve", "--listen", "127.0.0.1:0"]).await.exits(1).says("`only");
        let bill = rig.cli(&["doctor"]).await.exits(1).stdout;
        assert!(bill.contains(r#"only = ["sku", "count", "tenant"]"#), "{bill}");
    }
}
