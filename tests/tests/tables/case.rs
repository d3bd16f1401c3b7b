//! Imports through the command line, into a table that is called `t` unless a template says otherwise.

use serde_json::{Value, json};
use sqlx::{Postgres, Row, Transaction};
use url::Url;
use waybill_tests::{Output, Rig, scripted, until};

pub struct Case {
    pub rig: Rig,
}

/// A task that has ended or is held, or the result of a check.
#[derive(Debug)]
pub struct Load {
    pub task: Value,
    pub failures: Vec<Failed>,
    pub receipts: Vec<Receipt>,
}

#[derive(Debug)]
pub struct Failed {
    pub row: i64,
    pub stage: String,
    pub message: String,
    pub codes: Vec<String>,
    pub display: Option<String>,
    pub location: String,
}

#[derive(Debug)]
pub struct Receipt {
    pub key: String,
    pub outcome: String,
    pub result_id: Option<String>,
}

impl Case {
    pub async fn new(ddl: &str) -> Self {
        let rig = Rig::working().await;
        rig.sql(ddl).await;
        Self { rig }
    }

    /// Its worker has read the template too, as one with a hook or a writer needs.
    pub async fn configured(ddl: &str, template: &str) -> Self {
        let case = Self { rig: Rig::new().await };
        case.sql(ddl).await;
        case.prepare(template, "");
        case.rig.start(scripted()).await;
        case
    }

    /// Waybill connects as an ordinary role, for which `{role}` stands in the statements.
    pub async fn as_role(ddl: &str) -> Self {
        let mut rig = Rig::new().await;
        let role = rig.row("SELECT current_database()").await;
        rig.sql(&format!("CREATE ROLE {role} LOGIN PASSWORD 'test'; GRANT CREATE ON DATABASE {role} TO {role}")).await;
        rig.sql(&ddl.replace("{role}", &role)).await;
        let mut url = Url::parse(&rig.database_url).unwrap();
        url.set_username(&role).and_then(|()| url.set_password(Some("test"))).unwrap();
        rig.database_url = url.into();
        rig.start(scripted()).await;
        Self { rig }
    }

    pub async fn sql(&self, sql: &str) {
        self.rig.sql(sql).await;
    }

    /// Each row as PostgreSQL prints a record, without the brackets.
    pub async fn rows(&self, query: &str) -> Vec<String> {
        self.rig.rows(&format!("SELECT left(substr(r::text, 2), -1) FROM ({query}) r")).await
    }

    pub async fn import(&self, template: &str, csv: &str) -> Load {
        self.import_with(template, csv, &[]).await
    }

    pub async fn import_with(&self, template: &str, csv: &str, args: &[&str]) -> Load {
        self.load(self.submit(template, csv, args).await).await
    }

    /// Imports a file that is in the folder.
    pub async fn import_file(&self, name: &str, args: &[&str]) -> Load {
        self.load(self.rig.cli(&[&["import", name, "--table", "t", "--json"], args].concat()).await).await
    }

    /// What is said of an import that gets no task.
    pub async fn refusal(&self, template: &str, args: &[&str]) -> String {
        let tasks = self.rig.count("waybill.sys_task").await;
        let refused = self.submit(template, "a\n1\n", args).await.exits(1);
        assert_eq!(self.rig.count("waybill.sys_task").await, tasks);
        refused.stderr
    }

    /// Runs a verb such as `undo` on a task.
    pub async fn then(&self, verb: &str, load: &Load) -> Load {
        self.load(self.rig.cli(&[verb, &load.task["id"].to_string(), "--json"]).await).await
    }

    pub async fn undo(&self, load: &Load) -> Load {
        self.then("undo", load).await
    }

    /// Its failures are the first hundred.
    pub async fn check(&self, template: &str, csv: &str) -> Load {
        self.prepare(template, csv);
        let task = self.rig.cli(&["check", "rows.csv", "--kind", "rows", "--json"]).await.json();
        let failures = task["failures"].as_array().unwrap().iter().map(Failed::from).collect();
        Load { task, failures, receipts: Vec::new() }
    }

