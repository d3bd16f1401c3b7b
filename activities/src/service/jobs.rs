//! Starting jobs, with the files that they are given, and reading their steps.

use async_recursion::async_recursion as boxed;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use waybill_api::{Action, Owner, Params, Task, TaskId};
use waybill_ledger::{Admission, Record, Stored};
use waybill_sheets::ACCEPT;

use super::{Created, Service};
use crate::error::{ErrorKind, Result, ServiceError};
use crate::job::{JobDraft, LoadStep, Snapshot};
use crate::request::{Submission, Upload};

/// A step of a job.
#[derive(Debug, Serialize, ToSchema)]
pub struct StepTries {
    /// Its name.
    pub name: String,
    /// Its kind's name as it is shown to people.
    pub title: String,
    /// Its tasks and their retries, oldest first. A step that the job has not come to has none.
    pub tries: Vec<Task>,
}

impl Service {
    /// Every step of the job, in the order of its definition.
    #[boxed]
    pub async fn flow(&self, id: TaskId, owner: &Owner) -> Result<Vec<StepTries>> {
        let job = self.owned(id, owner).await?;
        let snapshot = snapshot_of(&job)?;
        let (tasks, mut steps) = (self.engine.ledger.steps(id).await?, Vec::new());
        for (step, config) in snapshot.steps {
            let mut tries: Vec<_> =
                tasks.iter().filter(|it| it.step.as_deref() == Some(step.name())).cloned().collect();
            if !tries.is_empty() {
                tries.extend(
                    self.engine.ledger.successors(&tries.iter().map(|task| task.id).collect::<Vec<_>>()).await?,
                );
            }
            tries.sort_by_key(|task| task.id);
            let tries = tries.into_iter().map(|record| record.task).collect();
            steps.push(StepTries { name: step.name().to_owned(), title: config.title, tries });
        }
        Ok(steps)
    }

    /// Restarts a job whose step has asked a question, with one of the answers that it has offered.
    #[boxed]
    pub(super) async fn answer_step<'a>(
        &'a self,
        job: Record,
        owner: &'a Owner,
        answers: &'a Params,
    ) -> Result<Created> {
        job.permit(Action::Restart)?;
        let offered: Vec<_> = job.questions().into_iter().flat_map(|question| question.answers).collect();
        let is_offered = |(option, value)| offered.iter().any(|it| (&it.option, &it.value) == (option, value));
        let step = job.error_data.as_ref().and_then(|data| data["step"].as_str());
        let Some(step) = step.filter(|_| answers.iter().all(is_offered)) else {
            return Err(ServiceError::invalid(message!(job_answers, job_id = job.id)));
        };
        let mut snapshot = snapshot_of(&job)?;
        for (step, _) in snapshot.steps.iter_mut().filter(|(each, _)| each.name() == step) {
            answers
                .iter()
                .filter(|(option, _)| *option != ACCEPT)
                .for_each(|(option, value)| step.settle(option, value));
        }
        self.engine.ledger.amend_job(&job, snapshot.to_template()?).await?;
        self.restart_chain(job, owner, answers.get(ACCEPT).cloned()).await
    }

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
        let committed = async {
            let mut job = draft.into_task()?;
            self.join_chain(&mut job).await?;
            self.engine.commit(&job).await
        };
        let committed = committed.await;
        let is_unused = match &committed {
            Ok((job, admission)) => {
                if *admission != Admission::Existing {
                    self.engine.launch(job).await;
                }
                *admission != Admission::Created
            }
            // After an outage the job may be there.
            Err(error) => !matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Internal),
        };
        for key in keys.iter().filter(|_| is_unused) {
            self.engine.store.delete(key).await?;
        }
        Ok(committed?.into())
    }
}

fn snapshot_of(job: &Record) -> Result<Snapshot> {
    let snapshot = Snapshot::deserialize(&job.template).ok().filter(|_| job.is_job);
    snapshot.ok_or_else(|| ServiceError::wrong_state(message!(not_a_job, job_id = job.id)))
}
