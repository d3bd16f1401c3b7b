//! The library's door to the engine.

mod history;

use std::sync::Arc;
use std::time::Duration;

use sqlx::PgConnection;
use tokio::io::AsyncRead;
use tokio_util::sync::CancellationToken;
use waybill_activities::{DryRun, Engine, KindConfig, Registry, Request, Service, Upload, Verdicts, Worker};
use waybill_api::{Action, Detail, DetailStatus, Execution, InputMode, Owner, Phase, Stage, Task, TaskId};
use waybill_ledger::{DetailFilter, Result, TaskFilter};

pub(crate) use self::history::Entry as HistoryEntry;
use crate::config::{Config, HttpTable};
use crate::{Created, Download, ErrorKind, Served, ServiceError, Submission};

const RECENT: u32 = 50;
pub(crate) const MAX_PAGE_SIZE: u32 = 1000;

/// Creates, reads and controls tasks, each for its owner. Cheap to clone.
///
/// Another owner's task is [not found](ErrorKind::NotFound). Everything here works from PostgreSQL and the store: while
/// Temporal is down, a task is created or marked all the same, and a worker carries it on afterwards.
#[derive(Clone)]
pub struct TaskService {
    pub(crate) engine: Arc<Engine>,
    service: Service,
    worker: Arc<Worker>,
    config: Arc<Config>,
    temporal_ui: Option<String>,
}

/// Which details to read. They come by item number, an item's precheck before its processing.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct DetailQuery {
    pub(crate) filter: DetailFilter,
    page: u64,
    page_size: u32,
}

impl Default for DetailQuery {
    /// The first 100 of all details.
    fn default() -> Self {
        Self { filter: DetailFilter::default(), page: 1, page_size: 100 }
    }
}

impl DetailQuery {
    /// Only those of this stage.
    pub fn stage(mut self, stage: Stage) -> Self {
        self.filter.stage = Some(stage);
        self
    }

    /// Only those with this status.
    pub fn status(mut self, status: DetailStatus) -> Self {
        self.filter.status = Some(status);
        self
    }

    /// The page with this number, from 1, where each has `size` details, from 1 to 1,000.
    pub fn page(mut self, number: u64, size: u32) -> Self {
        (self.page, self.page_size) = (number, size);
        self
    }
}

/// One page of details.
#[derive(Clone, Debug, serde::Serialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct DetailPage {
    /// The details on this page.
    pub details: Vec<Detail>,
    /// How many details match, on all pages.
    pub total: u64,
    /// This page's number, from 1.
    pub page: u64,
    /// Details a page.
    pub page_size: u32,
}

/// Which result file to get. By default it is the task's own output if it has one, and else its failed items.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ResultFile {
    /// Every item with its verdict, and not the failed ones alone.
    pub all_items: bool,
    /// The verdicts as CSV instead of a workbook.
    pub csv: bool,
    /// The failed items, though the processor has written a file of its own.
    pub failed_items: bool,
}

impl TaskService {
    pub(crate) fn new(engine: Engine, config: Config, temporal_ui: Option<String>) -> Self {
        let engine = Arc::new(engine);
        let (service, worker) = (Service::new(engine.clone()), Arc::new(Worker::new(engine.clone())));
        Self { engine, service, worker, config: Arc::new(config), temporal_ui }
    }

    /// For Waybill's own front ends and tests, which create tasks in steps and fix their files.
    #[doc(hidden)]
    pub fn requests(&self) -> &Service {
        &self.service
    }

    /// Creates a task that has no input but its parameters, such as an export.
    pub async fn create(&self, kind: impl Into<Submission>, owner: &Owner) -> Served<Created> {
        let request = Request { submission: &kind.into(), owner, input: InputMode::None, name: "" };
        self.service.create(self.service.draft(request).await?).await
    }

    /// The same inside the caller's transaction. A rollback leaves nothing, and a commit always leads to a run. Until then
    /// the owner's other creations wait.
    pub async fn create_in(
        &self,
        tx: &mut PgConnection,
        kind: impl Into<Submission>,
        owner: &Owner,
    ) -> Served<Created> {
        let request = Request { submission: &kind.into(), owner, input: InputMode::None, name: "" };
        self.service.create_in(tx, self.service.draft(request).await?).await
    }