    /// Commits once another transaction waits for this one's rows.
    pub async fn commit_when_awaited(&self, rival: Transaction<'_, Postgres>) {
        let waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'";
        until("the task to wait for a row", async || self.rig.count(waiting).await > 0).await;
        rival.commit().await.unwrap();
    }

    fn prepare(&self, template: &str, csv: &str) {
        let table =
            if template.starts_with("table =") || template.starts_with("writer =") { "" } else { "table = 't'" };
        self.rig.config(&format!("[kinds.rows]\n{table}\n{template}"));
        self.rig.file("rows.csv", csv);
    }

    async fn submit(&self, template: &str, csv: &str, args: &[&str]) -> Output {
        self.prepare(template, csv);
        self.rig.cli(&[&["submit", "rows", "rows.csv", "--json"], args].concat()).await
    }

    async fn load(&self, output: Output) -> Load {
        let task = output.json();
        let sql = "SELECT to_json(d) FROM waybill.sys_task_detail d
                   WHERE task_id = $1 AND (status = 'failed' OR outcome IS NOT NULL) ORDER BY item_no";
        let details = sqlx::query(sql).bind(task["id"].as_i64()).fetch_all(&self.rig.db).await.unwrap();
        let (failed, written): (Vec<Value>, Vec<Value>) =
            details.iter().map(|row| row.get::<Value, _>(0)).partition(|detail| detail["status"] == json!("failed"));
        let receipt = |detail: &Value| Receipt {
            key: text(&detail["idempotency_key"]).unwrap(),
            outcome: text(&detail["outcome"]).unwrap(),
            result_id: text(&detail["result_id"]),
        };
        Load {
            task,
            failures: failed.iter().map(Failed::from).collect(),
            receipts: written.iter().map(receipt).collect(),
        }
    }
}

/// A file of the column `n`, from 1.
pub fn numbers(count: u32) -> String {
    (1..=count).fold("n\n".to_owned(), |file, n| format!("{file}{n}\n"))
}

/// The same with a `qty` of 1 in each row.
pub fn quantities(count: u32) -> String {
    (1..=count).fold("n,qty\n".to_owned(), |file, n| format!("{file}{n},1\n"))
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

impl From<&Value> for Failed {
    fn from(detail: &Value) -> Self {
        Self {
            row: detail["item_no"].as_i64().unwrap(),
            stage: text(&detail["stage"]).unwrap(),
            message: text(&detail["message"]).unwrap(),
            codes: detail["problems"].as_array().unwrap().iter().filter_map(|problem| text(&problem["code"])).collect(),
            display: text(&detail["display_data"]),
            location: text(&detail["source_location"]).unwrap(),
        }
    }
}

impl Load {
    /// Inserted, updated, unchanged.
    pub fn counts(&self) -> [i64; 3] {
        ["inserted", "updated", "unchanged"].map(|name| self.task[name].as_i64().unwrap_or_else(|| panic!("{self:#?}")))
    }

    pub fn deleted(&self) -> i64 {
        self.task["deleted"].as_i64().unwrap()
    }

    /// Each failed row's number and message.
    pub fn messages(&self) -> Vec<(i64, &str)> {
        self.failures.iter().map(|failed| (failed.row, failed.message.as_str())).collect()
    }

    /// The same with its codes, and `write:` before those that the precheck did not foresee.
    pub fn codes(&self) -> Vec<String> {
        let stage = |failed: &Failed| if failed.stage == "processing" { "write:" } else { "" };
        self.failures
            .iter()
            .map(|failed| format!("{} {}{}", failed.row, stage(failed), failed.codes.join(",")))
            .collect()
    }

    pub fn error(&self) -> &str {
        self.task["error_message"].as_str().unwrap_or_else(|| panic!("the task has no error: {self:#?}"))
    }

    /// The codes of the questions that it asks.
    pub fn questions(&self) -> Vec<&str> {
        self.task["error_data"]["questions"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|it| it["code"].as_str())
            .collect()
    }

    pub fn warnings(&self) -> String {
        self.task["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
    }
}
