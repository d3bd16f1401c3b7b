//! What each verb should do, given the tasks so far. A verb that sets a task going returns its index.

use std::rc::Rc;

use serde_json::json;
use waybill::{Created, ErrorKind, Options, ServiceError, Status, Submission, Task};

use super::Play;
use super::model::{Expected, ending};
use crate::case::{Answer, Feature, Import, Mode};
use crate::mismatch::{Checked, Mismatch, agree, require};
use crate::twin::{Fate, Fates};

type Served<T> = Result<T, ServiceError>;

impl<'a> Play<'a> {
    pub(super) async fn import(&mut self, import: &'a Import) -> Checked<usize> {
        let index = self.tasks.len();
        let task = self.submit(import, index).await?.task;
        self.tally.note_import(import);
        self.tasks.push(Expected::new(task.id, &Rc::new(import.clone()), index));
        self.execute(index, &task).await?;
        Ok(index)
    }

    async fn submit(&self, import: &Import, root: usize) -> Served<Created> {
        let (submission, file) = (self.submission(import).instance_key(root.to_string()), import.file(self.twin.table));
        self.service.create_file(submission, "rows.csv", file.as_bytes(), &self.owner).await
    }

    pub(super) fn submission(&self, import: &Import) -> Submission {
        let mut options = Options::default();
        (options.confirm, options.undoable, options.atomic) = (import.confirm, import.undoable, import.atomic);
        options.no_undo = !import.undoable;
        options.max_errors = import.limit.map(|limit| limit.to_string().parse().unwrap());
        Submission::new("table").template(import.template(self.twin.table, self.schema)).options(options)
    }

    pub(super) async fn fix(&mut self) -> Checked {
        self.twin.db.run("INSERT INTO ext.sites VALUES (9, 1) ON CONFLICT DO NOTHING").await?;
        Ok(())
    }

    pub(super) async fn answer(&mut self, index: usize, answer: Answer) -> Checked {
        let id = self.tasks[index].id;
        match answer {
            Answer::Leave => return Ok(()),
            Answer::Cancel => {
                self.tally.note("cancel at the hold");
                self.service.cancel(id, &self.owner).await?;
                self.tasks[index].status = Status::Cancelled;
                return self.tasks[index].compare(&self.see(id).await?);
            }
            Answer::FixAndConfirm => self.fix().await?,
            Answer::MeddleAndConfirm => self.meddle().await?,
            Answer::Confirm => {}
        }
        self.tally.note("confirm");
        let seen = self.drive(&self.service.confirm(id, &self.owner).await?).await?;
        if self.is_overtaken(index) {
            return self.judge_overtaken(index, &seen).await;
        }
        self.judge_write(index, &seen, self.tasks[index].rejected.len(), None).await
    }

    async fn meddle(&mut self) -> Checked {
        self.tally.note("application writes in a hold");
        let change = |table| {
            format!(
                "UPDATE {table} SET note = 'NULL' WHERE name <> 'Ann' AND coalesce(note, '') NOT IN ('hidden', 'NULL');"
            )
        };
        let renames = self.twin.table.has(Feature::Lookup) && !self.twin.table.has(Feature::CreatingLookup);
        let rename = if renames { "UPDATE owners SET name = 'Rob' WHERE id = 'bob'" } else { "" };
        let sql = format!("SET LOCAL session_replication_role = replica; {} {} {rename}", change("t"), change("twin"));
        self.twin.db.run(&sql).await?;
        self.history.clear();
        self.compare_tables(usize::MAX).await
    }

    /// Gives the unwritten rows of the newest task a name and a quantity.
    pub(super) async fn edit(&mut self, index: usize) -> Checked<Option<usize>> {
        let task = &self.tasks[index];
        let numbers: Vec<i64> = task.unwritten().into_iter().filter(|no| !task.missed.contains_key(no)).collect();
        let is_open =
            task.retry.is_none() && !task.is_held() && !self.follows_undo(index) && task.import.mode != Mode::Delete;
        // The twin would have to know what a merge makes of repeats that an edit has made alike.
        if !is_open || numbers.is_empty() || task.import.duplicates == "merge" {
            return Ok(None);
        }
        let (mut import, mut edits) = (Import::clone(&task.import), Vec::new());
        for no in numbers {
            for (header, value) in
                [("name", "Ed"), ("qty", "7")].into_iter().filter(|it| !task.import.omitted.contains(&it.0))
            {
                import.rows[no as usize - 2].set(header, value);
                edits.push(json!({ "item_no": no, "header": header, "value": value }));
            }
        }
        let revision = serde_json::from_str(&json!({ "edits": edits }).to_string()).unwrap();
        let retry = self.service.requests().revise(task.id, &self.owner, revision).await?.task;
        self.tally.note("retry with edits");
        let expected =
            if self.is_untouched(index) { task.started_over_as(retry.id) } else { task.retried_as(retry.id) };
        self.follow(index, Expected { import: Rc::new(import), ..expected }, &retry).await
    }

    pub(super) async fn follow(&mut self, index: usize, expected: Expected, task: &Task) -> Checked<Option<usize>> {
        let retry = self.tasks.len();
        self.tasks.push(expected);
        self.tasks[index].retry = Some(retry);
        self.execute(retry, task).await?;
        Ok(Some(retry))
    }

