//! Drafts the tasks that are linked to an earlier one.

use async_recursion::async_recursion as boxed;
use waybill_api::{InputMode, Link, Options, Owner};
use waybill_ledger::{NewTask, Record};

use super::handle::Engine;
use crate::error::{Result, ServiceError};
use crate::failure::forbidden;
use crate::request::blank_task;

impl Engine {
    /// A retry or an undo. It names its parent's file.
    #[boxed]
    pub(crate) async fn linked_task<'a>(&'a self, parent: &'a Record, link: Link, owner: &'a Owner) -> Result<NewTask> {
        let code = self.registry.implementation(&parent.processor);
        if let Ok(code) = code {
            code.authorize(owner).await.map_err(forbidden)?;
        }
        let mut task = NewTask {
            processor: parent.processor.clone(),
            restartable: parent.restartable,
            max_lanes: parent.max_lanes,
            target: parent.target.clone(),
            source_key: parent.source_key.clone(),
            input_mode: parent.input_mode,
            input_fingerprint: parent.input_fingerprint.clone(),
            params: parent.params.clone(),
            options: parent.options.clone(),
            template: parent.template.clone(),
            ..child_of(parent, link, &parent.kind, owner)
        };
        if link == Link::Undo {
            let cannot = || ServiceError::wrong_state(message!(kind_has_no_undo, kind = parent.kind));
            task.processor = code?.traits().undone_by.clone().ok_or_else(cannot)?;
            task.kind.clone_from(&task.processor);
            (task.input_mode, task.input_fingerprint) = (InputMode::Receipts, None);
            task.source_key = Some(parent.id.to_string());
            task.options = Options::default();
            (task.options.language, task.options.rate) = (parent.options.language, parent.options.rate);
            if parent.options.atomic {
                (task.options.atomic, task.options.max_errors) = (true, parent.options.max_errors);
            }
            return Ok(task);
        }
        // The limit was meant for the whole input, which has passed it. And an undo takes no options, so only its retry
        // can leave the rows that have changed since.
        if parent.input_mode == InputMode::Receipts || (parent.decided_at.is_some() && !parent.is_rolled_back()) {
            task.options.max_errors = None;
        }
        task.origin_id = Some(parent.file_id());
        task.starts_over = parent.is_rolled_back() && self.ledger.is_untouched(parent).await?;
        task.edits = self.ledger.edits(parent.id).await?;
        Ok(task)
    }

    /// The undo of one task's own writes, or the retry of an undo that has left some.
    pub(crate) async fn next_undo_of(&self, task: &Record, owner: &Owner) -> Result<NewTask> {
        match self.ledger.own_undo(task.id).await? {
            Some(undo) => self.linked_task(&undo, Link::Retry, owner).await,
            None => self.linked_task(task, Link::Undo, owner).await,
        }
    }
}

/// A task that has only its link. Its instance key makes two calls at the same moment mean one task.
pub(crate) fn child_of(parent: &Record, link: Link, kind: &str, owner: &Owner) -> NewTask {
    let instance_key = match link {
        Link::Retry => format!("retry of task {}", parent.id),
        _ => format!("{link} of task {}, execution {}", parent.id, parent.execution),
    };
    NewTask {
        source_name: parent.source_name.clone(),
        scope: parent.scope.clone(),
        instance_key: Some(instance_key),
        parent_id: Some(parent.id),
        link: Some(link),
        supersedes: (link == Link::Retry).then_some(parent.id),
        ..blank_task(kind, owner)
    }
}

/// Makes a task with a file of its own the next of this one's chain. The preview and the undo hold for the whole chain.
pub(crate) fn correct(task: &mut NewTask, earlier: &Record) {
    (task.parent_id, task.link, task.supersedes) = (Some(earlier.id), Some(Link::Correction), Some(earlier.id));
    task.options.confirm |= earlier.options.confirm;
    task.options.undoable |= earlier.options.undoable;
    task.options.no_undo &= !task.options.undoable;
}
