//! The webhook's outbox. Each entry commits with what it tells of.

use serde_json::Value;
use sqlx::types::Json;
use waybill_api::Task;

use crate::rules::TaskRow;
use crate::{Ledger, Result};

#[derive(Debug)]
pub struct Announcement {
    pub id: i64,
    pub news: News,
    /// This attempt's number, from 1.
    pub attempt: i32,
}

#[derive(Debug)]
pub enum News {
    /// The task as it was when it ended.
    Ending(Box<Task>),
    /// A feed's, as it is sent.
    Alert(Value),
}

impl Ledger {
    /// Takes some announcements that are due. They come due again in 30 seconds, should this worker die.
    pub async fn claim_announcements(&self) -> Result<Vec<Announcement>> {
        let sql = "UPDATE waybill.sys_announcement SET attempts = attempts + 1, due_at = now() + interval '30 seconds'
                   WHERE id IN (SELECT id FROM waybill.sys_announcement WHERE deployment = $1 AND due_at <= now()
                                ORDER BY due_at LIMIT 20 FOR UPDATE SKIP LOCKED)
                   RETURNING id, task, alert, attempts";
        let rows = sqlx::query_as(sql).bind(&self.deployment).fetch_all(&mut *self.db().await?).await?;
        let news = |task: Option<Json<TaskRow>>, alert: Option<Value>| match task {
            Some(task) => News::Ending(self.restored(task.0.into_task()).into()),
            None => News::Alert(self.restored(alert.unwrap_or_default())),
        };
        Ok(rows
            .into_iter()
            .map(|(id, task, alert, attempt)| Announcement { id, news: news(task, alert), attempt })
            .collect())
    }

    pub async fn postpone_announcement(&self, id: i64, seconds: i32) -> Result<()> {
        let sql = "UPDATE waybill.sys_announcement SET due_at = now() + $2 * interval '1 second' WHERE id = $1";
        sqlx::query(sql).bind(id).bind(seconds).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    pub async fn drop_announcement(&self, id: i64) -> Result<()> {
        let sql = "DELETE FROM waybill.sys_announcement WHERE id = $1";
        sqlx::query(sql).bind(id).execute(&mut *self.db().await?).await?;
        Ok(())
    }
}
