//! Kinds whose input says what they do.
//!
//! [`Script`] takes one item a line, and writes the line to `sink`, which has no unique key. These lines are special:
//!
//! | in the precheck | |
//! |---|---|
//! | `bad` | fails the item |
//! | `corrupt` | fails the task |
//! | `precheck gate` | waits at the gate |
//!
//! | in processing, after the write | |
//! |---|---|
//! | `gate` | waits at the gate |
//! | `slow` | waits at the gate where the engine sees no lock, and so never gives way |
//! | `reject`, `abort`, `panic` | do that |
//! | `broken`, `read only` | passes on an error of PostgreSQL |
//! | `swallow` | ignores one |
//! | `commit` | commits the engine's transaction |
//! | `flaky`, `deadlock` | fail that way as long as `faults.remaining` lasts |
//! | `die` | ends the worker's process |
//!
//! `filter` writes nothing. With `keeps_context`, the context counts the items, and `sink.seen` has that count.

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sqlx::PgConnection;
use waybill::{
    Batch, Done, Error, Handler, InputMode, Item, Items, Kind, Owner, Processor, Result, Run, Selected, Source, Waybill,
};

use crate::gate::PASS;

pub(crate) const TABLES: &str = "
    CREATE SCHEMA IF NOT EXISTS script;
    CREATE TABLE IF NOT EXISTS script.sink (task_id bigint, item_no bigint, line text, seen bigint, at serial, xid xid8 DEFAULT pg_current_xact_id());
    CREATE TABLE IF NOT EXISTS script.manifests (name text PRIMARY KEY, body text NOT NULL, version integer NOT NULL DEFAULT 1);
    CREATE TABLE IF NOT EXISTS script.faults AS SELECT 0 AS remaining;
    CREATE SEQUENCE IF NOT EXISTS script.fingerprints";

/// The built-in kinds, `echo`, and scripts: `lines` (one item a transaction), `batches` (ten), `lanes` (ten, in four
/// lanes) and `manifest` (a reference to a row of `script.manifests`).
pub fn scripted() -> Waybill {
    Waybill::new()
        .processor(Script(Kind::new("lines").file(&["txt"])))
        .processor(Script(Kind::new("batches").file(&["txt"]).batch_size(10)))
        .processor(Script(Kind::new("lanes").file(&["txt"]).batch_size(10).lanes(4)))
        .processor(Script(Kind::new("manifest").reference()))
        .processor(waybill_processors::demo::DemoExcel)
        .processor(waybill_processors::demo::DemoZip)
        .handler(Echo(Kind::new("echo")))
}

pub struct Script(pub Kind);

impl Processor for Script {
    type Item = String;

    fn kind(&self) -> Kind {
        self.0.clone()
    }

    async fn authorize(&self, owner: &Owner) -> Result<()> {
        if owner.id == "banned" { Err(Error::reject("this owner is banned")) } else { Ok(()) }
    }

    async fn fingerprint(&self, db: &mut PgConnection, reference: &str) -> Result<String> {
        let sql = "SELECT body, nextval('script.fingerprints') FROM script.manifests WHERE name = $1";
        let body: String = sqlx::query_scalar(sql).bind(reference).fetch_one(db).await?;
        Ok(hex::encode(Sha256::digest(body)))
    }

    async fn stamp(&self, db: &mut PgConnection, reference: &str) -> Result<String> {
        let sql = "SELECT version::text FROM script.manifests WHERE name = $1";
        Ok(sqlx::query_scalar(sql).bind(reference).fetch_one(db).await?)
    }

