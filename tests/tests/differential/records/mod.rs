//! Orders with lines and tags, and a replaced month of facts, beside a twin that gets each of them in plain SQL.

mod generate;
mod twin;

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};
use waybill::{DetailQuery, DetailStatus, Options, Owner, Submission, Task};

use self::generate::{Order, Sheet, Shop};
use crate::lab::{Lab, Labs, fresh_name};
use crate::mismatch::{Checked, Mismatch, agree, require};
use crate::tally::Tally;

pub const EVENTS: [&str; 10] = [
    "record inserted",
    "record updated",
    "record unchanged",
    "record deleted",
    "record failed",
    "records previewed",
    "records retried",
    "records undone",
    "month replaced",
    "month kept",
];

struct Play<'a> {
    lab: &'a mut Lab,
    schema: &'a str,
    owner: Owner,
    shop: Shop,
    tally: Tally,
}

pub async fn play(labs: &mut Labs, seed: u64) -> Checked<Tally> {
    let (rng, schema) = (&mut StdRng::seed_from_u64(seed), fresh_name("shop"));
    let (lab, shop) = (&mut labs[seed as usize / crate::RECORDS_EVERY % 2], Shop::generate(rng));
    let owner = Owner::new(&schema).scoped("tenant", "1");
    let mut play = Play { lab, schema: &schema, owner, shop, tally: Tally::default() };
    let played = play.run(rng).await.map(|()| play.tally);
    lab.db.run(&format!("ROLLBACK; DROP SCHEMA IF EXISTS {schema}, {schema}_twin CASCADE")).await?;
    played.map_err(|found| Mismatch::new(found.about, format!("{}\nin {shop:?}", found.detail)))
}

