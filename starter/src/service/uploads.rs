//! Creation in steps, for front ends that check a request before its file is stored, or meet the file first.

use std::io;

use bytes::Bytes;
use futures::stream::BoxStream;
use waybill_activities::{Draft, JobDraft, LoadStep, Request, Upload};
use waybill_api::Owner;
use waybill_ledger::Stored;

use super::TaskService;
use crate::{Created, Served, Submission};

impl TaskService {
    /// Checks a request against its kind, and stores nothing.
    pub(crate) async fn draft(&self, request: Request<'_>) -> Served<Draft> {
        self.service.draft(request).await
    }

    pub(crate) async fn create_drafted(&self, draft: Draft, file: Option<Upload<'_>>) -> Served<Created> {
        match file {
            Some(file) => self.service.create_from(draft, file).await,
            None => self.service.create(draft).await,
        }
    }

    /// Refuses an owner who has as many unfinished tasks as they may.
    pub(crate) async fn check_task_limit(&self, owner: &Owner) -> Served<()> {
        Ok(self.engine.ledger.check_limit(&owner.id, self.engine.policy.task_limit).await?)
    }

    /// Stores a file for [`create_stored`](Self::create_stored) or [`discard`](Self::discard).
    pub(crate) async fn upload(
        &self,
        bytes: BoxStream<'_, io::Result<Bytes>>,
        max_bytes: u64,
    ) -> waybill_ledger::Result<Stored> {
        self.engine.store.upload(bytes, max_bytes).await
    }

    pub(crate) async fn create_stored(&self, draft: Draft, file: Stored) -> Served<Created> {
        self.service.create_stored(draft, file).await
    }

    /// `upload` is the name of the file that the job is started with.
    pub(crate) async fn draft_job(&self, job: &Submission, owner: &Owner, upload: Option<&str>) -> Served<JobDraft> {
        self.service.draft_job(job, owner, upload).await
    }

    #[doc(hidden)]
    pub async fn draft_load(
        &self,
        job: &Submission,
        name: &str,
        steps: &[LoadStep],
        owner: &Owner,
    ) -> Served<JobDraft> {
        self.service.draft_load(job, name, steps, owner).await
    }

    #[doc(hidden)]
    pub async fn store_for(&self, draft: &JobDraft, file: Upload<'_>) -> Served<Stored> {
        self.service.store_for(draft, file).await
    }

    #[doc(hidden)]
    pub async fn create_job(&self, draft: JobDraft) -> Served<Created> {
        self.service.create_job(draft).await
    }

    pub(crate) async fn discard(&self, file: Stored) {
        if let Err(error) = self.engine.store.delete(&file.key).await {
            tracing::warn!("a refused upload stays until retention removes it: {error}");
        }
    }
}
