//! Starting and stopping, health and metrics.

use tokio::net::TcpListener;
use waybill::Status;
use waybill_tests::{scripted, until};

use crate::site::{CONFIG, Listening, STOCK, Site, prepared};
use crate::tasks::events;

#[tokio::test]
async fn a_server_starts_answers_and_takes_tasks_while_temporal_is_down() {
    let site = Site::idle(CONFIG).await;
    let token = site.user(&["ann"]).await.token;
    let hangs_up = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = hangs_up.local_addr().unwrap().to_string();
    tokio::spawn(async move { while hangs_up.accept().await.is_ok() {} });
    let server = Listening::start(site.rig.command(&["serve"]).env("TEMPORAL_ADDRESS", address)).await;
    let ann = server.client(&token);
    ann.page("/readyz").await.is(200);
    let id = ann.create(&[("kind", "stock"), ("s.csv", STOCK)]).await.is(201).task().id;
    let task = ann.get(&format!("/{id}")).await.is(200).task();
    assert_eq!(task.status, Status::Queued);
    assert!(task.waiting.unwrap().contains("waiting for a worker"));
    site.rig.start(scripted()).await;
    assert_eq!(ann.settled(id).await.inserted, 2);
}

#[tokio::test]
async fn a_server_without_its_ledger_is_alive_and_not_ready_and_tells_no_sql() {
    let site = Site::idle(CONFIG).await;
    let (ann, stranger) = (site.user(&["ann"]).await, site.server.client(""));
    stranger.page("/readyz").await.is(200);
    site.rig.sql("ALTER TABLE waybill.sys_task RENAME TO gone").await;
    assert_eq!(ann.get("").await.refuses(500, "").json()["detail"], "PostgreSQL refused a statement");
    site.rig.sql("DROP SCHEMA waybill CASCADE").await;
    stranger.page("/healthz").await.is(200);
    stranger.page("/readyz").await.refuses(503, "waybill migrate");
}

#[tokio::test]
async fn a_servers_metrics_need_a_role_and_a_workers_are_open_at_its_own_address() {
    let site = Site::idle(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    ann.create(&[("kind", "stock"), ("s.csv", STOCK)]).await.is(201);
    site.server.client("").page("/metrics").await.refuses(401, "token");
    ann.page("/metrics").await.refuses(403, "role `metrics`");
    let metrics = site.user(&["scraper", "--role", "metrics"]).await.page("/metrics").await.is(200).text();
    assert!(metrics.contains(r#"waybill_tasks_unfinished{kind="stock",status="queued"} 1"#), "{metrics}");

    let worker = Listening::start(&mut site.rig.command(&["worker"])).await;
    let probe = worker.client("");
    probe.page("/healthz").await.is(200);
    probe.page("/readyz").await.is(200);
    probe.get("").await.refuses(404, "a worker serves");
    let counted = r#"waybill_items_total{kind="stock",result="succeeded"} 2"#;
    until("the items to be counted", async || probe.page("/metrics").await.text().contains(counted)).await;
    worker.stop().await;
}

#[tokio::test]
async fn a_signal_ends_the_event_streams_and_a_taken_address_is_refused() {
    let site = Site::idle(CONFIG).await;
    let address = site.server.url.trim_start_matches("http://");
    site.rig.cli(&["serve", "--listen", address]).await.exits(1).says(&format!("cannot listen on {address}"));
    let ann = site.user(&["ann"]).await;
    let stream = events(&ann, ann.create(&[("kind", "lines"), ("a.txt", "a")]).await.is(201).task().id).await;
    site.server.stop().await;
    assert!(stream.text().await.unwrap().starts_with("event: task"));
}

#[tokio::test]
async fn on_the_embedded_default_serve_works_too_and_dev_finds_a_port_and_keeps_its_token_to_itself() {
    let rig = prepared(CONFIG).await;
    let embedded = |args: &[&str]| {
        let mut command = rig.command(args);
        command.env_remove("TEMPORAL_ADDRESS");
        command
    };
    let server = Listening::start(&mut embedded(&["serve"])).await;
    let ann = server.client(rig.cli(&["user", "add", "ann"]).await.exits(0).stdout.trim());
    assert_eq!(ann.run(&[("kind", "stock"), ("s.csv", STOCK)]).await.inserted, 2);

    // If this fails, the port is taken already.
    let _taken = TcpListener::bind("127.0.0.1:8080").await;
    let dev = Listening::as_given(&mut embedded(&["dev", "--json"])).await;
    assert!(dev.url.starts_with("http://127.0.0.1:") && !dev.url.ends_with(":8080"));
    let token = dev.facts["token"].as_str().unwrap();
    assert_eq!(dev.facts["workbench"], format!("{}/#token={token}", dev.url));
    assert_eq!(dev.client(token).get("/me").await.is(200).json()["id"], "tester");
    server.client(token).get("/me").await.is(401);
    dev.stop().await;
    server.stop().await;
}
