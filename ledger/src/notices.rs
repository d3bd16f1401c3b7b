//! Warnings and errors as the ledger keeps them.

use serde_json::Value;
use sqlx::PgConnection;
use waybill_api::{Language, Notice};
use waybill_messages::{Diagnostic, Message, message};

use crate::text::{MESSAGE_CHARS, clip, jsonb};
use crate::{Ledger, Record, Result};

impl Ledger {
    /// The notice in this language: as one line, and as JSON.
    pub(crate) fn stored(&self, notice: &Diagnostic, language: Option<Language>) -> (String, Value) {
        let language = language.unwrap_or_default();
        self.stored_as_is(notice.notice(language), language)
    }

    /// For a statement that finds the task's language itself, with `waybill.in_language`.
    pub(crate) fn in_each_language(&self, message: &Message) -> Value {
        let words =
            |language: Language| (language.as_str(), clip(&message.in_language(language), MESSAGE_CHARS).into_owned());
        self.escaped(jsonb(&Value::from_iter(Language::all().map(words))))
    }

    pub(crate) fn stored_as_is(&self, mut notice: Notice, language: Language) -> (String, Value) {
        let line = clip(&notice.line(language), MESSAGE_CHARS).into_owned();
        for text in notice.advice.iter_mut().chain([&mut notice.message]) {
            *text = clip(text, MESSAGE_CHARS).into_owned();
        }
        self.escaped((line, jsonb(&notice)))
    }

    /// Says in a job that has just been restarted which of its steps are complete, and do not run again.
    pub(crate) async fn note_passed_over(&self, tx: &mut PgConnection, job: &Record) -> Result<()> {
        let query = sqlx::query_scalar(include_str!("sql/completed_steps.sql")).bind(job.id);
        let steps = self.restored::<Vec<String>>(query.fetch_all(&mut *tx).await?).join(", ");
        let notice = Diagnostic::new("steps_passed_over", message!(steps_passed_over, steps));
        // Those of its steps are added again when it ends.
        let (lines, notices): (Vec<String>, Vec<Value>) =
            (!steps.is_empty()).then(|| self.stored(&notice, job.options.language)).into_iter().unzip();
        let sql = "UPDATE waybill.sys_task SET warnings = $2, notices = $3 WHERE id = $1";
        sqlx::query(sql).bind(job.id).bind(lines).bind(Value::from(notices)).execute(tx).await?;
        Ok(())
    }
}
