//! The tokens of an identity provider, which here is an issuer on loopback.

use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use waybill::http::axum::http::StatusCode;
use waybill::http::axum::routing::get;
use waybill::http::axum::{self, Json, Router};
use waybill_tests::{Process, until, within};

use crate::site::{CONFIG, Client, Site, prepared};

struct Key {
    header: Header,
    private: EncodingKey,
}

impl Key {
    async fn new(id: &str, algorithm: Algorithm) -> Self {
        let (kind, option) = match algorithm {
            Algorithm::RS256 => ("RSA", "rsa_keygen_bits:2048"),
            _ => ("EC", "ec_paramgen_curve:P-256"),
        };
        let made = Process::spawn(Command::new("openssl").args(["genpkey", "-algorithm", kind, "-pkeyopt", option]));
        let pem = made.output().await.exits(0).stdout;
        let read = if kind == "RSA" { EncodingKey::from_rsa_pem } else { EncodingKey::from_ec_pem };
        let mut header = Header::new(algorithm);
        header.kid = Some(id.into());
        Self { header, private: read(pem.as_bytes()).unwrap() }
    }

    fn public(&self) -> Value {
        let mut key = json!(Jwk::from_encoding_key(&self.private, self.header.alg).unwrap());
        key["kid"] = json!(self.header.kid);
        key
    }

    /// A good token, but for these claims. A null takes one out.
    fn sign(&self, changes: Value) -> String {
        let expiry = chrono::Utc::now().timestamp() + 3600;
        let mut claims = json!({ "iss": "https://id.example.com", "aud": ["imports"], "exp": expiry, "sub": "ann", "scope": "openid profile" });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        jsonwebtoken::encode(&self.header, &claims, &self.private).unwrap()
    }
}

#[derive(Default)]
struct Issuer {
    /// With none it is down.
    keys: Mutex<Vec<Value>>,
    fetches: AtomicUsize,
}

