//! Taking up one file: its download, its judgement, and the task that commits with that.

use futures::TryStreamExt;
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use waybill_api::{ErrorLimit, InputMode, Status};
use waybill_ledger::{FeedEntry, FeedFile, FileHold, FileOutcome, NewTask, Record, Stored};

use super::judgement::Judgement;
use super::look::{Then, Visit};
use crate::engine::correct;
use crate::error::{Result, ServiceError};
use crate::job::JobDraft;
use crate::request::{Draft, Request, Submission};

/// What lacks only its file.
enum Order {
    Task(Draft),
    Job(JobDraft),
}

impl Order {
    fn max_bytes(&self) -> u64 {
        match self {
            Self::Task(draft) => draft.max_bytes,
            Self::Job(draft) => draft.max_bytes,
        }
    }

    fn with_file(self, file: &Stored) -> Result<NewTask> {
        let task = match self {
            Self::Task(Draft { mut task, .. }) => {
                task.attach(file.clone());
                task.options.max_errors.get_or_insert(ErrorLimit::Count(0));
                task
            }
            Self::Job(mut draft) => {
                draft.attach(file);
                draft.take_upload_whole();
                draft.into_task()?
            }
        };
        // It is the feed that knows which file is new.
        Ok(NewTask { instance_key: None, once_key: None, ..task })
    }
}

