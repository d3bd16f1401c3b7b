//! What a job that ends takes from its steps.

use serde_json::{Value, json};
use sqlx::PgConnection;
use waybill_api::{Language, Notice, Status};

use crate::{Ledger, Record, Result, lineage, record};

const COUNTS: [&str; 7] = ["total", "inserted", "updated", "unchanged", "filtered", "deleted", "failed"];

impl Ledger {
    /// Gives the job a summary of each step, their warnings, and the questions of the last. Returns their counts' sums.
    pub(crate) async fn sum_up_steps(&self, tx: &mut PgConnection, job: &Record) -> Result<Value> {
        let mut steps = record::steps(tx, job.id).await?;
        // An earlier try at a step has written nothing.
        let last_tries: Vec<_> = steps.iter().map(|task| steps.iter().rfind(|it| it.step == task.step)).collect();
        let last_tries: Vec<_> = last_tries.into_iter().flatten().map(|task| task.id).collect();
        steps.retain(|task| last_tries.contains(&task.id));

        let language = job.options.language.unwrap_or_default();
        let (mut summaries, mut notices, mut asked) = (Vec::new(), job.notices.clone(), None);
        for first in steps {
            let retries =
                if first.superseded_by.is_some() { lineage::successors(tx, &[first.id]).await? } else { vec![] };
            let (name, newest) = (first.step.as_deref().unwrap_or_default(), retries.last().unwrap_or(&first));
            notices.extend(newest.notices.iter().map(|notice| of_step(name, notice, language)));
            asked = Some(newest.questions()).filter(|it| !it.is_empty() && newest.status == Status::Failed).map(
                |questions| json!({ "code": "step_failed", "step": name, "task_id": newest.id, "questions": questions }),
            );
            summaries.push(summary(name, &first, &retries));
        }

        let with_items = || summaries.iter().filter(|step| step["result"].is_null() && !step["total"].is_null());
        let sum = |count: &str| with_items().filter_map(|step| step[count].as_i64()).sum::<i64>();
        let mut counts = Value::from_iter(COUNTS.map(|count| (count, sum(count))));
        // A retry that has read its file another way may have found more rows than the first task.
        counts["total"] =
            json!(with_items().next().map(|_| sum("total").max(COUNTS[1..].iter().map(|it| sum(it)).sum())));

        let (warnings, notices): (Vec<String>, Vec<Value>) =
            notices.into_iter().map(|it| self.stored_as_is(it, language)).unzip();
        let sql =
            "UPDATE waybill.sys_task SET steps = $2, warnings = $3, notices = $4, error_data = coalesce(error_data, $5)
                   WHERE id = $1";
        let update = sqlx::query(sql).bind(job.id).bind(self.escaped(Value::from(summaries))).bind(warnings);
        update.bind(Value::from(notices)).bind(self.escaped(asked)).execute(tx).await?;
        Ok(counts)
    }
}

/// In the shape of a [`StepSummary`](waybill_api::StepSummary).
fn summary(name: &str, first: &Record, retries: &[Record]) -> Value {
    let (newest, tasks) = (retries.last().unwrap_or(first), || [first].into_iter().chain(retries));
    let sum = |count: fn(&Record) -> i64| tasks().map(count).sum::<i64>();
    json!({
        "step": name,
        "task_id": newest.id,
        "status": newest.status,
        "total": tasks().find_map(|task| task.total),
        "inserted": sum(|task| task.inserted),
        "updated": sum(|task| task.updated),
        "unchanged": sum(|task| task.unchanged),
        "filtered": sum(|task| task.filtered),
        "deleted": sum(|task| task.deleted),
        "failed": tasks().rfind(|task| task.total.is_some()).map_or(0, |task| task.failed),
        "result": newest.result.clone().or(newest.is_handler.then(|| json!({}))),
        "notices": newest.notices,
        "error": newest.error,
    })
}

fn of_step(name: &str, notice: &Notice, language: Language) -> Notice {
    let mut notice = notice.clone();
    notice.message = message!(of_step, name, message = notice.message).in_language(language);
    notice
}
