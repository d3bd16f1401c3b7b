//! Edits that the server keeps until a retry takes them.

use reqwest::Method;
use serde_json::{Value, json};

use crate::site::{API, CONFIG, Client, Reply, Site, send};

const FILE: &str = "sku,count\nA,1\nB,x\nC,x\nD,x\n";

async fn keep(client: &Client, id: i64, changes: Value) -> Reply {
    send(client.request(Method::POST, &format!("{API}/{id}/edits")).json(&changes)).await
}

fn count(item_no: i64, value: &str) -> Value {
    json!({ "item_no": item_no, "header": "count", "value": value })
}

#[tokio::test]
async fn the_changes_of_two_tabs_add_up_and_a_retry_takes_them_all() {
    let site = Site::working(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    let first = ann.run(&[("kind", "stock"), ("s.csv", FILE)]).await;
    let one = keep(&ann, first.id, json!({ "edits": [count(3, "2"), count(5, "0")], "omit": [4] })).await.json();
    let changes = json!({ "edits": [count(4, "3")], "include": [4], "revert": [{ "item_no": 5, "header": "count" }] });
    let other = keep(&ann, first.id, changes).await.json();
    assert_eq!(other["before"], one["after"]);
    let kept =
        async |version: &Value| ann.get(&format!("/{}/edits?unless={}", first.id, version.as_str().unwrap())).await;
    kept(&other["after"]).await.is(204);
    assert_eq!(kept(&one["after"]).await.json()["edits"], json!([count(3, "2"), count(4, "3")]));

    assert_eq!(ann.revised(first.id, json!({ "kept": true })).await.inserted, 2);
    // A tab that has not heard of the retry goes on with the first task.
    keep(&ann, first.id, json!({ "edits": [count(4, "30"), count(5, "4")] })).await.is(200);
    ann.revised(first.id, json!({ "kept": true })).await;
    assert_eq!(site.rig.rows("SELECT count FROM stock ORDER BY sku").await, ["1", "2", "3", "4"]);
    let left = kept(&one["after"]).await.json();
    assert_eq!((&left["edits"], &left["late"]), (&json!([]), &json!([count(4, "30")])));
}

#[tokio::test]
async fn what_cannot_be_kept_is_refused_whole() {
    let site = Site::working(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    let task = ann.run(&[("kind", "stock"), ("s.csv", FILE)]).await;
    keep(&ann, task.id, json!({ "omit": [3, 0] })).await.refuses(422, "numbered from 1");
    keep(&ann, task.id, json!({ "edits": [count(3, &"9".repeat(70_000))] })).await.refuses(422, "64 KiB");
    assert_eq!(site.rig.count("waybill.sys_kept_edit").await, 0);
    let report = ann.run(&[("kind", "report"), ("params", r#"{"least": 0}"#)]).await;
    keep(&ann, report.id, json!({ "omit": [3] })).await.refuses(404, "reads no file");
}

#[tokio::test]
async fn a_request_that_was_meant_for_another_caller_is_refused() {
    let site = Site::idle(CONFIG).await;
    let (one, other) =
        (site.user(&["ann", "--scope", "tenant=1"]).await, site.user(&["bob", "--scope", "tenant=2"]).await);
    let tag = one.get("/me").await.json()["tag"].as_str().unwrap().to_owned();
    let create = async |client: &Client| {
        send(client.creation(&[("kind", "stock"), ("s.csv", FILE)]).header("waybill-caller", &tag)).await
    };
    create(&other).await.refuses(401, "another user or scope");
    site.assert_nothing_is_kept().await;
    create(&one).await.is(201);
}
