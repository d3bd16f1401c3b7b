//! The two sides of `waybill.submit`: the kinds that it knows, and the tasks that it leaves for a worker to check.

use async_recursion::async_recursion as boxed;
use serde::Serialize;

use crate::text::jsonb;
use crate::{Error, ExecutionId, Ledger, NewTask, Record, Result, create, record};

#[derive(Serialize)]
pub struct AnnouncedKind {
    pub name: String,
    pub is_job: bool,
    /// Whether its tasks need more than parameters.
    pub needs_input: bool,
}

impl Record {
    /// Whether SQL has submitted it, and no worker has given it its kind's settings yet.
    pub fn is_unchecked(&self) -> bool {
        self.processor.is_empty()
    }
}

impl Ledger {
    /// Tells `waybill.submit` of this deployment's kinds. Those that other programs have announced stay.
    #[boxed]
    pub async fn announce_kinds<'a>(&'a self, kinds: &'a [AnnouncedKind], task_limit: u32) -> Result<()> {
        let sql = "INSERT INTO waybill.sys_kind (name, deployment, is_job, needs_input, task_limit)
                   SELECT name, $2, is_job, needs_input, $3 FROM jsonb_populate_recordset(NULL::waybill.sys_kind, $1)
                   ORDER BY name
                   ON CONFLICT (name, deployment) DO UPDATE
                   SET (is_job, needs_input, task_limit, announced_at) = (excluded.is_job, excluded.needs_input, $3, now())";
        let announce = sqlx::query(sql).bind(self.escaped(jsonb(&kinds))).bind(&self.deployment);
        announce.bind(i64::from(task_limit)).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    /// Makes an [unchecked](Record::is_unchecked) task what its draft says. Its id has been handed out, so it cannot
    /// give way to an instance that exists, and is refused instead.
    pub async fn accept_submitted(&self, id: ExecutionId, draft: &NewTask) -> Result<()> {
        let mut tx = self.begin().await?;
        let once = create::lock_once(self, &mut tx, draft).await?;
        create::lock_owner(&mut tx, &self.escaped(draft.created_by.clone())).await?;
        let task = record::lock(&mut *tx, id.task).await?;
        if !task.is_unchecked() || task.execution != id.execution || task.status.is_final() {
            return Ok(());
        } else if let Some(instance) = once.or(create::find_instance(self, &mut tx, draft).await?) {
            return Err(Error::WrongState(message!(submitted_again, id = instance.id, status = instance.status)));
        }
        let sql = "UPDATE waybill.sys_task t
                   SET (processor, is_job, is_handler, restartable, params, options, template, target, instance_key, max_lanes,
                        once_key) =
                       (n.processor, n.is_job, n.is_handler, n.restartable, n.params, n.options, n.template, n.target,
                        n.instance_key, n.max_lanes, n.once_key)
                   FROM jsonb_populate_record(NULL::waybill.sys_task, $2) n WHERE t.id = $1";
        sqlx::query(sql).bind(id.task).bind(self.escaped(jsonb(draft))).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }
}
