//! The router inside a Rust host, and pages of other sites.

use reqwest::Method;
use tokio::net::TcpListener;
use waybill::Owner;
use waybill::http::axum::http::request::Parts;
use waybill::http::axum::{self, BoxError, Router};
use waybill::http::{Authenticator, router};
use waybill_tests::{Rig, scripted};

use crate::site::{API, CONFIG, Client, STOCK, prepared, send};

const TRUSTED: &str = "https://app.example.com";

struct Cookies;

impl Authenticator for Cookies {
    async fn authenticate(&self, request: &Parts) -> Result<Option<Owner>, BoxError> {
        match request.headers.get("cookie").map(|cookie| cookie.to_str()).transpose()? {
            Some("broken") => Err("a secret of the session store".into()),
            name => Ok(name.map(Owner::new)),
        }
    }
}

async fn host() -> (Rig, Client) {
    let rig = prepared(&format!("{CONFIG}[http]\norigins = ['{TRUSTED}/']")).await;
    let app = Router::new().nest("/imports", router(rig.start(scripted()).await, Cookies));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/imports", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    (rig, Client::new(&url, ""))
}

#[tokio::test]
async fn a_host_mounts_the_router_with_its_own_authenticator() {
    let (rig, client) = host().await;
    let create =
        async |cookie| send(client.creation(&[("kind", "stock"), ("s.csv", STOCK)]).header("cookie", cookie)).await;
    client.get("").await.refuses(401, "token");
    assert!(!create("broken").await.refuses(503, "try again").text().contains("secret"));
    assert_eq!(create("ann").await.is(201).task().created_by, "ann");
    waybill_tests::until("the rows", async || rig.count("stock").await == 2).await;

    assert!(client.page("").await.is(200).text().contains(r#"src="./imports/workbench/page.js""#));
    assert_eq!(
        client.page("/workbench/page.js").await.is(200).header("content-type"),
        "text/javascript; charset=utf-8"
    );
    client.page("/nothing").await.refuses(404, "no such route");
}

#[tokio::test]
async fn only_the_configured_origins_may_call_from_another_site() {
    let (_rig, client) = host().await;
    for (origin, granted, asked, created) in [(TRUSTED, TRUSTED, 204, 201), ("https://other.example.com", "", 401, 403)]
    {
        let preflight = send(client.request(Method::OPTIONS, API).header("origin", origin)).await.is(asked);
        assert_eq!(preflight.header("access-control-allow-origin"), granted);
        let form = client.creation(&[("kind", "lines"), ("a.txt", "a")]).header("cookie", "ann");
        let reply = send(form.header("origin", origin).header("sec-fetch-site", "cross-site")).await.is(created);
        assert_eq!((reply.header("access-control-allow-origin"), reply.header("vary")), (granted, "origin"));
    }
}

#[tokio::test]
async fn what_is_no_origin_is_refused_with_its_line() {
    let rig = Rig::new().await;
    for origin in ["*", "https://*.example.com", "https://app.example.com/path"] {
        rig.config(&format!("[http]\norigins = ['{origin}']"));
        rig.cli(&["serve", "--listen", "127.0.0.1:0"]).await.exits(1).says("line 2").says("is not an origin");
    }
}
