//! Who may see a feed, and fix its files.

use reqwest::Method;
use serde_json::json;
use waybill_tests::until;

use crate::site::{API, CONFIG, STOCK, Site, send};

#[tokio::test]
async fn those_whom_a_feed_allows_fix_and_skip_its_files_and_can_start_nothing_else() {
    let feed = "[feeds.depot]\nfrom = '*.csv'\nkind = 'payroll'\nsettle = '0s'\nevery = '1d'\nallow = ['role:depot']";
    let site = Site::working(&format!("{CONFIG}{feed}")).await;
    let (ann, bob) = (site.user(&["ann", "--role", "depot"]).await, site.user(&["bob"]).await);
    let tenant = site.user(&["eve", "--role", "depot", "--scope", "tenant=7"]).await;
    for (name, content) in [("1.csv", STOCK), ("2.csv", "sku,count\nD,x\n"), ("3.csv", "sku,count\nE,5\n")] {
        site.rig.file(name, content);
    }
    let stuck_at = async |file: &str| {
        send(ann.request(Method::POST, &format!("{API}/feeds/depot/look"))).await.is(200);
        let obstacle = async || ann.get("/feeds").await.json()[0]["obstacles"][0].clone();
        until("the feed to be stuck", async || obstacle().await["file"] == file).await;
        obstacle().await["task_id"].as_i64().unwrap()
    };
    let id = stuck_at("1.csv").await;
    let metrics = site.user(&["scraper", "--role", "metrics"]).await.page("/metrics").await.text();
    for gauge in ["late{feed=\"depot\"} 0", "stuck{feed=\"depot\"} 1", "waiting_files{feed=\"depot\"} 2"] {
        assert!(metrics.contains(&format!("waybill_feed_{gauge}\n")), "{metrics}");
    }
    for stranger in [&bob, &tenant] {
        assert_eq!(stranger.get("/feeds").await.json(), json!([]));
        send(stranger.request(Method::POST, &format!("{API}/feeds/depot/skip")).json(&json!({ "file": "1.csv" })))
            .await
            .refuses(403, "no feed");
        send(stranger.request(Method::GET, &format!("{API}/{id}")).header("waybill-feed", "depot"))
            .await
            .refuses(403, "no feed");
    }
    // An earlier release took such a name.
    let namesake = site.user(&["namesake"]).await;
    site.rig.sql("UPDATE waybill.sys_user SET name = 'feed:depot' WHERE name = 'namesake'").await;
    namesake.get(&format!("/{id}")).await.is(401);
    ann.get(&format!("/{id}")).await.is(404);

    let as_feed = async |request: reqwest::RequestBuilder| send(request.header("waybill-feed", "depot")).await;
    assert_eq!(as_feed(ann.request(Method::GET, &format!("{API}/kinds"))).await.each("name"), ["payroll"]);
    as_feed(ann.creation(&[("kind", "payroll"), ("s.csv", STOCK)])).await.refuses(403, "only as the correction");
    let edits = json!({ "edits": [{ "item_no": 3, "header": "count", "value": "2" }] });
    as_feed(ann.request(Method::POST, &format!("{API}/{id}/retry")).json(&edits)).await.is(201);
    stuck_at("2.csv").await;
    send(ann.request(Method::POST, &format!("{API}/feeds/depot/skip")).json(&json!({ "file": "2.csv" }))).await.is(200);
    until("the last file", async || site.rig.count("stock").await == 4).await;
    assert_eq!(site.rig.row("SELECT sum(count) FROM stock").await, "11");
}
