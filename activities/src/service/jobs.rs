//! Starting jobs, with the files that they are given.

use async_recursion::async_recursion as boxed;
use waybill_api::Owner;
use waybill_ledger::{Admission, Stored};

use super::{Created, Service};
use crate::error::Result;
use crate::job::{JobDraft, LoadStep};
use crate::request::{Submission, Upload};

impl Service {
    /// `upload` is the name of the file that the job is started with.
    pub async fn draft_job(&self, submission: &Submission, owner: &Owner, upload: Option<&str>) -> Result<JobDraft> {
        self.engine.draft_job(submission, owner, upload, jiff::Timestamp::now()).await
    }

    /// A job of these steps. Its `submission` gives its kind and its instance key.
    pub async fn draft_load(
        &self,
        submission: &Submission,
        name: &str,
        steps: &[LoadStep],
        owner: &Owner,
    ) -> Result<JobDraft> {
        self.engine.draft_load(submission, name, steps, owner).await
    }

    /// Stores a file for a job. If no job comes to have it, retention removes it.
    #[boxed]
    pub async fn store_for<'a>(&'a self, draft: &'a JobDraft, upload: Upload<'a>) -> Result<Stored> {
        upload.store(&self.engine.store, draft.max_bytes).await
    }

    /// Unless the job is new, its files are deleted.
    #[boxed]
    pub async fn create_job(&self, draft: JobDraft) -> Result<Created> {
        let keys = draft.file_keys();
        let committed = self.engine.commit(&draft.into_task()?).await?;
        if committed.1 != Admission::Existing {
            self.launch(&committed.0).await;
        }
        for key in keys.iter().filter(|_| committed.1 != Admission::Created) {
            self.engine.store.delete(key).await?;
        }
        Ok(committed.into())
    }
}
