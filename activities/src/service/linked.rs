//! Retry and undo: new tasks that are linked to a final one.

use async_recursion::async_recursion as boxed;
use waybill_api::{Action, InputMode, Link, Options, Owner, Status, TaskId};
use waybill_ledger::{NewTask, Record};

use super::Service;
use super::create::Created;
use crate::error::{Result, ServiceError};
use crate::failure::forbidden;
use crate::request::blank_task;

impl Service {
    /// A task of the items that this one did not write, prechecked afresh.
    #[boxed]
    pub async fn retry(&self, id: TaskId, owner: &Owner) -> Result<Created> {
        let parent = self.owned(id, owner).await?;
        parent.permit(Action::Retry)?;
        match parent.superseded_by {
            Some(successor) => self.repeat(self.engine.ledger.record(successor).await?, owner).await,
            None => self.follow(parent, Link::Retry, owner).await,
        }
    }

    /// A task that takes back what an undoable import wrote.
    #[boxed]
    pub async fn undo(&self, id: TaskId, owner: &Owner) -> Result<Created> {
        let parent = self.owned(id, owner).await?;
        parent.permit(Action::Undo)?;
        match parent.undo_id {
            Some(undo) => self.repeat(self.engine.ledger.record(undo).await?, owner).await,
            None => self.follow(parent, Link::Undo, owner).await,
        }
    }

    /// A repeat of an action finds the task that the first one made. If that has stopped short, its chain goes on.
    async fn repeat(&self, mut task: Record, owner: &Owner) -> Result<Created> {
        while let Some(successor) = task.superseded_by.filter(|_| task.is_failed_or_cancelled()) {
            task = self.engine.ledger.record(successor).await?;
        }
        if !task.is_failed_or_cancelled() {
            return Ok(Created { task: task.task, existing: true });
        } else if task.status == Status::Failed && task.processed > 0 && Some(task.failed) == task.total {
            task.permit(Action::Retry)?;
            return self.follow(task, Link::Retry, owner).await;
        }
        self.restart_chain(task, owner, None).await
    }

    async fn follow(&self, parent: Record, link: Link, owner: &Owner) -> Result<Created> {
        self.admit_linked(self.linked_task(&parent, link, owner).await?).await
    }

    /// It names its parent's file.
    #[boxed]
    pub(super) async fn linked_task<'a>(&'a self, parent: &'a Record, link: Link, owner: &'a Owner) -> Result<NewTask> {
        let code = self.engine.registry.implementation(&parent.processor);
        if let Ok(code) = code {
            code.authorize(owner).await.map_err(forbidden)?;
        }
        let mut task = NewTask {
            processor: parent.processor.clone(),
            restartable: parent.restartable,
            max_lanes: parent.max_lanes,
            target: parent.target.clone(),
            supersedes: (link == Link::Retry).then_some(parent.id),
            source_name: parent.source_name.clone(),
            source_key: parent.source_key.clone(),
            input_mode: parent.input_mode,
            input_fingerprint: parent.input_fingerprint.clone(),
            scope: parent.scope.clone(),
            params: parent.params.clone(),
            options: parent.options.clone(),
            template: parent.template.clone(),
            instance_key: Some(instance_key(parent, link)),
            parent_id: Some(parent.id),
            link: Some(link),
            ..blank_task(&parent.kind, owner)
        };
        if link == Link::Undo {
            let cannot = || ServiceError::wrong_state(format!("the kind {} cannot be undone", parent.kind));
            task.processor = code?.kind.undone_by.clone().ok_or_else(cannot)?;
            task.kind.clone_from(&task.processor);
            (task.input_mode, task.input_fingerprint) = (InputMode::Receipts, None);
            task.source_key = Some(parent.id.to_string());
            task.options = Options::default();
            (task.options.language, task.options.rate) = (parent.options.language, parent.options.rate);
            if parent.options.atomic {
                (task.options.atomic, task.options.max_errors) = (true, parent.options.max_errors);
            }
        } else if parent.input_mode == InputMode::Receipts {
            // An undo takes no options, so only its retry can leave the rows that have changed since.
            task.options.max_errors = None;
        } else if parent.decided_at.is_some() && !parent.is_rolled_back() {
            // The limit and the confirmation were meant for the whole input, which has passed them.
            (task.options.max_errors, task.options.confirm) = (None, false);
        }
        if link == Link::Retry {
            task.origin_id = Some(parent.origin_id.unwrap_or(parent.id));
            task.starts_over = parent.is_rolled_back() && self.engine.ledger.is_untouched(parent).await?;
            task.edits = self.engine.ledger.edits(parent.id).await?;
        }
        Ok(task)
    }

    /// Each task keeps its file for a time of its own, so it gets a copy.
    #[boxed]
    pub(super) async fn admit_linked(&self, mut task: NewTask) -> Result<Created> {
        if let Some(key) = task.source_key.as_ref().filter(|_| task.input_mode == InputMode::File) {
            let parent = task.parent_id.unwrap_or_default();
            let missing = || ServiceError::wrong_state(format!("the file of task {parent} is missing from the store"));
            task.source_key = Some(self.engine.store.copy_upload(key).await?.ok_or_else(missing)?);
        }
        self.admit(&task).await
    }
}

/// Makes two calls at the same moment mean one task.
fn instance_key(parent: &Record, link: Link) -> String {
    match link {
        Link::Retry => format!("retry of task {}", parent.id),
        _ => format!("{link} of task {}, execution {}", parent.id, parent.execution),
    }
}
