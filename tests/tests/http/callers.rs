//! Who gets in.

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::Method;
use serde_json::{Value, json};

use crate::site::{CONFIG, Client, JWT_SECRET, STOCK, Site, send};

fn jwt(algorithm: Algorithm, secret: &str, claims: &Value) -> String {
    jsonwebtoken::encode(&Header::new(algorithm), claims, &EncodingKey::from_secret(secret.as_bytes()).unwrap())
        .unwrap()
}

fn in_seconds(seconds: i64) -> i64 {
    chrono::Utc::now().timestamp() + seconds
}

fn ann_in(site: &Site, scope: &Value) -> Client {
    let claims = json!({ "sub": "ann", "scope": scope, "exp": in_seconds(3600) });
    site.server.client(&jwt(Algorithm::HS256, JWT_SECRET, &claims))
}

/// The routes come from the OpenAPI document, so that a new one cannot be left out.
#[tokio::test]
async fn every_route_refuses_a_stranger_and_hides_another_owners_task() {
    let site = Site::working(CONFIG).await;
    let ann = site.user(&["ann", "--scope", "tenant=1"]).await;
    let held = ann.run(&[("kind", "stock"), ("confirm", "true"), ("undoable", "true"), ("s.csv", STOCK)]).await;
    let scopes = [json!({ "tenant": 2 }), json!({}), json!({ "tenant": 1, "region": "north" })];
    let mut others = Vec::from(scopes.map(|scope| ann_in(&site, &scope)));
    others.push(site.user(&["bob", "--scope", "tenant=1"]).await);
    let strangers = ["", "wb_0000", "not.a.jwt"].map(|token| site.server.client(token));

    let document = strangers[0].page("/openapi.json").await.is(200).json();
    assert_eq!(document["components"]["schemas"]["Language"]["enum"], json!(["en", "zh"]));
    let mut tried = (0, 0);
    for (route, operations) in document["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            let method: Method = method.to_uppercase().parse().unwrap();
            let path = route.replace("{id}", &held.id.to_string()).replace("{kind}", "stock");
            for stranger in &strangers {
                let reply = send(stranger.request(method.clone(), &path)).await.refuses(401, "token");
                assert_eq!(reply.header("www-authenticate"), "Bearer");
            }
            tried.0 += 1;
            for other in others.iter().filter(|_| route.contains("{id}")) {
                send(other.request(method.clone(), &path))
                    .await
                    .refuses(404, &format!("task {} was not found", held.id));
                tried.1 += 1;
            }
        }
    }
    assert_eq!(tried, (26, 4 * 18));
    for other in others {
        assert_eq!(other.get("").await.json(), json!([]));
    }
    assert_eq!(ann.settled(held.id).await, held);
}

#[tokio::test]
async fn one_name_has_separate_tasks_keys_and_warnings_in_each_scope() {
    let site = Site::working(CONFIG).await;
    let scopes = [json!({}), json!({ "tenant": "1" }), json!({ "tenant": "1", "region": "north" })];
    let (callers, mut ids) = (scopes.each_ref().map(|scope| ann_in(&site, scope)), Vec::new());
    for ann in &callers {
        let creation = ann.creation(&[("kind", "stock"), ("s.csv", STOCK)]).header("idempotency-key", "same");
        let task = ann.settled(send(creation).await.is(201).task().id).await;
        assert_eq!(task.warnings, [""; 0]);
        ids.push(task.id);
    }
    for (ann, own) in callers.iter().zip(&ids) {
        assert_eq!(ann.get("").await.each("id"), [*own]);
        for id in &ids {
            ann.get(&format!("/{id}")).await.is(if id == own { 200 } else { 404 });
        }
    }
    // The command line trusts its caller, so it sees all. What it starts stays in the task's scope.
    assert_eq!(site.rig.cli(&["list", "--owner", "ann", "--json"]).await.exits(0).json().as_array().unwrap().len(), 3);
    let retry = site.rig.cli(&["retry", &ids[1].to_string(), "--owner", "ann", "--json"]).await.exits(4).json();
    assert_eq!(retry["scope"], scopes[1]);
    callers[0].get(&format!("/{}", retry["id"])).await.is(404);
    callers[1].get(&format!("/{}", retry["id"])).await.is(200);
}

