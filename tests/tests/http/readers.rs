//! Those who may read other owners' tasks, and other owners' runs of a job that runs once.

use reqwest::Method;
use serde_json::json;

use crate::site::{CONFIG, STOCK, Site, send};

#[tokio::test]
async fn a_reader_reads_every_task_of_their_scope_and_changes_none() {
    let site = Site::working(&format!("{CONFIG}\n[http]\nreaders = ['role:support']")).await;
    let ann = site.user(&["ann", "--scope", "tenant=1"]).await;
    let task = ann.run(&[("kind", "stock"), ("undoable", "true"), ("s.csv", STOCK)]).await;
    let support = site.user(&["help", "--role", "support", "--scope", "tenant=1"]).await;
    let elsewhere = [
        site.user(&["other", "--role", "support", "--scope", "tenant=2"]).await,
        site.user(&["unscoped", "--role", "support"]).await,
    ];

    let document = support.page("/openapi.json").await.json();
    let mut tried = (0, 0);
    let routes = document["paths"].as_object().unwrap().iter().filter(|(route, _)| route.contains("{id}"));
    for (route, method) in
        routes.flat_map(|(route, it)| it.as_object().unwrap().keys().map(move |method| (route, method)))
    {
        let method: Method = method.to_uppercase().parse().unwrap();
        let path = route.replace("{id}", &task.id.to_string());
        let reply = send(support.request(method.clone(), &path)).await;
        if method == Method::GET && route.ends_with("/edits") {
            reply.refuses(403, "so are its edits");
        } else if method == Method::GET {
            assert_eq!(reply.status, send(ann.request(Method::GET, &path)).await.status, "{route}");
            tried.0 += 1;
        } else {
            reply.refuses(403, "may only read it");
            tried.1 += 1;
        }
        for other in &elsewhere {
            send(other.request(method.clone(), &path)).await.is(404);
        }
    }
    assert_eq!(tried, (9, 8));
    assert_eq!(support.get("/1").await.json()["actions"], json!([]));
    assert_eq!(support.get("/1/rows").await.json()["editable"], false);
    assert_eq!(ann.get("/1").await.task(), task);

    assert_eq!(support.get("").await.json(), json!([]));
    assert_eq!(support.get("?all=true").await.each("created_by"), ["ann"]);
    assert_eq!(elsewhere[0].get("?all=true").await.json(), json!([]));
    ann.get("?all=true").await.refuses(403, "only a reader");
}

#[tokio::test]
async fn no_other_way_of_reading_a_file_shows_a_reader_its_sensitive_values() {
    let kind = "[kinds.secret]\ntable = 'stock'\nonly = '*'\ncolumns.count.sensitive = true\nallow = ['*']";
    let site = Site::working(&format!("{CONFIG}\n{kind}\n[http]\nreaders = ['role:support']")).await;
    let (ann, support) = (site.user(&["ann"]).await, site.user(&["help", "--role", "support"]).await);
    let task =
        ann.run(&[("kind", "secret"), ("confirm", "true"), ("s.csv", "sku,count,n\nA,4711,1\nB,4712,2\n")]).await;
    let swapped = json!({ "headers": { "count": "tenant", "n": "count" } });
    for (client, reading) in [(&support, swapped.clone()), (&support, json!({ "header_row": 2 })), (&ann, swapped)] {
        let reading: String = url::form_urlencoded::byte_serialize(reading.to_string().as_bytes()).collect();
        let columns = client.get(&format!("/{}/columns?reading={reading}", task.id)).await.is(200).text();
        assert!(columns.contains("***") && !columns.contains("471"), "{columns}");
    }
}

#[tokio::test]
async fn another_owners_run_of_a_job_that_runs_once_is_neither_shown_nor_restarted() {
    let job = "[jobs.close]\nonce = true\nallow = ['*']\nsteps = [{ kind = 'echo', params = { say = '{say}' } }]";
    let site = Site::working(&format!("{CONFIG}\n{job}")).await;
    let (ann, bob) = (site.user(&["ann"]).await, site.user(&["bob"]).await);
    let form = [("kind", "close"), ("params", r#"{"say": "abort"}"#)];
    let failed = ann.run(&form).await;
    bob.create(&form).await.refuses(409, "another user has started it: it is job 1, and failed");
    assert_eq!(ann.get("/1").await.task(), failed);
    assert_eq!(ann.create(&form).await.task().execution, 2);
}
