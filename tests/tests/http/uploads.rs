//! Forms that are out of order, too large, too many or broken.

use reqwest::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use waybill_tests::{until, within};

use crate::site::{API, CONFIG, Client, STOCK, Site, send};

const KIND: &str = "--b\r\nContent-Disposition: form-data; name=\"kind\"\r\n\r\nstock\r\n";
const FILE: &str = "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"s.csv\"\r\n\r\n";
const MIB: usize = 1 << 20;

/// Sends the beginning of a form that never ends: one of 1 GiB, or with `chunked` one of no stated length.
async fn begin(client: &Client, beginning: &str, chunked: bool) -> TcpStream {
    let mut stream = TcpStream::connect(client.url.trim_start_matches("http://")).await.unwrap();
    let length =
        if chunked { "Transfer-Encoding: chunked\r\n\r\n40000000\r\n" } else { "Content-Length: 1073741824\r\n\r\n" };
    let head = format!(
        "POST {API} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\
         Content-Type: multipart/form-data; boundary=b\r\n{length}",
        client.token
    );
    // The server may answer, and close, before it has all.
    let _ = stream.write_all(format!("{head}{beginning}").as_bytes()).await;
    stream
}

async fn status(mut stream: TcpStream) -> u16 {
    let mut line = [0; 12];
    within("an answer", stream.read_exact(&mut line)).await.unwrap();
    String::from_utf8_lossy(&line[9..]).parse().unwrap()
}