    /// Whether no row of its file has succeeded.
    fn is_untouched(&self, index: usize) -> bool {
        let mut chain = self.tasks.iter().filter(|task| task.file == self.tasks[index].file);
        chain.all(|task| task.settled.values().all(Fate::is_failed))
    }

    pub(super) async fn retry(&mut self, named: usize) -> Checked<Option<usize>> {
        if self.is_unspecified(named) {
            return Ok(None);
        }
        let answer = self.service.retry(self.tasks[named].id, &self.owner).await;
        if self.follows_undo(named) {
            return self.refused(answer.map(|created| created.task), "refusal after an undo");
        }
        let mut index = named;
        while let Some(retry) = self.tasks[index].retry {
            if !self.tasks[retry].is_restartable() {
                return self.left_alone(retry, &answer?.task, "repeated retry");
            }
            index = retry;
        }
        // A repeat goes on with a retry that has stopped short.
        if index != named && !self.tasks[index].has_only_failures() {
            return self.go_on(index, &answer?.task).await;
        }
        if self.tasks[index].is_held() || self.tasks[index].unwritten().is_empty() {
            return self.refused(answer.map(|created| created.task), "refusal of a verb that does not fit");
        }
        let Created { task, existing, .. } = answer?;
        let is_new = !existing && self.tasks.iter().all(|known| known.id != task.id);
        require(is_new, "a retry", || format!("it should be new, but {}", ending(&task)))?;
        self.tally.note(if self.tasks[index].is_decided { "retry" } else { "retry before the decision" });
        let parent = &self.tasks[index];
        let starts_over = parent.is_rolled_back() && self.is_untouched(index);
        let expected = if starts_over { parent.started_over_as(task.id) } else { parent.retried_as(task.id) };
        self.follow(index, expected, &task).await
    }

    pub(super) async fn restart(&mut self, named: usize) -> Checked<Option<usize>> {
        let task = &self.tasks[named];
        // A repeated restart finds the first under way.
        let is_repeat = task.is_held() && task.execution > 1;
        if self.is_unspecified(named) {
            return Ok(None);
        }
        let answer = self.service.restart(task.id, &self.owner).await;
        if self.follows_undo(named) && !is_repeat {
            self.refused(answer, "refusal after an undo")
        } else if !task.is_restartable() && !is_repeat {
            self.refused(answer, "refusal of a verb that does not fit")
        } else {
            self.go_on(named, &answer?).await
        }
    }

    pub(super) async fn resubmit(&mut self, named: usize) -> Checked<Option<usize>> {
        let root = self.tasks[named].root;
        if self.is_unspecified(root) || self.tasks[root].is_undone {
            return Ok(None);
        }
        self.tally.note("repeated submission");
        let task = self.submit(&self.tasks[root].import, root).await?.task;
        self.go_on(root, &task).await
    }

    /// A restart and a repeated submission pass from a task that has failed or was cancelled on to the newest of its chain.
    async fn go_on(&mut self, named: usize, task: &Task) -> Checked<Option<usize>> {
        let newest = self.tasks.iter().rposition(|other| other.root == self.tasks[named].root);
        let index = newest.filter(|_| self.tasks[named].is_restartable()).unwrap_or(named);
        if index != named {
            self.tally.note("verb passed on to a retry");
        }
        let expected = &mut self.tasks[index];
        if !expected.is_restartable() {
            return self.left_alone(index, task, "task left as it is");
        }
        expected.execution += 1;
        agree("the task that is restarted", (task.id, task.execution), (expected.id, expected.execution))?;
        if expected.is_rolled_back() {
            (expected.is_decided, expected.settled) = (false, Fates::new());
        }
        if !expected.is_decided {
            self.tally.note("restart before the decision");
        }
        self.execute(index, task).await?;
        Ok(Some(index))
    }

    /// Whether this task, or one before it in its chain, has been undone.
    pub(super) fn follows_undo(&self, named: usize) -> bool {
        self.tasks[..=named].iter().any(|task| task.root == self.tasks[named].root && task.is_undone)
    }

    /// The manual does not say what a verb does to one task of a chain once a later one has been undone.
    fn is_unspecified(&self, named: usize) -> bool {
        let task = &self.tasks[named];
        !task.is_undone && self.tasks[named..].iter().any(|other| other.root == task.root && other.is_undone)
    }

    pub(super) fn refused(&mut self, answer: Served<Task>, event: &str) -> Checked<Option<usize>> {
        self.tally.note(event);
        match answer {
            Ok(task) => Err(Mismatch::new("a verb that should be refused", format!("{event}: {}", ending(&task)))),
            Err(error) => agree("the kind of a refusal", error.kind(), ErrorKind::WrongState).map(|()| None),
        }
    }

    fn left_alone(&mut self, index: usize, task: &Task, event: &str) -> Checked<Option<usize>> {
        self.tally.note(event);
        let Expected { id, execution, status, .. } = self.tasks[index];
        agree("the task that a verb finds", (task.id, task.execution, task.status), (id, execution, status))?;
        Ok(None)
    }
}