impl Issuer {
    /// The issuer, and the configuration that trusts it.
    async fn start(keys: &[&Key], claims: &str) -> (Arc<Self>, String) {
        let (issuer, listener) =
            (Arc::new(Self::default()), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
        issuer.publish(keys);
        let url = format!("http://{}/keys", listener.local_addr().unwrap());
        let shared = issuer.clone();
        let answer = async move || {
            shared.fetches.fetch_add(1, Ordering::Relaxed);
            let keys = shared.keys.lock().unwrap().clone();
            let status = if keys.is_empty() { StatusCode::BAD_GATEWAY } else { StatusCode::OK };
            (status, Json(json!({ "keys": ([vec![json!({ "kty": "of the future" })], keys].concat()) })))
        };
        tokio::spawn(axum::serve(listener, Router::new().route("/keys", get(answer))).into_future());
        let jwt = format!("[http.jwt]\njwks_url = '{url}'\nissuer = 'https://id.example.com'\naudience = 'imports'");
        (issuer, format!("{CONFIG}\n{jwt}\n{claims}"))
    }

    fn publish(&self, keys: &[&Key]) {
        *self.keys.lock().unwrap() = keys.iter().map(|key| key.public()).collect();
    }
}

#[tokio::test]
async fn both_algorithms_are_taken_and_the_keys_are_kept_until_they_rotate() {
    let (rsa, curve) = (Key::new("a", Algorithm::RS256).await, Key::new("b", Algorithm::ES256).await);
    let (issuer, config) = Issuer::start(&[], "").await;
    let site = Site::idle(&config).await;
    let me = async |key: &Key| site.server.client(&key.sign(json!({}))).get("/me").await;
    me(&rsa).await.refuses(503, "cannot be checked");

    issuer.publish(&[&rsa, &curve]);
    until("the issuer to be asked again", async || me(&rsa).await.status == 200).await;
    let fetches = issuer.fetches.load(Ordering::Relaxed);
    issuer.publish(&[]);
    for key in [&rsa, &curve, &rsa] {
        let caller = me(key).await.is(200).json();
        assert_eq!((&caller["id"], &caller["scope"]), (&json!("ann"), &json!({})));
    }
    assert_eq!(issuer.fetches.load(Ordering::Relaxed), fetches);

    let next = Key::new("c", Algorithm::ES256).await;
    issuer.publish(&[&next]);
    until("the new key to be taken", async || me(&next).await.status == 200).await;
    me(&curve).await.is(401);
}

#[tokio::test]
async fn the_named_claims_make_the_caller_and_the_log_says_why_a_token_is_refused() {
    let (key, forged) = (Key::new("a", Algorithm::ES256).await, Key::new("a", Algorithm::ES256).await);
    let claims =
        "owner_claim = 'email'\nroles_claim = 'realm_access.roles'\nscope_claims.tenant = 'https://example.com/org.id'";
    let rig = prepared(&Issuer::start(&[&key], claims).await.1).await;
    let mut serve = rig.command(&["serve", "--json", "--listen", "127.0.0.1:0"]);
    let mut server = serve
        .env("WAYBILL_LOG", "info")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut printed = BufReader::new(server.stdout.take().unwrap()).lines();
    let facts = within("the server to listen", printed.next_line()).await.unwrap().unwrap();
    let url = serde_json::from_str::<Value>(&facts).unwrap()["url"].as_str().unwrap().to_owned();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines();

    let with = |name: &str, value: Value| {
        let mut claims = json!({ "email": "ann@example.com", "realm_access": { "roles": ["payroll"] }, "https://example.com/org": { "id": 7 } });
        claims[name] = value;
        claims
    };
    let caller = Client::new(&url, &key.sign(with("sub", json!("1")))).get("/me").await.is(200).json();
    let expected = json!(["ann@example.com", ["payroll"], { "tenant": "7" }]);
    assert_eq!(json!([caller["id"], caller["roles"], caller["scope"]]), expected);

    let public_as_secret = EncodingKey::from_secret(key.public().to_string().as_bytes()).unwrap();
    let confused = Key { header: Header::new(Algorithm::HS256), private: public_as_secret };
    for (token, cause) in [
        (key.sign(with("exp", json!(1))), "it has expired"),
        (key.sign(with("iss", json!("https://other.example.com"))), "it is from another issuer"),
        (key.sign(with("aud", json!("billing"))), "it is for another audience"),
        (key.sign(with("aud", Value::Null)), "it has none of the claims `aud`, `client_id` and `azp`"),
        (key.sign(with("email", Value::Null)), "it has no text or whole number in the claim `email`"),
        (
            key.sign(with("https://example.com/org", Value::Null)),
            "its claim `https://example.com/org.id` gives no text",
        ),
        (forged.sign(with("sub", json!("1"))), "its signature is wrong"),
        (confused.sign(with("sub", json!("1"))), "this server takes no token that is signed with HS256"),
    ] {
        Client::new(&url, &token).get("/me").await.refuses(401, "token");
        let mut line = String::new();
        while !line.contains("a token was refused") {
            line = within("the log", log.next_line()).await.unwrap().unwrap();
        }
        assert!(line.contains(cause) && !line.contains(&token), "{cause:?} is not in: {line}");
    }
}

#[tokio::test]
async fn tokens_are_taken_as_providers_really_send_them_but_no_unverified_address() {
    let mut key = Key::new("a", Algorithm::ES256).await;
    let (_issuer, config) =
        Issuer::start(&[&Key::new("b", Algorithm::ES256).await, &key], "owner_claim = 'email'").await;
    let site = Site::idle(&config).await;
    key.header.kid = None;
    for (mut claims, status) in [
        (json!({ "email_verified": true }), 200),
        (json!({ "email": 41 }), 200),
        (json!({ "aud": null, "client_id": "imports" }), 200),
        (json!({ "aud": null, "azp": "imports" }), 200),
        (json!({ "aud": null, "client_id": "another" }), 401),
        (json!({ "aud": "another", "azp": "imports" }), 401),
        (json!({ "aud": null }), 401),
        (json!({ "email_verified": false }), 401),
        (json!({ "email_verified": "false" }), 401),
    ] {
        claims.as_object_mut().unwrap().entry("email").or_insert("ann@example.com".into());
        assert_eq!(site.server.client(&key.sign(claims.clone())).get("/me").await.status, status, "{claims}");
    }
}

#[tokio::test]
async fn keys_that_would_travel_in_the_clear_are_refused_at_start_up() {
    let rig = prepared(CONFIG).await;
    rig.config("[http.jwt]\njwks_url = 'http://id.example.com/keys'\nissuer = 'a'\naudience = 'b'");
    rig.cli(&["list"]).await.exits(1).says("line 2: `jwks_url` must be an https URL");
}