    /// Stores a file and creates its task. A refusal or a broken upload leaves no task and no file.
    pub async fn create_file(
        &self,
        kind: impl Into<Submission>,
        name: &str,
        content: impl AsyncRead + Send,
        owner: &Owner,
    ) -> Served<Created> {
        let request = Request { submission: &kind.into(), owner, input: InputMode::File, name };
        self.service.create_from(self.service.draft(request).await?, Upload::from_reader(content)).await
    }

    /// Creates, inside the caller's transaction, a task whose input the caller has saved and will not change.
    ///
    /// A rollback leaves nothing, and a commit always leads to a run. Until then the owner's other creations wait.
    pub async fn create_reference(
        &self,
        tx: &mut PgConnection,
        kind: impl Into<Submission>,
        name: &str,
        reference: &str,
        owner: &Owner,
    ) -> Served<Created> {
        let request = Request { submission: &kind.into(), owner, input: InputMode::Reference, name };
        self.service.create_reference(tx, request, reference, None).await
    }

    /// [`create_reference`](Self::create_reference) for trusted code that need not have the kind's processor.
    ///
    /// Without the processor nobody asks its `authorize`, so the caller must have checked permission. The task stays
    /// `queued` until a worker that has the kind appears.
    pub async fn create_queued_reference(
        &self,
        tx: &mut PgConnection,
        kind: impl Into<Submission>,
        name: &str,
        reference: &str,
        fingerprint: &str,
        owner: &Owner,
    ) -> Served<Created> {
        let request = Request { submission: &kind.into(), owner, input: InputMode::Reference, name };
        self.service.create_reference(tx, request, reference, Some(fingerprint)).await
    }

    /// Starts a job. It is a [`Task`] too, and takes `get`, `wait`, `cancel` and `restart` like one.
    ///
    /// A job that runs [`once`](crate::Job::once) may be another owner's, whose id is in `created_by`.
    pub async fn run_job(&self, job: impl Into<Submission>, owner: &Owner) -> Served<Created> {
        self.service.create_job(self.service.draft_job(&job.into(), owner, None).await?).await
    }

    /// A task as it stands.
    pub async fn get(&self, id: TaskId, owner: &Owner) -> Served<Task> {
        Ok(self.engine.ledger.task(id, owner).await?)
    }

    /// The owner's latest 50 tasks and jobs of these kinds, or of all if none is named, newest first.
    pub async fn recent(&self, owner: &Owner, kinds: &[&str]) -> Served<Vec<Task>> {
        let kinds: Vec<String> = kinds.iter().map(|kind| (*kind).to_owned()).collect();
        self.list(owner, TaskFilter { kinds: &kinds, limit: RECENT, ..TaskFilter::default() }).await
    }

    pub(crate) async fn list(&self, owner: &Owner, filter: TaskFilter<'_>) -> Served<Vec<Task>> {
        Ok(self.engine.ledger.tasks(owner, filter).await?)
    }

    /// The tasks of the steps that a job has started, oldest first.
    pub async fn steps(&self, job: TaskId, owner: &Owner) -> Served<Vec<Task>> {
        self.get(job, owner).await?;
        let steps =
            self.list(owner, TaskFilter { job_id: Some(job), limit: u32::MAX, ..TaskFilter::default() }).await?;
        Ok(steps.into_iter().rev().collect())
    }

    /// A task's executions, oldest first.
    pub async fn executions(&self, id: TaskId, owner: &Owner) -> Served<Vec<Execution>> {
        self.get(id, owner).await?;
        Ok(self.engine.ledger.executions(id).await?)
    }

    /// A page of a task's receipts.
    pub async fn details(&self, id: TaskId, owner: &Owner, query: DetailQuery) -> Served<DetailPage> {
        let DetailQuery { filter, page, page_size } = query;
        self.get(id, owner).await?;
        check_page(page, page_size, MAX_PAGE_SIZE, "details")?;
        let found =
            self.engine.ledger.details(id, filter, (page - 1).saturating_mul(page_size.into()), page_size).await?;
        Ok(DetailPage { details: found.details, total: found.total, page, page_size })
    }

