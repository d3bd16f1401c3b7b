//! A running server, and its clients.

use std::process::Stdio;

use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use waybill::Task;
use waybill_tests::{Rig, scripted, until, within};

pub const API: &str = "/api-backend/system/batchJob";
pub const JWT_SECRET: &str = "a secret of at least thirty-two bytes";
pub const STOCK: &str = "sku,count\nA,1\nB,many\nC,3\n";
pub const CONFIG: &str = r#"
    [kinds.stock]
    table = "stock"
    only = "*"
    mode = "upsert"
    scope = []
    allow = ["*"]

    [kinds.payroll]
    table = "stock"
    only = "*"
    allow = ["role:payroll", "boss"]

    [kinds.report]
    query = "SELECT * FROM stock WHERE count >= :least ORDER BY sku"
    params.least = "integer"
    scope = []
    allow = ["*"]

    [kinds.demo_excel]
    allow = []

    [kinds.demo_zip]
    allow = []

    [kinds.lines]
    allow = ["*"]

    [kinds.echo]
    allow = ["*"]
"#;

/// A process of the program that listens. It is killed on drop.
pub struct Listening {
    pub process: Child,
    pub url: String,
    /// What it printed.
    pub facts: Value,
}

impl Listening {
    pub async fn start(command: &mut Command) -> Self {
        command.args(["--json", "--listen", "127.0.0.1:0"]);
        Self::as_given(command).await
    }

    pub async fn as_given(command: &mut Command) -> Self {
        let command = command.env("WAYBILL_LOG", "error,temporalio=off").stdout(Stdio::piped());
        let mut process = command.kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let line = within("a server to listen", lines.next_line()).await.unwrap().expect("the server did not start");
        let facts: Value = serde_json::from_str(&line).unwrap();
        Self { process, url: facts["url"].as_str().unwrap().into(), facts }
    }

    pub fn client(&self, token: &str) -> Client {
        Client::new(&self.url, token)
    }

    /// Sends SIGTERM, and asserts a clean exit.
    pub async fn stop(mut self) {
        let id = nix::unistd::Pid::from_raw(self.process.id().unwrap() as i32);
        nix::sys::signal::kill(id, nix::sys::signal::SIGTERM).unwrap();
        assert!(within("the server to stop", self.process.wait()).await.unwrap().success());
    }
}

pub struct Site {
    pub server: Listening,
    pub rig: Rig,
}

impl Site {
    /// A server with no worker, so that tasks stay queued.
    pub async fn idle(config: &str) -> Self {
        let rig = prepared(config).await;
        Self { server: Listening::start(rig.command(&["serve"]).env("WAYBILL_JWT_SECRET", JWT_SECRET)).await, rig }
    }

    pub async fn working(config: &str) -> Self {
        let site = Self::idle(config).await;
        site.rig.start(scripted()).await;
        site
    }

    /// The same with these tables too.
    pub async fn with_tables(config: &str, tables: &str) -> Self {
        let rig = prepared(config).await;
        rig.sql(tables).await;
        rig.start(scripted()).await;
        Self { server: Listening::start(&mut rig.command(&["serve"])).await, rig }
    }

    /// A client of a new user, with these arguments to `waybill user add`.
    pub async fn user(&self, args: &[&str]) -> Client {
        self.server.client(self.rig.cli(&[&["user", "add"], args].concat()).await.exits(0).stdout.trim())
    }

    pub async fn assert_nothing_is_kept(&self) {
        assert_eq!(self.rig.count("waybill.sys_task").await, 0);
        assert_eq!(self.rig.stored(""), [] as [std::path::PathBuf; 0]);
    }
}

/// A rig with a ledger, this configuration and the table `stock`.
pub async fn prepared(config: &str) -> Rig {
    let rig = Rig::new().await;
    rig.sql("CREATE TABLE stock (sku text PRIMARY KEY, count integer, tenant integer)").await;
    rig.config(config);
    rig.service(scripted()).await;
    rig
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub url: String,
    /// Empty for a stranger.
    pub token: String,
}

impl Client {
    pub fn new(url: &str, token: &str) -> Self {
        waybill_ledger::choose_tls_provider();
        let http = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).timeout(waybill_tests::DEADLINE);
        Self { http: http.build().unwrap(), url: url.into(), token: token.into() }
    }

    /// A request to any path of the server.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    pub async fn page(&self, path: &str) -> Reply {
        send(self.request(Method::GET, path)).await
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.page(&format!("{API}{path}")).await
    }

    pub async fn apply(&self, id: i64, verb: &str) -> Reply {
        send(self.request(Method::POST, &format!("{API}/{id}/{verb}"))).await
    }

    pub async fn revise(&self, id: i64, revision: Value) -> Reply {
        send(self.request(Method::POST, &format!("{API}/{id}/retry")).json(&revision)).await
    }

    /// Retries with these changes, and waits for the new task's end or hold.
    pub async fn revised(&self, id: i64, revision: Value) -> Task {
        self.settled(self.revise(id, revision).await.is(201).task().id).await
    }

    pub fn creation(&self, fields: &[(&str, &str)]) -> RequestBuilder {
        self.request(Method::POST, API).multipart(form(fields))
    }

    pub async fn create(&self, fields: &[(&str, &str)]) -> Reply {
        send(self.creation(fields)).await
    }

    /// Creates a task, and waits for its end or its hold.
    pub async fn run(&self, fields: &[(&str, &str)]) -> Task {
        self.settled(self.create(fields).await.is(201).task().id).await
    }

    pub async fn settled(&self, id: i64) -> Task {
        let read = async || self.get(&format!("/{id}")).await.is(200).task();
        let is_settled = |task: Task| task.status.is_final() || task.hold.is_some();
        until("the task to end or hold", async || is_settled(read().await)).await;
        read().await
    }
}

/// A revision that changes one cell.
pub fn edit(item_no: i64, header: &str, value: &str) -> Value {
    json!({ "edits": [{ "item_no": item_no, "header": header, "value": value }] })
}

/// A field whose name has a dot is the upload of a file of that name.
fn form(fields: &[(&str, &str)]) -> Form {
    fields.iter().fold(Form::new(), |form, (name, text)| match name.contains('.') {
        true => form.part("file", Part::text(text.to_string()).file_name(name.to_string())),
        false => form.text(name.to_string(), text.to_string()),
    })
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub bytes: Vec<u8>,
}

pub async fn send(request: RequestBuilder) -> Reply {
    let response: Response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Reply { status, headers, bytes: response.bytes().await.unwrap().into() }
}

impl Reply {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    /// Asserts an RFC 9457 refusal whose detail has this text.
    #[track_caller]
    pub fn refuses(self, status: u16, detail: &str) -> Self {
        let reply = self.is(status);
        assert_eq!(reply.header("content-type"), "application/problem+json");
        let problem = reply.json();
        assert_eq!(problem["status"], status);
        assert!(problem["title"].is_string() && problem["code"].is_string(), "{problem}");
        assert!(problem["detail"].as_str().unwrap().contains(detail), "{detail:?} is not in {problem}");
        reply
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap()
    }

    #[track_caller]
    pub fn task(&self) -> Task {
        serde_json::from_value(self.json()).unwrap()
    }

    /// One field of each object in an array.
    #[track_caller]
    pub fn each(&self, field: &str) -> Vec<Value> {
        self.json().as_array().unwrap().iter().map(|object| object[field].clone()).collect()
    }
}