#[tokio::test]
async fn the_file_may_come_before_the_fields_that_say_how_to_read_it() {
    let site = Site::working(CONFIG).await;
    let fields = [
        ("s.csv", "Article;count\nA;1\nB;NIL\n"),
        ("headers", r#"{"Article":"sku"}"#),
        ("sheet", ""),
        ("params", r#"{"null":"NIL"}"#),
        ("kind", "stock"),
    ];
    assert_eq!(site.user(&["ann"]).await.run(&fields).await.inserted, 2);
    assert_eq!(site.rig.rows("SELECT sku, count FROM stock ORDER BY 1").await, ["A|1", "B|"]);
}

#[tokio::test]
async fn a_form_that_is_refused_after_its_file_leaves_no_task_and_no_file() {
    let site = Site::idle(CONFIG).await;
    let (ann, long) = (site.user(&["ann"]).await, "x".repeat(65 << 10));
    let stock = ("kind", "stock");
    let refusals: [(&[(&str, &str)], _, _); 12] = [
        (&[], 422, "`kind` is missing"),
        (&[stock, stock], 422, "`kind` is given twice"),
        (&[stock, ("t.csv", STOCK)], 422, "`file` is given twice"),
        (&[("kind", "lines")], 422, "end in .txt"),
        (&[("kind", "report")], 422, "no file"),
        (&[stock, ("rate", "0")], 422, "`rate`"),
        (&[stock, ("confirm", "perhaps")], 422, "`confirm`"),
        (&[stock, ("language", "tlh")], 422, "en, zh"),
        (&[stock, ("encoding", "runes")], 422, "an encoding"),
        (&[stock, ("params", "[1]")], 422, "`params`"),
        (&[stock, ("sheet", "a"), ("params", r#"{"sheet":"b"}"#)], 422, "both"),
        (&[stock, ("sheet", &long)], 413, "64 KiB"),
    ];
    for (fields, status, detail) in refusals {
        ann.create(&[&[("s.csv", STOCK)], fields].concat()).await.refuses(status, detail);
    }
    ann.create(&[stock]).await.refuses(422, "needs a file");
    send(ann.request(Method::POST, API).json(&"stock")).await.refuses(400, "multipart/form-data");
    for body in [format!("{KIND}{FILE}{STOCK}"), format!("{FILE}{STOCK}\r\n{KIND}"), "no form".into()] {
        let cut_short = ann.request(Method::POST, API).header("content-type", "multipart/form-data; boundary=b");
        send(cut_short.body(body)).await.refuses(400, "broke off");
    }
    site.assert_nothing_is_kept().await;
}

#[tokio::test]
async fn an_oversized_upload_is_refused_without_being_read_to_its_end() {
    let site = Site::idle(&format!("{CONFIG}[limits]\nfile_bytes = 1000")).await;
    let (ann, over) = (site.user(&["ann"]).await, "x".repeat(1001));
    assert_eq!(status(begin(&ann, &format!("{KIND}{FILE}"), false).await).await, 413);
    assert_eq!(status(begin(&ann, &format!("{KIND}{FILE}{over}"), true).await).await, 413);
    // `lines` takes larger files, so this one is measured once its kind is known.
    ann.create(&[("s.csv", &over), ("kind", "stock")]).await.refuses(413, "1000 bytes");
    site.assert_nothing_is_kept().await;
    ann.create(&[("kind", "stock"), ("s.csv", &over[1..])]).await.is(201);
}

#[tokio::test]
async fn a_body_without_boundaries_is_refused_and_not_hoarded() {
    let site = Site::idle(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    for beginning in ["", "--b\r\nContent-Disposition: "] {
        assert_eq!(status(begin(&ann, &format!("{beginning}{}", "x".repeat(4 * MIB)), true).await).await, 400);
    }
}

#[tokio::test]
async fn an_upload_reaches_the_store_as_it_comes_and_goes_when_its_client_does() {
    let site = Site::idle(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    let (within_the_file, after_it) =
        (format!("{KIND}{FILE}{}", "x".repeat(12 * MIB)), format!("{FILE}{STOCK}\r\n{KIND}"));
    for beginning in [within_the_file, after_it] {
        let stream = begin(&ann, &beginning, false).await;
        until("the upload to reach the store", async || !site.rig.stored("").is_empty()).await;
        drop(stream);
        until("the upload to be deleted", async || site.rig.stored("").is_empty()).await;
    }
    site.assert_nothing_is_kept().await;
}

#[tokio::test]
async fn the_twenty_first_task_is_refused_also_when_all_come_at_once() {
    let site = Site::idle(CONFIG).await;
    let (ann, fields) = (site.user(&["ann"]).await, [("kind", "stock"), ("s.csv", STOCK)]);
    let keyed = async || send(ann.creation(&fields).header("idempotency-key", "first")).await;
    keyed().await.is(201);
    let replies = futures::future::join_all((0..24).map(|_| ann.create(&fields))).await;
    let refused: Vec<_> = replies.into_iter().filter(|reply| reply.status != 201).collect();
    assert_eq!(refused.len(), 5);
    for reply in refused {
        assert_eq!(reply.refuses(409, "20 unfinished tasks").json()["code"], "too_many_tasks");
    }
    assert_eq!(status(begin(&ann, &format!("{KIND}{FILE}"), false).await).await, 409);
    keyed().await.is(200);
    assert_eq!((site.rig.count("waybill.sys_task").await, site.rig.stored("batch").len()), (20, 20));
}

#[tokio::test]
async fn a_job_takes_an_upload_and_a_template_syncs_in_one_transaction() {
    let config = format!(
        "{CONFIG}\n[kinds.list]\ntable = 'stock'\nonly = '*'\nmode = 'sync'\nmax_missing = 1\natomic = true\nallow = ['*']
         [jobs.sheet]\nallow = ['*']\nsteps = [{{ kind = 'list', file = '{{upload}}' }}]"
    );
    let site = Site::working(&config).await;
    let user = site.user(&["clerk"]).await;
    let kinds = user.get("/kinds").await.json();
    assert_eq!(kinds.as_array().unwrap().iter().find(|kind| kind["name"] == "sheet").unwrap()["input"], "file");
    user.create(&[("kind", "sheet")]).await.refuses(422, "needs a file");
    user.create(&[("kind", "sheet"), ("params", r#"{"upload": "s.csv"}"#)]).await.refuses(403, "part of a path");
    user.create(&[("kind", "list"), ("max_errors", "9"), ("s.csv", STOCK)]).await.refuses(422, "`max_errors` to 0");

    let job = user.run(&[("kind", "sheet"), ("s.csv", "sku,count\nA,1\nB,2\n")]).await;
    assert_eq!((job.status.as_str(), job.source_name.as_str()), ("succeeded", "s.csv"));
    let task = user.run(&[("kind", "list"), ("s.csv", "sku,count\nA,1\n")]).await;
    assert_eq!((task.unchanged, task.deleted, site.rig.count("stock").await), (1, 1, 1));
}
