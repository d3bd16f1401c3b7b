//! Temporal Schedules: retention, feeds, and the jobs that have one.

use std::time::Duration;

use futures::TryStreamExt;
use jiff::Timestamp;
use temporalio_client::schedules::{
    CreateScheduleOptions, ScheduleAction, ScheduleError, ScheduleOverlapPolicy, ScheduleSpec, ScheduleUpdate,
};
use temporalio_client::tonic::Code;
use waybill_workflows::{FeedWorkflow, Firing, RetentionWorkflow, ScheduledJobWorkflow};

use super::Worker;
use crate::engine::Engine;
use crate::error::{Result, ServiceError};
use crate::job::cron;
use crate::request::Submission;
use crate::temporal::{call, child};

/// A firing that Temporal was down for is made up only so long after. Its own default is a year.
const CATCH_UP: Duration = Duration::from_secs(600);
/// How soon a Temporal that has lost its data gets the schedules back.
const RESTORE_EVERY: Duration = Duration::from_secs(60);

impl Worker {
    /// A repeat finds the job that it created and leaves it as it is, even if it has failed or was cancelled.
    pub(super) async fn create_scheduled_job(&self, name: &str, workflow_id: &str) -> Result<Firing> {
        let unscheduled = || ServiceError::setup(message!(schedule_gone, name));
        let schedule = self.engine.registry.job(name)?.schedule.as_ref().ok_or_else(unscheduled)?;
        let (key, owner) = (schedule.instance_key(workflow_id), &schedule.owner);
        let job = match self.engine.ledger.instance(owner, name, &key).await? {
            Some(job) => job,
            None => {
                let (submission, fired) = (Submission::new(name).instance_key(key), cron::fired_at(workflow_id));
                let draft =
                    self.engine.draft_job(&submission, owner, None, fired.unwrap_or_else(Timestamp::now)).await?;
                self.engine.commit(&draft.into_task()?).await?.0
            }
        };
        Ok(Firing { job: child(&job), queue: Some(self.engine.task_queue()) })
    }
}

struct Wanted {
    id: String,
    action: ScheduleAction,
    spec: ScheduleSpec,
    catch_up: Option<Duration>,
    overlap: ScheduleOverlapPolicy,
}

/// Makes the deployment's schedules what this worker's configuration says. A pause set in Temporal stays.
pub(super) async fn sync(engine: &Engine) -> Result<()> {
    create_missing(engine, true).await?;
    let client = engine.temporal.client().await?;
    let (jobs, feeds, wanted) = (job_schedule_id(engine, ""), engine.feed_schedule(""), wanted(engine));
    let listed: Vec<_> = call(client.list_schedules(Default::default()).try_collect()).await?;
    for id in
        listed.iter().map(|entry| entry.schedule_id()).filter(|id| id.starts_with(&jobs) || id.starts_with(&feeds))
    {
        if !wanted.iter().any(|wanted| wanted.id == id) {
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
    for Wanted { id, action, spec, catch_up, overlap } in wanted(engine) {
        let options =
            CreateScheduleOptions::builder().action(action.clone()).spec(spec.clone()).overlap_policy(overlap).build();
        let write = async {
            let created = except(Code::AlreadyExists, client.create_schedule(&id, options).await)?;
            // The client can set a catch-up window only by an update.
            if (created.is_some() && catch_up.is_some()) || (created.is_none() && update_others) {
                let set = move |update: &mut ScheduleUpdate| {
                    update.set_spec(spec).set_action(action).set_overlap_policy(overlap);
                    if let Some(window) = catch_up {
                        update.set_catchup_window(window);
                    }
                };
                client.get_schedule_handle(&id).update(set, Default::default()).await?;
            }
            Ok(created.is_some())
        };
        let written = call(async {
            match write.await {
                Err(ScheduleError::Rpc(status)) if status.code() == Code::InvalidArgument => Ok(Err(status)),
                written => written.map(Ok),
            }
        });
        let is_new = written
            .await?
            .map_err(|refusal| ServiceError::setup(message!(schedule_refused, id, message = refusal.message())))?;
        // A new feed does not wait for its first interval. Temporal would not keep track of a look that the creation
        // itself triggered, and would drop another one that is asked for in the same second.
        if is_new && id.starts_with(&engine.feed_schedule("")) {
            engine.temporal.trigger(&id).await?;
        }
    }
    Ok(())
}

fn wanted(engine: &Engine) -> Vec<Wanted> {
    let (id, queue) = (format!("{}.retention", engine.ledger.prefix()), engine.task_queue());
    let action = ScheduleAction::start_workflow(RetentionWorkflow::run, (), &queue, &id);
    let spec = ScheduleSpec::from_interval(engine.policy.sweep_every);
    let mut wanted = vec![Wanted { id, action, spec, catch_up: None, overlap: ScheduleOverlapPolicy::Skip }];
    for (job, schedule) in engine.registry.jobs().filter_map(|job| Some((job, job.schedule.as_ref()?))) {
        let (id, queue) = (job_schedule_id(engine, &job.name), engine.schedule_queue());
        let action = ScheduleAction::start_workflow(ScheduledJobWorkflow::run, job.name.clone(), &queue, &id);
        let spec = ScheduleSpec::builder().cron_strings(schedule.expressions()).timezone_name(&schedule.time_zone);
        // Each firing has a day or an hour of its own to work on, so none may be lost.
        let overlap = ScheduleOverlapPolicy::BufferAll;
        wanted.push(Wanted { id, action, spec: spec.build(), catch_up: Some(CATCH_UP), overlap });
    }
    for feed in engine.registry.feeds() {
        let (id, queue) = (engine.feed_schedule(&feed.name), engine.schedule_queue());
        let action = ScheduleAction::start_workflow(FeedWorkflow::run, feed.name.clone(), &queue, &id);
        let spec = ScheduleSpec::from_interval(feed.every);
        wanted.push(Wanted { id, action, spec, catch_up: None, overlap: ScheduleOverlapPolicy::Skip });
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
