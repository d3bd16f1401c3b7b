//! The ledger's id, which keeps its workflows, schedules and files apart from those of every other database.
//!
//! A dump carries the id along, so the ledger also notes where it lives, and takes a new id anywhere else. A copy and a
//! restore need not be told apart: both go on with their own unfinished tasks, under names that nobody else uses.

use sqlx::PgConnection;
use sqlx::types::Json;
use waybill_api::TaskId;

use crate::Result;

#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub id: String,
    /// The ids that it had, oldest first, each with the last task whose files are stored under it.
    earlier: Vec<(String, TaskId)>,
}

impl Identity {
    pub(crate) async fn settle(db: &mut PgConnection) -> Result<Self> {
        let read = "SELECT id, earlier_ids, place = waybill.place() FROM waybill.sys_ledger";
        loop {
            match sqlx::query_as(read).fetch_one(&mut *db).await? {
                (id, Json(earlier), true) => return Ok(Self { id, earlier }),
                (_, _, false) => _ = sqlx::query(include_str!("sql/renew_id.sql")).execute(&mut *db).await?,
            }
        }
    }

    /// The id under which the task's files are stored.
    pub(crate) fn of_task(&self, task: TaskId) -> &str {
        self.earlier.iter().find(|(_, last)| (1..=*last).contains(&task)).map_or(&self.id, |(id, _)| id)
    }
}
