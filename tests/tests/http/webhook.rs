//! The signed call when a task ends.

use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use waybill::http::axum::http::{HeaderMap, StatusCode};
use waybill::http::axum::routing::post;
use waybill::http::axum::{self, Router};
use waybill_tests::{until, verified, within};

use crate::site::{CONFIG, Listening, STOCK, Site};

const SECRET: &str = "the receiver's secret";

#[tokio::test]
async fn the_webhook_is_signed_and_a_new_worker_goes_on_with_a_failed_one() {
    let (calls, mut called) = mpsc::unbounded_channel();
    let receive = async move |headers: HeaderMap, body: String| {
        let (answer, answered) = oneshot::channel();
        calls.send((verified(&headers, &body, SECRET), answer)).unwrap();
        answered.await.unwrap_or(StatusCode::GONE)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/ended", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/ended", post(receive))).into_future());

    // The variable goes before the file.
    let site = Site::idle(&format!("{CONFIG}[webhook]\nurl = '{url}'\nsecret = 'not the one that counts'")).await;
    let worker = async || Listening::start(site.rig.command(&["worker"]).env("WAYBILL_WEBHOOK_SECRET", SECRET)).await;
    let (ann, mut first) = (site.user(&["ann"]).await, worker().await);
    let task = ann.run(&[("kind", "stock"), ("s.csv", STOCK)]).await;
    let (refused, answer) = within("the first call", called.recv()).await.unwrap();
    assert_eq!(refused["type"], "task.ended");
    assert_eq!(refused["task"], serde_json::to_value(&task).unwrap());
    answer.send(StatusCode::INTERNAL_SERVER_ERROR).unwrap();
    let (repeated, _unanswered) = within("the second call", called.recv()).await.unwrap();
    first.process.kill().await.unwrap();

    // The dead worker's claim would run out by itself, half a minute later.
    site.rig.sql("UPDATE waybill.sys_announcement SET due_at = now()").await;
    let second = worker().await;
    let (delivered, answer) = within("the next worker's call", called.recv()).await.unwrap();
    answer.send(StatusCode::NO_CONTENT).unwrap();
    assert_eq!((&repeated, &delivered), (&refused, &refused));
    until("the delivery to be recorded", async || site.rig.count("waybill.sys_announcement").await == 0).await;
    second.stop().await;
}