impl Visit<'_> {
    pub async fn take(&mut self, entry: &FeedEntry, failed: Option<FeedFile>) -> Result<Then> {
        let (engine, feed, order) = (self.engine, self.feed, self.order(&entry.name).await?);
        let (site, location) = (self.site().await?, feed.file(&entry.name));
        let Some(before) = site.entry(&location).await? else {
            if self.missed.as_ref() == Some(&entry.name) {
                return Err(ServiceError::invalid(message!(feed_file_only_listed)));
            }
            let mut lock = engine.ledger.lock_feed(&feed.name, self.state.turn).await?;
            lock.forget(entry).await?;
            return Ok(lock.commit().await.map(|()| self.list_again(&entry.name))?);
        };
        if before.stamp != entry.stamp && !self.is_old(before.modified.into()) {
            return Ok(Then::Rest);
        }
        // With the listing's older stamp, the next listing would take these bytes for another delivery.
        let entry = &FeedEntry { stamp: before.stamp.clone(), ..entry.clone() };
        let upload = site.read(&location).await?.unless_empty("it").await;
        let stored = async { upload?.store(&engine.store, order.max_bytes()).await }.await;
        let stored = stored.map_err(location.cannot("read"))?;
        // A server that makes the file for each request may give each another stamp.
        let is_snapshot = location.is_web() && (feed.settle.is_zero() || before.stamp.is_none());
        let taken = async {
            if !is_snapshot && site.entry(&location).await?.map(|after| after.stamp) != Some(before.stamp) {
                return Ok(None);
            }
            self.admit(entry, failed, order, &stored).await.map(Some)
        };
        // After an error the task may exist all the same. Retention removes the upload if none does.
        let taken = taken.await?;
        if taken != Some(true) {
            engine.store.delete(&stored.key).await?;
        }
        Ok(if taken.is_some() { Then::GoOn } else { Then::Rest })
    }

    async fn order(&self, name: &str) -> Result<Order> {
        let (engine, owner) = (self.engine, &self.feed.owner);
        let submission = Submission { params: self.feed.params.clone(), ..Submission::new(&self.feed.kind) };
        if self.feed.is_job {
            return engine.draft_job(&submission, owner, Some(name), Timestamp::now()).await.map(Order::Job);
        }
        let request = Request { submission: &submission, owner, input: InputMode::File, name };
        Draft::new(&engine.registry, &engine.pools.business, request).await.map(Order::Task)
    }

    /// Returns whether the file has got a task.
    async fn admit(
        &mut self,
        entry: &FeedEntry,
        mut failed: Option<FeedFile>,
        order: Order,
        stored: &Stored,
    ) -> Result<bool> {
        let (engine, feed) = (self.engine, self.feed);
        let mut file = FeedFile {
            sha256: Some(stored.sha256.clone()),
            size: Some(stored.size as i64),
            ..entry.file(FileOutcome::Taken)
        };
        let before = engine.ledger.precedents(&feed.name, &file.name, Some(&stored.sha256)).await?;
        let judgement = match &failed {
            Some(failed) if failed.sha256 == file.sha256 => Judgement::Known(failed),
            Some(failed) => Judgement::NewVersion(failed),
            None => feed.judge(&file, &before, self.begins_with(stored, before.version.as_ref()).await?),
        };
        let mut task = Some(order.with_file(stored)?);
        (file.outcome, file.hold) = match judgement {
            Judgement::Known(known) => {
                let mut lock = engine.ledger.lock_feed(&feed.name, self.state.turn).await?;
                lock.recognize(known).await?;
                return Ok(lock.commit().await.map(|()| false)?);
            }
            Judgement::Repeated => (FileOutcome::Repeated, None),
            Judgement::Renamed => (FileOutcome::Renamed, None),
            Judgement::Held(hold) => (FileOutcome::Held, Some(hold)),
            Judgement::New => (FileOutcome::Taken, None),
            Judgement::NewVersion(earlier) => {
                task = self.following(task, engine.newest_task_of(earlier).await?).await?;
                if task.is_some() { (FileOutcome::Taken, None) } else { (FileOutcome::Held, Some(FileHold::Changed)) }
            }
        };
        let (mut lock, mut created) = (engine.ledger.lock_feed(&feed.name, self.state.turn).await?, None);
        if let Some(task) = task.filter(|_| file.outcome == FileOutcome::Taken) {
            if let Some(failed) = &mut failed {
                lock.conclude(failed, FileOutcome::Replaced, None).await?;
            }
            file.task_id = Some(created.insert(lock.create_task(&task).await?).id);
        }
        let file = lock.add(file).await?;
        lock.commit().await?;
        match &created {
            Some(task) => engine.launch(task).await,
            None => self.tell(file),
        }
        Ok(created.is_some())
    }

    /// Links a version's task to that of the one before, so that no row is written twice and that one cannot go on.
    /// Returns `None` if its rows can no longer be told from new ones.
    async fn following(&self, task: Option<NewTask>, earlier: Option<Record>) -> Result<Option<NewTask>> {
        let is_repeatable = self.feed.effect.is_repeatable;
        let (Some(mut task), Some(earlier)) = (task.clone(), earlier) else {
            return Ok(task.filter(|_| is_repeatable));
        };
        let is_alike = (&earlier.kind, &earlier.target, &earlier.scope) == (&task.kind, &task.target, &task.scope);
        let has_written = earlier.succeeded + earlier.earlier.as_ref().map_or(0, |it| it.succeeded) > 0;
        if is_alike && earlier.permit_correction().is_ok() && !(is_repeatable && has_written) {
            correct(&mut task, &earlier);
            return Ok(Some(task));
        }
        let is_undone = match earlier.undo_id.or(earlier.earlier_undo) {
            Some(undo) => {
                self.engine.ledger.newest(self.engine.ledger.record(undo).await?).await?.status == Status::Succeeded
            }
            None => false,
        };
        task.supersedes = Some(earlier.id);
        Ok((is_repeatable || is_undone || !has_written).then_some(task))
    }

    async fn begins_with(&self, file: &Stored, version: Option<&FeedFile>) -> Result<bool> {
        let Some(FeedFile { size: Some(size), sha256: Some(sha256), .. }) = version else { return Ok(false) };
        let (mut left, mut hasher) = (*size as usize, Sha256::new());
        if self.feed.effect.is_repeatable || file.size <= left as u64 {
            return Ok(false);
        }
        let Some((_, mut bytes)) = self.engine.store.read(&file.key).await? else { return Ok(false) };
        while left > 0
            && let Some(piece) = bytes.try_next().await?
        {
            hasher.update(&piece[..piece.len().min(left)]);
            left = left.saturating_sub(piece.len());
        }
        Ok(hex::encode(hasher.finalize()) == *sha256)
    }
}