#[tokio::test]
async fn the_task_limit_names_nothing_of_another_scope() {
    let site = Site::idle(&format!("engine.task_limit = 1\n{CONFIG}")).await;
    let form = [("kind", "stock"), ("s.csv", STOCK)];
    ann_in(&site, &json!({ "tenant": 7 })).create(&form).await.is(201);
    let refusal = ann_in(&site, &json!({ "tenant": 8 })).create(&form).await.is(409).json();
    assert_eq!(refusal["detail"], "ann already has 1 unfinished tasks; wait for one to end, or cancel one");
}

#[tokio::test]
async fn a_token_is_printed_alone_stored_hashed_and_revocable() {
    let Site { rig, server } = &Site::idle(CONFIG).await;
    let printed = rig.cli(&["user", "add", "ann", "--role", "payroll", "--scope", "tenant=7"]).await.exits(0).stdout;
    let ann = server.client(printed.strip_suffix('\n').unwrap());
    let me = ann.get("/me").await.is(200).json();
    assert_eq!(
        (&me["id"], &me["roles"], &me["scope"]),
        (&json!("ann"), &json!(["payroll"]), &json!({ "tenant": "7" }))
    );
    assert_eq!(rig.count(&format!("waybill.sys_user WHERE token_sha256 = sha256('{}')", ann.token)).await, 1);
    let listed = rig.cli(&["user", "list", "--json"]).await.exits(0).json();
    assert_eq!(listed, json!([{ "name": "ann", "roles": ["payroll"], "scope": { "tenant": "7" } }]));

    for (name, cause) in
        [("feed:depot", "a feed's owner"), ("ann", "exists"), ("", "1 to 255"), ("role:payroll", "another name")]
    {
        assert_eq!(rig.cli(&["user", "add", name]).await.exits(1).says(cause).stdout, "");
    }
    rig.cli(&["user", "remove", "ann"]).await.exits(0);
    ann.get("/me").await.refuses(401, "token");
    rig.cli(&["user", "remove", "ann"]).await.exits(1).says("there is no user ann");
}

#[tokio::test]
async fn a_jwt_carries_owner_roles_and_scope() {
    let site = Site::working(&format!(
        "{CONFIG}[kinds.mine]\ntable = 'stock'\nonly = '*'\nscope = ['tenant']\nallow = ['role:a']"
    ))
    .await;
    let claims =
        json!({ "sub": "7", "roles": ["a"], "scope": { "tenant": 42 }, "aud": "waybill", "exp": in_seconds(3600) });
    let user = site.server.client(&jwt(Algorithm::HS256, JWT_SECRET, &claims));
    let task = user.run(&[("kind", "mine"), ("s.csv", "sku,tenant\nA,\nB,1\n")]).await;
    assert_eq!(task.created_by, "7");
    assert_eq!(site.rig.rows("SELECT sku, tenant FROM stock").await, ["A|42"]);
}

#[tokio::test]
async fn a_jwt_that_is_expired_endless_foreign_or_odd_is_refused() {
    let site = Site::idle(CONFIG).await;
    let (exp, signed) = (in_seconds(3600), |claims| jwt(Algorithm::HS256, JWT_SECRET, &claims));
    let good = json!({ "sub": "ann", "exp": exp });
    site.server.client(&signed(good.clone())).get("/me").await.is(200);
    let tokens = [
        signed(json!({ "sub": "ann" })),
        signed(json!({ "sub": "ann", "exp": in_seconds(-30) })),
        signed(json!({ "sub": "ann", "exp": exp, "nbf": exp - 1 })),
        signed(json!({ "sub": "ann", "exp": exp, "aud": "billing" })),
        signed(json!({ "exp": exp })),
        signed(json!({ "sub": "", "exp": exp })),
        signed(json!({ "sub": "a\0", "exp": exp })),
        signed(json!({ "sub": "ann", "exp": exp, "scope": { "tenant": null } })),
        signed(json!({ "sub": "ann", "exp": exp, "scope": ["tenant=7"] })),
        jwt(Algorithm::HS512, JWT_SECRET, &good),
        jwt(Algorithm::HS256, "another secret of thirty-two bytes", &good),
    ];
    for token in tokens {
        site.server.client(&token).get("/me").await.refuses(401, "token");
    }
    let mut weak = site.rig.command(&["serve", "--listen", "127.0.0.1:0"]);
    waybill_tests::Process::spawn(weak.env("WAYBILL_JWT_SECRET", "short")).output().await.exits(1).says("32 or more");
}
