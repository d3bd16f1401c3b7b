//! Warnings and errors as the ledger keeps them.

use serde_json::Value;
use sqlx::PgConnection;
use waybill_api::engine::Bilingual;
use waybill_api::{Language, Notice};

use crate::text::{MESSAGE_CHARS, clip, jsonb};
use crate::{Ledger, Record, Result};

impl Ledger {
    /// The notice in this language: as one line, and as JSON.
    pub(crate) fn stored(&self, notice: &Bilingual, language: Option<Language>) -> (String, Value) {
        self.stored_as_is(notice.get(language).clone())
    }

    pub(crate) fn stored_as_is(&self, mut notice: Notice) -> (String, Value) {
        let line = clip(&notice.to_string(), MESSAGE_CHARS).into_owned();
        for text in notice.advice.iter_mut().chain([&mut notice.message]) {
            *text = clip(text, MESSAGE_CHARS).into_owned();
        }
        self.escaped((line, jsonb(&notice)))
    }

    /// Says in a job that has just been restarted which of its steps are complete, and do not run again.
    pub(crate) async fn note_passed_over(&self, tx: &mut PgConnection, job: &Record) -> Result<()> {
        let query = sqlx::query_scalar(include_str!("sql/completed_steps.sql")).bind(job.id);
        let steps = self.restored::<Vec<String>>(query.fetch_all(&mut *tx).await?).join(", ");
        let english = format!("the restart passes over the steps that have completed: {steps}");
        let notice = Bilingual::new("steps_passed_over", english, format!("重启将跳过已完成的步骤：{steps}"));
        // Those of its steps are added again when it ends.
        let (lines, notices): (Vec<String>, Vec<Value>) =
            (!steps.is_empty()).then(|| self.stored(&notice, job.options.language)).into_iter().unzip();
        let sql = "UPDATE waybill.sys_task SET warnings = $2, notices = $3 WHERE id = $1";
        sqlx::query(sql).bind(job.id).bind(lines).bind(Value::from(notices)).execute(tx).await?;
        Ok(())
    }
}