    /// The file that a handler or a processor wrote, or an import's verdicts.
    pub async fn download(&self, id: TaskId, owner: &Owner, which: ResultFile) -> Served<Download> {
        if !(which.all_items || which.csv || which.failed_items)
            && let Some(output) = self.service.output(id, owner).await?
        {
            return Ok(output);
        }
        self.service
            .download(id, owner, if which.all_items { Verdicts::All } else { Verdicts::Failed }, which.csv)
            .await
    }

    /// Returns once the task has ended or is on hold. An outage of PostgreSQL is waited out.
    pub async fn wait(&self, id: TaskId, owner: &Owner) -> Served<Task> {
        self.watch(id, owner, |_| {}).await
    }

    pub(crate) async fn watch(&self, id: TaskId, owner: &Owner, mut seen: impl FnMut(&Task)) -> Served<Task> {
        let started = tokio::time::Instant::now();
        loop {
            let mut share_left = 1.0;
            match self.get(id, owner).await {
                Ok(task) if task.status.is_final() || task.hold.is_some() => return Ok(task),
                Ok(task) => {
                    seen(&task);
                    share_left = share_left_of(&task);
                }
                Err(error) if error.kind() == ErrorKind::Unavailable => tracing::warn!("{error}; still waiting"),
                Err(error) => return Err(error),
            }
            // Looks come closer together toward the end, so that they cost the task and the database little.
            let pause = started.elapsed().mul_f64(share_left.max(0.02) / 10.0);
            tokio::time::sleep(pause.clamp(Duration::from_millis(10), Duration::from_millis(250))).await;
        }
    }

    /// Stops a task between items. What was committed stays. On a final task it changes nothing.
    pub async fn cancel(&self, id: TaskId, owner: &Owner) -> Served<Task> {
        self.service.apply(id, owner, Action::Cancel).await
    }

    /// Lets a task that holds with its preview go on.
    pub async fn confirm(&self, id: TaskId, owner: &Owner) -> Served<Task> {
        self.service.apply(id, owner, Action::Confirm).await
    }

    /// Holds a task between batches, and frees its worker.
    pub async fn pause(&self, id: TaskId, owner: &Owner) -> Served<Task> {
        self.service.apply(id, owner, Action::Pause).await
    }

    /// Lets a paused task go on.
    pub async fn resume(&self, id: TaskId, owner: &Owner) -> Served<Task> {
        self.service.apply(id, owner, Action::Resume).await
    }

    /// Starts a new execution of a failed or cancelled task or job, which goes on with what is pending.
    pub async fn restart(&self, id: TaskId, owner: &Owner) -> Served<Task> {
        self.restart_accepting(id, owner, &[]).await
    }

    /// The same for one that has stopped at [questions](Task::questions). It takes its file as it stands where they have
    /// these codes, and so do a job's steps.
    pub async fn restart_accepting(&self, id: TaskId, owner: &Owner, codes: &[String]) -> Served<Task> {
        let accepted = waybill_api::Params::from_iter([(waybill_sheets::ACCEPT.to_owned(), codes.into())]);
        waybill_sheets::ReadOptions::default().with(&accepted).map_err(ServiceError::invalid)?;
        self.service.restart(id, owner, codes).await
    }

    /// Creates a linked task from the failed items of a final one, prechecked afresh. A repeat finds that task.
    pub async fn retry(&self, id: TaskId, owner: &Owner) -> Served<Created> {
        self.service.retry(id, owner).await
    }

    /// Takes back what an undoable import and its later retries and corrections wrote, or what a job's imports did.
    ///
    /// It creates a linked task, or a job with a step for each task that has written. A repeat finds that.
    pub async fn undo(&self, id: TaskId, owner: &Owner) -> Served<Created> {
        self.service.undo(id, owner).await
    }

    /// For Waybill's own tests: runs a task's activities in this process, to its end or to a hold. No worker may have it.
    #[doc(hidden)]
    pub async fn drive(&self, task: &Task) {
        self.worker.drive(task).await;
    }