    async fn precheck(&self, source: &Source, items: &mut Items<String>) -> Result<()> {
        let text = if self.0.input == InputMode::File {
            tokio::fs::read_to_string(source.file().await?).await?
        } else {
            let sql = "SELECT body FROM script.manifests WHERE name = $1";
            sqlx::query_scalar(sql).bind(source.reference()?).fetch_one(source.db()).await?
        };
        for (no, line) in (1..).zip(text.lines()) {
            let key = format!("line-{no}");
            match line {
                "bad" => items.push(Item::fail(no, key, "the line is bad")).await?,
                "corrupt" => return Err(Error::abort("the input is corrupt")),
                _ => {
                    if line == "precheck gate" {
                        sqlx::raw_sql(PASS).execute(source.db()).await?;
                    }
                    items.push(Item::pass(no, key, line.to_owned())).await?;
                }
            }
        }
        Ok(())
    }

    async fn process(&self, tx: &mut PgConnection, item: Selected<String>, batch: &mut Batch) -> Result<Done> {
        if item.data == "filter" {
            return Ok(Done::filtered());
        }
        let seen = batch.context().get::<i64>("seen")?.unwrap_or(0) + 1;
        if self.0.keeps_context {
            batch.context().set("seen", seen)?;
        }
        let insert = sqlx::query("INSERT INTO script.sink VALUES ($1, $2, $3, $4)").bind(batch.source().task_id());
        insert.bind(item.no).bind(&item.data).bind(seen).execute(&mut *tx).await?;
        act(&item.data, tx, batch.source()).await?;
        Ok(Done::inserted().result("line", format!("{}-{}", item.key, item.data)))
    }
}

async fn act(line: &str, tx: &mut PgConnection, source: &Source) -> Result<()> {
    let is_faulty = async || {
        let sql = "UPDATE script.faults SET remaining = remaining - 1 WHERE remaining > 0";
        Ok::<_, Error>(sqlx::query(sql).execute(source.db()).await?.rows_affected() > 0)
    };
    let sql = match line {
        "reject" => return Err(Error::reject("the line is rejected")),
        "abort" => return Err(Error::abort("the task is aborted")),
        "panic" => panic!("a secret panic"),
        "die" => std::process::exit(9),
        "flaky" if is_faulty().await? => return Err(Error::retry("the service is down")),
        "deadlock" if is_faulty().await? => "DO $$ BEGIN RAISE deadlock_detected; END $$",
        "gate" => PASS,
        "slow" => {
            let elsewhere = source.db().connect_options().as_ref().clone().application_name("a slow line");
            return Ok(sqlx::raw_sql(PASS)
                .execute(&mut sqlx::ConnectOptions::connect(&elsewhere).await?)
                .await
                .map(drop)?);
        }
        "commit" => "COMMIT",
        "read only" => "SET TRANSACTION READ ONLY; DELETE FROM script.sink",
        "broken" | "swallow" => "SELECT secret_column FROM script.sink",
        _ => return Ok(()),
    };
    let acted = sqlx::raw_sql(sql).execute(tx).await;
    if line == "swallow" { Ok(()) } else { Ok(acted.map(drop)?) }
}

/// A handler that acts on `say` as [`Script`] does on a line, and records each run in `sink`.
///
/// Its result has what it was told and the context's `said`, which it then sets. With `file`, it writes one.
pub struct Echo(pub Kind);

#[derive(Deserialize)]
pub struct EchoParams {
    say: String,
    file: Option<String>,
}

impl Handler for Echo {
    type Params = EchoParams;
    type Output = Value;

    fn kind(&self) -> Kind {
        self.0.clone()
    }

    async fn run(&self, EchoParams { say, file }: EchoParams, run: &mut Run) -> Result<Value> {
        let source = run.source().clone();
        let mut db = source.db().acquire().await?;
        sqlx::query("INSERT INTO script.sink VALUES ($1, 1, $2)")
            .bind(source.task_id())
            .bind(&say)
            .execute(&mut *db)
            .await?;
        if let Some(name) = file {
            tokio::fs::write(run.create_file(name), &say).await?;
        }
        run.progress(3, Some(10));
        act(&say, &mut db, &source).await?;
        let before: Option<String> = run.context().get("said")?;
        run.context().set("said", &say)?;
        Ok(json!({ "said": say, "before": before }))
    }
}
