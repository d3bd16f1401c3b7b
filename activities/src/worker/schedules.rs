//! Temporal Schedules: retention, and the jobs that have one.

use std::time::Duration;

use futures::TryStreamExt;
use temporalio_client::schedules::{
    CreateScheduleOptions, ScheduleAction, ScheduleError, ScheduleOverlapPolicy, ScheduleSpec,
};
use temporalio_client::tonic::Code;
use waybill_ledger::Error as LedgerError;
use waybill_workflows::{Child, RetentionWorkflow, ScheduledJobWorkflow};

use crate::temporal::{call, child};
use crate::{Engine, Result, ServiceError, Submission};

/// An upload that has no task yet may still be on its way to one.
const UPLOAD_GRACE: Duration = Duration::from_secs(24 * 3600);
/// How soon a Temporal that has lost its data gets the schedules back.
const RESTORE_EVERY: Duration = Duration::from_secs(60);

impl Engine {
    /// Returns how many inputs, results and stray uploads it deleted.
    pub async fn apply_retention(&self) -> Result<u64, LedgerError> {
        let (ledger, store) = (&self.ledger, &self.store);
        Ok(ledger.expire_inputs(store, self.policy.keep_inputs).await?
            + ledger.expire_results(store, self.policy.keep_results).await?
            + ledger.sweep_uploads(store, UPLOAD_GRACE).await?)
    }

    /// `key` names this firing of the schedule.
    pub(super) async fn create_scheduled_job(&self, name: &str, key: &str) -> Result<Child> {
        let unscheduled = || ServiceError::setup(format!("the job {name} no longer has a schedule"));
        let schedule = self.registry.job(name)?.schedule.as_ref().ok_or_else(unscheduled)?;
        let job = self.draft_job(&Submission::new(name).instance_key(key), &schedule.owner).await?;
        Ok(child(&self.commit(&job).await?.0))
    }
}

/// Makes the deployment's schedules what this worker's configuration says. A pause set in Temporal stays.
pub(super) async fn sync(engine: &Engine) -> Result<()> {
    create_missing(engine, true).await?;
    let client = engine.temporal.client().await?;
    let (jobs, wanted) = (job_schedule_id(engine, ""), wanted(engine));
    let listed: Vec<_> = call(client.list_schedules(Default::default()).try_collect()).await?;
    for id in listed.iter().map(|entry| entry.schedule_id()).filter(|id| id.starts_with(&jobs)) {
        if !wanted.iter().any(|(wanted, ..)| wanted == id) {
            let schedule = client.get_schedule_handle(id);
            // The list lags, and another worker may have been quicker.
            call(async { except(Code::NotFound, schedule.delete(Default::default()).await) }).await?;
        }
    }
    Ok(())
}

pub(super) async fn keep(engine: &Engine) {
    loop {
        tokio::time::sleep(RESTORE_EVERY).await;
        if let Err(error) = create_missing(engine, false).await {
            tracing::warn!("cannot check the schedules: {error}");
        }
    }
}

async fn create_missing(engine: &Engine, update_others: bool) -> Result<()> {
    let client = engine.temporal.client().await?;
    for (id, action, spec) in wanted(engine) {
        let options = CreateScheduleOptions::builder().action(action).spec(spec.clone());
        let options = options.overlap_policy(ScheduleOverlapPolicy::Skip).build();
        let write = async {
            let created = except(Code::AlreadyExists, client.create_schedule(&id, options).await)?;
            if created.is_none() && update_others {
                let schedule = client.get_schedule_handle(&id);
                schedule.update(|update| _ = update.set_spec(spec), Default::default()).await?;
            }
            Ok(())
        };
        let refusal = call(async {
            match write.await {
                Err(ScheduleError::Rpc(status)) if status.code() == Code::InvalidArgument => Ok(Some(status)),
                written => written.map(|()| None),
            }
        });
        if let Some(refusal) = refusal.await? {
            return Err(ServiceError::setup(format!("Temporal refuses the schedule {id}: {}", refusal.message())));
        }
    }
    Ok(())
}

fn wanted(engine: &Engine) -> Vec<(String, ScheduleAction, ScheduleSpec)> {
    let (id, queue) = (format!("{}.retention", engine.ledger.prefix()), engine.task_queue());
    let action = ScheduleAction::start_workflow(RetentionWorkflow::run, (), &queue, &id);
    let mut wanted = vec![(id, action, ScheduleSpec::from_interval(engine.policy.sweep_every))];
    for (job, schedule) in engine.registry.jobs().filter_map(|job| Some((job, job.schedule.as_ref()?))) {
        let id = job_schedule_id(engine, &job.name);
        let action = ScheduleAction::start_workflow(ScheduledJobWorkflow::run, job.name.clone(), &queue, &id);
        let spec = ScheduleSpec::builder().cron_strings(vec![schedule.cron.clone()]).timezone_name(&schedule.time_zone);
        wanted.push((id, action, spec.build()));
    }
    wanted
}

fn job_schedule_id(engine: &Engine, job: &str) -> String {
    format!("{}.schedule.{job}", engine.ledger.prefix())
}

fn except<T>(code: Code, result: Result<T, ScheduleError>) -> Result<Option<T>, ScheduleError> {
    match result {
        Err(ScheduleError::Rpc(status)) if status.code() == code => Ok(None),
        result => result.map(Some),
    }
}
