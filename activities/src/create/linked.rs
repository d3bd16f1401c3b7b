//! Retry and undo: new tasks that are linked to a final one.

use waybill_api::{InputMode, Link, Options, Owner, Status, TaskId};
use waybill_ledger::{NewTask, Record};

use super::{Created, blank_task};
use crate::{Engine, Result, ServiceError};

impl Engine {
    /// A task of the failed items, prechecked afresh.
    pub async fn retry(&self, id: TaskId, owner: &Owner) -> Result<Created> {
        let parent = self.owned(id, owner).await?;
        if !parent.status.is_final() || parent.failed == 0 || parent.total.is_none() {
            return Err(parent.wrong_state("retried").into());
        }
        self.follow(parent, Link::Retry, owner).await
    }

    /// A task that takes back what an undoable import wrote.
    pub async fn undo(&self, id: TaskId, owner: &Owner) -> Result<Created> {
        let parent = self.owned(id, owner).await?;
        if !parent.options.undoable {
            return Err(ServiceError::wrong_state(format!(
                "task {id} cannot be undone: it was not created as undoable"
            )));
        } else if !parent.status.is_final() || parent.inserted + parent.updated == 0 {
            return Err(parent.wrong_state("undone").into());
        }
        self.follow(parent, Link::Undo, owner).await
    }

    /// A repeat of the verb finds the task that the first one made. If all that task's items failed, they are retried.
    async fn follow(&self, mut parent: Record, mut link: Link, owner: &Owner) -> Result<Created> {
        while let Some(child) = self.ledger.child(parent.id, link).await? {
            let is_current = child.instance_key == Some(instance_key(&parent, link));
            if !(is_current
                && child.status == Status::Failed
                && child.processed > 0
                && Some(child.failed) == child.total)
            {
                break;
            }
            (parent, link) = (child, Link::Retry);
        }
        if parent.input_deleted_at.is_some() {
            return Err(ServiceError::wrong_state(format!("what task {} kept for a {link} has expired", parent.id)));
        }
        let code = self.registry.code(&parent.processor);
        if let Ok(code) = code {
            code.authorize(owner).await?;
        }
        let mut task = NewTask {
            processor: parent.processor.clone(),
            restartable: parent.restartable,
            source_name: parent.source_name.clone(),
            source_key: parent.source_key.clone(),
            input_mode: parent.input_mode,
            input_fingerprint: parent.input_fingerprint.clone(),
            scope: parent.scope.clone(),
            params: parent.params.clone(),
            options: parent.options.clone(),
            template: parent.template.clone(),
            instance_key: Some(instance_key(&parent, link)),
            parent_id: Some(parent.id),
            link: Some(link),
            ..blank_task(&parent.kind, owner)
        };
        // Every item of a retry has failed once, so the limit that was meant for the whole file does not fit.
        task.options.max_errors = None;
        task.options.confirm = false;
        if link == Link::Undo {
            let cannot = || ServiceError::wrong_state(format!("the kind {} cannot be undone", parent.kind));
            task.processor = code?.kind.undone_by.clone().ok_or_else(cannot)?;
            task.kind.clone_from(&task.processor);
            (task.input_mode, task.input_fingerprint) = (InputMode::Receipts, None);
            task.source_key = Some(parent.id.to_string());
            task.options = Options::default();
            (task.options.language, task.options.rate) = (parent.options.language, parent.options.rate);
        } else if parent.decided_at.is_none() {
            // Nobody has agreed to write anything of this input yet.
            task.options.confirm = parent.options.confirm;
        }
        if let Some(key) = task.source_key.as_ref().filter(|_| task.input_mode == InputMode::File) {
            let missing =
                || ServiceError::wrong_state(format!("the file of task {} is missing from the store", parent.id));
            task.source_key = Some(self.store.copy_upload(key).await?.ok_or_else(missing)?);
        }
        self.admit(&task).await
    }
}

fn instance_key(parent: &Record, link: Link) -> String {
    format!("{link} of task {}, execution {}", parent.id, parent.execution)
}
