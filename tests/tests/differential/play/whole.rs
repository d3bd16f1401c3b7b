//! The verbs that treat several tasks as one: a corrected upload, a job, and the undo of either.

use std::rc::Rc;

use waybill::{Status, Submission, TaskId};
use waybill_activities::{LoadStep, Upload};

use super::Play;
use super::model::{Expected, ending};
use crate::case::{Answer, Import, Mode};
use crate::mismatch::{Checked, agree, require};

impl Play<'_> {
    /// Uploads the whole file of the newest task again, with new cells in its unwritten rows and one of them gone.
    pub(super) async fn correct(&mut self, index: usize) -> Checked<Option<usize>> {
        let task = &self.tasks[index];
        let unwritten: Vec<i64> = task.unwritten().into_iter().filter(|no| !task.missed.contains_key(no)).collect();
        let is_open = task.retry.is_none() && !task.is_held() && !self.follows_undo(index);
        if !is_open || unwritten.is_empty() || task.import.duplicates != "fail" || task.import.mode == Mode::Delete {
            return Ok(None);
        }
        let (mut import, mut rows, mut written) =
            (Import { rows: Vec::new(), ..Import::clone(&task.import) }, Vec::new(), Vec::new());
        for no in task.import.numbers().into_iter().filter(|no| unwritten.len() == 1 || *no != unwritten[0]) {
            let (mut row, new_no) = (task.import.row(no).clone(), import.rows.len() as i64 + 2);
            if unwritten.contains(&no) {
                row.set("name", "Cy");
                row.set("qty", "7");
                rows.push(new_no);
            } else if self.tasks.iter().any(|it| it.file == task.file && it.lacks_stand_in(no)) {
                rows.push(new_no);
            } else {
                written.push(new_no);
            }
            import.rows.push(row);
        }
        let submission = self.submission(&import).corrects(self.tasks[task.root].id);
        let file = import.file(self.twin.table);
        let correction = self.service.create_file(submission, "rows.csv", file.as_bytes(), &self.owner).await?.task;
        agree("the task that is corrected", correction.parent_id, Some(task.id))?;
        self.tally.note(if written.is_empty() { "correction" } else { "correction with written rows" });
        let whole = Expected::new(correction.id, &Rc::new(import), task.root);
        let expected = Expected { rows, written_before: written, file: self.tasks.len(), ..whole };
        self.follow(index, expected, &correction).await
    }

    /// Runs the imports as the steps of a job, each with a preview, and then takes the job back.
    pub(super) async fn job(&mut self, imports: &[Import]) -> Checked {
        let step = |(number, import)| {
            let (name, submission) = (format!("step-{number}"), self.submission(import));
            LoadStep { name, file_name: "rows.csv".into(), submission }
        };
        let steps: Vec<LoadStep> = imports.iter().enumerate().map(step).collect();
        let mut draft =
            self.service.requests().draft_load(&Submission::new("steps"), "steps", &steps, &self.owner).await?;
        for (step, import) in steps.iter().zip(imports) {
            let file = import.file(self.twin.table);
            draft.attach_to(
                step,
                &self.service.requests().store_for(&draft, Upload::from_reader(file.as_bytes())).await?,
            );
        }
        let (job, first) = (self.service.requests().create_job(draft).await?.task, self.tasks.len());
        for (number, import) in imports.iter().enumerate() {
            let seen = self.drive(&job).await?;
            let Some(task) = self.service.steps(job.id, &self.owner).await?.into_iter().nth(number) else {
                let has_cause = self.tasks[first..].last().is_some_and(|step| step.status == Status::Failed);
                require(has_cause, "a job that leaves out a step", || ending(&seen.task))?;
                break;
            };
            let index = self.tasks.len();
            self.tasks.push(Expected::new(task.id, &Rc::new(import.clone()), index));
            self.execute(index, &task).await?;
            if self.tasks[index].is_held() {
                self.answer(index, Answer::Confirm).await?;
            }
        }
        let ended = self.drive(&job).await?.task;
        let written: usize = self.tasks[first..].iter().map(Expected::written).sum();
        agree("what a job has written", ended.inserted + ended.updated + ended.deleted, written as i64)?;
        match self.undoable_from(|index| index >= first) {
            Some(from) => self.take_back(job.id, from, "undo of a job").await,
            None => Ok(()),
        }
    }

    /// Takes back the newest task that wrote, or with `is_whole` all of its import.
    pub(super) async fn undo(&mut self, is_whole: bool) -> Checked {
        let Some(&(index, _)) = self.history.last() else { return Ok(()) };
        let root = self.tasks[index].root;
        if self.tasks[index..].iter().any(|task| task.root == root && task.is_held()) {
            let answer = self.service.undo(self.tasks[index].id, &self.owner).await;
            return self.refused(answer.map(|created| created.task), "refusal of a verb that does not fit").map(drop);
        }
        let follows_another = self.tasks.iter().any(|task| task.is_undone);
        match self.undoable_from(|index| self.tasks[index].root == root).filter(|_| is_whole) {
            Some(from) if from + 1 < self.history.len() => {
                self.take_back(self.tasks[root].id, from, "undo of a chain").await
            }
            _ => {
                let event = if follows_another { "undo of an older task" } else { "undo" };
                self.take_back(self.tasks[index].id, self.history.len() - 1, event).await
            }
        }
    }

    /// Where the history has these tasks, if they are the last to have written and all can be undone.
    fn undoable_from(&self, is_part: impl Fn(usize) -> bool) -> Option<usize> {
        let stands =
            |index: &usize| is_part(*index) && self.tasks[*index].written() > 0 && !self.tasks[*index].is_undone;
        let from = self.history.len().checked_sub((0..self.tasks.len()).filter(stands).count())?;
        (from < self.history.len() && self.history[from..].iter().all(|(index, _)| is_part(*index))).then_some(from)
    }

    /// One undo must take back the history from this place on.
    async fn take_back(&mut self, id: TaskId, from: usize, event: &str) -> Checked {
        let parts = self.history.split_off(from);
        let written: usize = parts.iter().map(|(index, _)| self.tasks[*index].written()).sum();
        let undo = self.drive(&self.service.undo(id, &self.owner).await?.task).await?.task;
        let steps = if undo.is_job { self.service.steps(undo.id, &self.owner).await? } else { vec![undo.clone()] };
        let (mut receipts, mut failure) = (0, None);
        for step in &steps {
            let seen = self.see(step.id).await?;
            receipts += seen.processed.len();
            failure = failure.or(seen
                .prechecked
                .into_values()
                .chain(seen.processed.into_values())
                .find(|it| it.message.is_some()));
        }
        let is_whole = (undo.status, undo.updated, receipts) == (Status::Succeeded, written as i64, written);
        require(is_whole, "an undo", || {
            format!("it should take back {written} rows, but {}, and {failure:?}", ending(&undo))
        })?;
        self.tally.note(event);
        parts.iter().for_each(|(index, _)| self.tasks[*index].is_undone = true);
        // A task that has written nothing counts as undone if it was named.
        self.tasks.iter_mut().filter(|task| task.id == id).for_each(|task| task.is_undone = true);
        self.twin.restore(&parts[0].1).await?;
        self.compare_tables(written).await
    }
}
