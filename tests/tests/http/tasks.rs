//! A task's life over HTTP.

use std::io::Cursor;

use calamine::{Reader, Xlsx};
use reqwest::Method;
use serde_json::{Value, json};
use waybill::{Hold, Status, Task};

use crate::site::{API, CONFIG, Client, Reply, STOCK, Site, send};

fn first_column(workbook: Reply) -> Vec<String> {
    let sheet = Xlsx::new(Cursor::new(workbook.is(200).bytes)).unwrap().worksheet_range_at(0).unwrap().unwrap();
    sheet.rows().map(|row| row[0].to_string()).collect()
}

pub async fn events(client: &Client, id: i64) -> reqwest::Response {
    let stream = client.request(Method::GET, &format!("{API}/{id}/events")).send().await.unwrap();
    assert_eq!(stream.headers()["content-type"], "text/event-stream");
    stream
}

#[tokio::test]
async fn an_import_is_previewed_confirmed_read_retried_and_undone() {
    let site = Site::working(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    assert_eq!(first_column(ann.get("/kinds/stock/template?language=zh").await), ["sku *"]);
    let held = ann.run(&[("kind", "stock"), ("confirm", "true"), ("undoable", "true"), ("s.csv", STOCK)]).await;
    let (id, preview) = (held.id, held.preview.unwrap());
    assert_eq!((held.hold, preview.insert, preview.fail), (Some(Hold::Confirmation), 2, 1));
    assert_eq!(ann.apply(id, "undo").await.refuses(409, "you can confirm").json()["code"], "wrong_state");
    assert_eq!(ann.get(&format!("/{id}")).await.json()["actions"], json!(["confirm", "cancel"]));
    ann.apply(id, "confirm").await.is(200);
    assert_eq!(ann.settled(id).await.status, Status::PartialFailed);
    assert_eq!(ann.get(&format!("/{id}")).await.json()["actions"], json!(["retry", "undo"]));

    let from_cli = site.rig.cli(&["list", "--json", "--owner", "ann"]).await.exits(0).json();
    assert_eq!(ann.get("").await.json(), from_cli);
    assert_eq!(ann.get(&format!("/{id}")).await.json(), from_cli[0]);
    assert_eq!(ann.get(&format!("/{id}/executions")).await.each("written"), [2]);
    let page = ann.get(&format!("/{id}/details?stage=processing&status=succeeded&page=2&page_size=1")).await.json();
    assert_eq!((&page["total"], &page["details"][0]["item_no"]), (&json!(2), &json!(4)));
    assert_eq!(first_column(ann.get(&format!("/{id}/result")).await), ["sku", "B"]);
    assert_eq!(ann.get(&format!("/{id}/result?all=true&csv=true")).await.is(200).text().lines().count(), 4);

    let retry = ann.apply(id, "retry").await.is(201).task();
    assert_eq!(ann.settled(retry.id).await.total, Some(1));
    let undo = ann.apply(id, "undo").await.is(201).task();
    assert_eq!(ann.apply(id, "undo").await.is(200).task().id, undo.id);
    assert_eq!(ann.settled(undo.id).await.succeeded, 2);
    assert_eq!(site.rig.count("stock").await, 0);
}

#[tokio::test]
async fn a_task_is_paused_resumed_cancelled_and_restarted() {
    let site = Site::idle(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    let id = ann.create(&[("kind", "stock"), ("s.csv", STOCK)]).await.is(201).task().id;
    ann.get(&format!("/{id}/result")).await.refuses(409, "wait for it");
    assert_eq!(ann.apply(id, "pause").await.is(200).task().hold, Some(Hold::Paused));
    assert_eq!(ann.apply(id, "resume").await.is(200).task().hold, None);
    ann.apply(id, "pause").await.is(200);
    assert_eq!(ann.apply(id, "cancel").await.is(200).task().status, Status::Cancelled);
    assert_eq!(ann.apply(id, "restart").await.is(200).task().execution, 2);
    site.rig.start(waybill_tests::scripted()).await;
    assert_eq!(ann.settled(id).await.inserted, 2);
}

#[tokio::test]
async fn an_export_is_created_from_parameters_and_a_repeated_key_means_the_same_task() {
    let site = Site::working(CONFIG).await;
    site.rig.sql("INSERT INTO stock VALUES ('A', 1), ('B', 5)").await;
    let ann = site.user(&["ann"]).await;
    ann.create(&[("kind", "report")]).await.refuses(422, "`least` is missing");
    let fields = [("kind", "report"), ("params", r#"{"least":2,"format":"csv"}"#)];
    let request = async |client: &Client| send(client.creation(&fields).header("Idempotency-Key", "march")).await;
    let task = request(&ann).await.is(201).task();
    assert_eq!(request(&ann).await.is(200).task().id, task.id);
    assert_ne!(request(&site.user(&["bob"]).await).await.is(201).task().id, task.id);
    ann.settled(task.id).await;
    let file = ann.get(&format!("/{}/result", task.id)).await.is(200);
    assert_eq!(file.text().lines().skip(1).collect::<Vec<_>>(), ["B,5,"]);
}

#[tokio::test]
async fn the_list_is_filtered_and_paged() {
    let site = Site::idle(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    for kind in ["stock", "lines", "stock"] {
        ann.create(&[("kind", kind), ("s.txt", STOCK)]).await.is(201);
    }
    for (query, ids) in [("", &[3, 2, 1][..]), ("?kind=STOCK,echo", &[3, 1]), ("?before=3&limit=1", &[2])] {
        assert_eq!(ann.get(query).await.each("id"), ids, "{query}");
    }
}

#[tokio::test]
async fn events_follow_a_task_to_its_end() {
    let site = Site::working(CONFIG).await;
    let (ann, gate) = (site.user(&["ann"]).await, site.rig.gate().await);
    let id = ann.create(&[("kind", "lines"), ("a.txt", "one\ngate\nreject")]).await.is(201).task().id;
    gate.reached().await;
    let stream = events(&ann, id).await;
    gate.open().await;
    let text = stream.text().await.unwrap();
    let data = text.split("event: task\ndata: ").skip(1).map(|event| event.lines().next().unwrap());
    let seen: Vec<Task> = data.map(|task| serde_json::from_str(task).unwrap()).collect();
    assert_eq!(seen[0].status, Status::Running);
    assert_eq!(seen.last(), Some(&ann.settled(id).await));
    assert!(seen.windows(2).all(|pair| pair[0] != pair[1]));
}

#[tokio::test]
async fn events_end_when_their_token_is_revoked() {
    let site = Site::idle(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    let stream = events(&ann, ann.create(&[("kind", "lines"), ("a.txt", "a")]).await.is(201).task().id).await;
    site.rig.cli(&["user", "remove", "ann"]).await.exits(0);
    assert_eq!(stream.text().await.unwrap().matches("event: task").count(), 1);
}

#[tokio::test]
async fn a_files_name_stays_text_in_the_headers_of_a_download() {
    let site = Site::working(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    let params = json!({ "say": "<b>hi</b>", "file": "单 \"a\"; b=%.html" }).to_string();
    let task = ann.run(&[("kind", "echo"), ("params", &params)]).await;
    let file = ann.get(&format!("/{}/result", task.id)).await.is(200);
    let disposition =
        "attachment; filename=\"___a___b__.html\"; filename*=UTF-8''%E5%8D%95%20%22a%22%3B%20b%3D%25.html";
    assert_eq!(file.header("content-disposition"), disposition);
    assert_eq!(
        (file.header("content-type"), file.header("x-content-type-options")),
        ("application/octet-stream", "nosniff")
    );
}

#[tokio::test]
async fn a_wrong_path_method_or_query_gets_problem_details() {
    let site = Site::working(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    ann.run(&[("kind", "stock"), ("s.csv", STOCK)]).await;
    let refusals = [
        ("/1/nothing", 404, "no such route"),
        ("/2", 404, "not found"),
        ("/one", 400, "one"),
        ("/99999999999999999999", 400, "id"),
        ("/1/details?status=lost", 400, "status"),
        ("/1/details?page=-1", 400, "page"),
        ("/1/details?page=0", 422, "from 1"),
        ("/1/details?page_size=1001", 422, "1000"),
        ("?limit=0", 422, "limit"),
        ("?kind=%00", 422, "NUL"),
        ("/kinds/report/template", 422, "no blank workbook"),
        ("/kinds/lines/template", 422, "no blank workbook"),
    ];
    for (path, status, detail) in refusals {
        ann.get(path).await.refuses(status, detail);
    }
    assert_eq!(ann.get("/1/cancel").await.refuses(405, "Allow").header("allow"), "POST");
    let far = ann.get(&format!("/1/details?page={}&page_size=1000", u64::MAX)).await.is(200).json();
    assert_eq!(far["details"], Value::Array(Vec::new()));
}