impl Play<'_> {
    async fn run(&mut self, rng: &mut StdRng) -> Checked {
        for schema in [format!("{}_twin", self.schema), self.schema.to_owned()] {
            self.lab.db.run(&self.shop.create(&schema)).await?;
        }
        let mut history = Vec::new();
        for step in 0..3 {
            let (sheet, before) = (Sheet::generate(rng, step == 0), self.exact_rows().await?);
            let with_file = |found: Mismatch| {
                Mismatch::new(found.about, format!("{}\nin mode {}:\n{}", found.detail, sheet.mode, sheet.text))
            };
            let task = self.import(&sheet).await.map_err(with_file)?;
            history.push((task, before));
        }
        for (task, before) in history.into_iter().rev() {
            if before != self.exact_rows().await? {
                self.undo(task).await?;
                self.tally.note("records undone");
            }
            agree("the rows after an undo", self.exact_rows().await?, before)?;
        }
        self.replace(rng).await
    }

    /// Imports the sheet, and retries it once an unknown product has come to exist. Returns the first task's id.
    async fn import(&mut self, sheet: &Sheet) -> Checked<i64> {
        let mut template = self.shop.template(self.schema, sheet.mode);
        template["record"] = json!(sheet.name.ends_with(".xml").then_some("order"));
        let mut task = self.submit(template, sheet.name, &sheet.text).await?;
        let (first, mut orders) = (task.id, Vec::from_iter(&sheet.orders));
        for is_retry in [false, true] {
            let lines_before = self.count_lines().await?;
            let ended = self.see_through(&task).await?;
            let fates = self.write_twin(sheet, &orders, is_retry).await?;
            agree("the records' fates", self.fates(task.id).await?, fates.clone())?;
            agree(
                "the records",
                self.records(self.schema).await?,
                self.records(&format!("{}_twin", self.schema)).await?,
            )?;
            require(ended.preview.is_some() || ended.succeeded == 0, "no preview", || format!("{ended:?}"))?;
            if let Some(preview) = ended.preview.as_ref().filter(|preview| preview.fail == ended.failed) {
                let foreseen = [preview.insert, preview.update, preview.delete];
                agree("the preview of records", foreseen, [ended.inserted, ended.updated, ended.deleted])?;
                let lines = &preview.children[0];
                agree("the preview of lines", lines.insert - lines.delete, self.count_lines().await? - lines_before)?;
                self.tally.note("records previewed");
            }
            fates.values().for_each(|fate| self.tally.note(&format!("record {fate}")));
            orders.retain(|order| fates[&order.no.to_string()] == "failed");
            if orders.is_empty() || is_retry {
                break;
            }
            for schema in [format!("{}_twin", self.schema), self.schema.to_owned()] {
                self.lab
                    .db
                    .run(&format!("INSERT INTO {schema}.products VALUES (4, 1, 'D') ON CONFLICT DO NOTHING"))
                    .await?;
            }
            task = self.lab.service.retry(task.id, &self.owner).await?.task;
            self.tally.note("records retried");
        }
        Ok(first)
    }

    async fn write_twin(
        &mut self,
        sheet: &Sheet,
        orders: &[&Order],
        is_retry: bool,
    ) -> Checked<BTreeMap<String, String>> {
        let (db, mut fates) = (&mut self.lab.db, BTreeMap::new());
        db.run(&format!("SET search_path = {}_twin", self.schema)).await?;
        if sheet.mode == "sync" && !is_retry {
            fates.extend(twin::remove_missing(db, &sheet.orders).await?.into_iter().map(|no| (no, "deleted".into())));
        }
        for order in orders {
            fates.insert(order.no.to_string(), twin::write(db, self.shop, sheet.mode, order).await?.into());
        }
        Ok(fates)
    }

    async fn replace(&mut self, rng: &mut StdRng) -> Checked {
        let (schema, before) = (self.schema, self.exact_rows().await?);
        let facts = generate::facts(rng);
        let file =
            facts.iter().fold("month,amount\n".to_owned(), |file, (month, amount)| format!("{file}{month},{amount}\n"));
        let template = json!({ "table": format!("{schema}.facts"), "mode": "replace", "replace_by": ["month"], "scope": ["tenant"] });
        let task = self.see_through(&self.submit(template, "facts.csv", &file).await?).await?;
        let is_replaced = twin::replace(&mut self.lab.db, &format!("{schema}_twin"), &facts).await;
        self.tally.note(if is_replaced { "month replaced" } else { "month kept" });
        agree("a replace's success", task.status == waybill::Status::Succeeded, is_replaced)?;
        let facts = |schema| format!("SELECT f::text FROM {schema}.facts f ORDER BY 1");
        let twin = self.lab.db.column(&facts(format!("{schema}_twin"))).await?;
        agree("the facts", self.lab.db.column(&facts(schema.to_owned())).await?, twin)?;
        if is_replaced {
            self.undo(task.id).await?;
        }
        agree("the rows after the undo of a replace", self.exact_rows().await?, before)
    }

    async fn submit(&self, template: Value, name: &str, file: &str) -> Checked<Task> {
        let mut options = Options::default();
        (options.confirm, options.undoable) = (true, true);
        let submission = Submission::new("table").template(template).options(options);
        Ok(self.lab.service.create_file(submission, name, file.as_bytes(), &self.owner).await?.task)
    }

    /// Each task of the chain, newest first.
    async fn undo(&mut self, first: i64) -> Checked {
        let undo = self.drive(&self.lab.service.undo(first, &self.owner).await?.task).await?;
        require(undo.status == waybill::Status::Succeeded, "an undo", || format!("{undo:?}"))
    }

    /// A task that has nothing to write does not hold.
    async fn see_through(&self, task: &Task) -> Checked<Task> {
        match self.drive(task).await? {
            ended if ended.hold.is_none() => Ok(ended),
            held => self.drive(&self.lab.service.confirm(held.id, &self.owner).await?).await,
        }
    }

    async fn drive(&self, task: &Task) -> Checked<Task> {
        let driven = tokio::time::timeout(waybill_tests::DEADLINE, self.lab.service.drive(task)).await;
        let task = self.lab.service.get(task.id, &self.owner).await?;
        require(driven.is_ok(), "a hang", || format!("{task:?}")).map(|()| task)
    }

    /// By each record's key.
    async fn fates(&self, id: i64) -> Checked<BTreeMap<String, String>> {
        let page = self.lab.service.details(id, &self.owner, DetailQuery::default().page(1, 1000)).await?;
        let fate = |detail: waybill::Detail| match detail.outcome {
            Some(outcome) => Some((detail.idempotency_key, format!("{outcome:?}").to_lowercase())),
            None => (detail.status == DetailStatus::Failed).then(|| (detail.idempotency_key, "failed".into())),
        };
        Ok(page.details.into_iter().filter_map(fate).collect())
    }

    async fn records(&mut self, schema: &str) -> Checked<Vec<String>> {
        self.lab.db.run(&format!("SET search_path = {schema}")).await?;
        Ok(self.lab.db.column(&format!("{} ORDER BY 1", twin::RECORD)).await?)
    }

    async fn count_lines(&mut self) -> Checked<i64> {
        Ok(self.lab.db.run(&format!("SELECT FROM {}.lines", self.schema)).await?.len() as i64)
    }

    /// With their ids. The tags that a lookup has created stay.
    async fn exact_rows(&mut self) -> Checked<Vec<String>> {
        let rows =
            ["orders", "lines", "tagged", "facts"].map(|it| format!("SELECT '{it}' || r FROM {}.{it} r", self.schema));
        Ok(self.lab.db.column(&format!("{} ORDER BY 1", rows.join(" UNION ALL "))).await?)
    }
}