    /// Runs a worker in this process until `shutdown` resolves. The batches in flight then commit, and it returns
    /// within five seconds. At its start it waits for a Temporal or a PostgreSQL that does not answer.
    pub async fn work(&self, shutdown: impl Future<Output = ()>) -> Served<()> {
        self.work_until(shutdown, true).await
    }

    pub(crate) async fn announce(&self) {
        self.worker.announce().await;
    }

    /// A worker that lives for one command does not keep the schedules.
    pub(crate) async fn work_until(&self, shutdown: impl Future<Output = ()>, keeps_schedules: bool) -> Served<()> {
        let stop = CancellationToken::new();
        let mut worker = self.worker.clone().run(stop.clone(), keeps_schedules);
        tokio::select! {
            failed = &mut worker => return failed,
            () = shutdown => stop.cancel(),
        }
        worker.await
    }
}

pub(crate) fn check_page(page: u64, size: u32, most: u32, of: &str) -> Served<()> {
    if page == 0 || !(1..=most).contains(&size) {
        return Err(ServiceError::new(ErrorKind::Invalid, message!(page_range, most, of)));
    }
    Ok(())
}

impl TaskService {
    pub(crate) fn registry(&self) -> &Registry {
        &self.engine.registry
    }

    pub(crate) fn http_settings(&self) -> &HttpTable {
        &self.config.http
    }

    /// The same for all processes that would run the same tasks.
    pub(crate) fn worker_key(&self) -> String {
        format!("{} {:?}", self.engine.ledger.prefix(), self.registry().processors())
    }

    /// A workflow's page in Temporal's web UI is this, followed by its id.
    pub(crate) fn workflows_url(&self) -> Option<String> {
        let (ui, namespace) = self.temporal_ui.as_deref().zip(self.engine.temporal.namespace())?;
        Some(format!("{}/namespaces/{namespace}/workflows/", ui.trim_end_matches('/')))
    }

    pub(crate) async fn blank_workbook(&self, kind: &Submission, owner: &Owner) -> Served<Download> {
        DryRun::blank(self.registry(), &self.engine.pools.business, kind, owner).await
    }

    /// Whether the kind's table lets a task be undoable. Where that cannot be told at once, the creation will tell.
    pub(crate) async fn can_undo(&self, kind: &KindConfig) -> bool {
        let mut kind = kind.clone();
        kind.options.undoable = true;
        let checked = kind.validate_template(self.registry(), &self.engine.pools.business, &[]);
        !matches!(tokio::time::timeout(Duration::from_secs(2), checked).await, Ok(Err(error)) if error.kind() == ErrorKind::Invalid)
    }

    /// Refuses to serve imports whose files could set any column.
    pub(crate) fn require_only(&self) -> Served<()> {
        let registry = self.registry();
        let open = registry.kinds().filter(|kind| crate::built_in::lacks_only(kind) && registry.is_offered(kind));
        match open.map(|kind| kind.name.as_str()).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => Ok(()),
            names => Err(waybill_activities::ServiceError::setup(message!(imports_need_only, names))),
        }
    }

    /// A template whose table is missing is logged, and keeps no other kind from running.
    pub(crate) async fn log_template_faults(&self) {
        let review = self.config.check_templates(self.registry(), &self.engine.pools.business).await;
        review.mistakes.iter().for_each(|mistake| tracing::error!("{mistake}"));
        review.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }

    /// The kinds that no living worker of the deployment runs.
    pub(crate) async fn kinds_without_worker(&self) -> Result<Vec<&str>> {
        let staffed = self.engine.ledger.staffed_processors().await?;
        let kinds = self.registry().kinds().filter(|kind| !staffed.contains(&kind.processor));
        Ok(kinds.map(|kind| kind.name.as_str()).collect())
    }
}

/// About how much of its work a running task has before it, from 0 to 1.
fn share_left_of(task: &Task) -> f64 {
    match (task.phase, task.total) {
        _ if task.waiting.is_some() => 1.0,
        (Phase::Summarizing, _) if task.failed == 0 => 0.0,
        (Phase::Processing, Some(total @ 1..)) => 1.0 - task.processed as f64 / total as f64,
        _ => 1.0,
    }
}
