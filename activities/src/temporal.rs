//! The connection to Temporal. It is made when first needed, so queries answer while Temporal is down.

use std::time::{Duration, Instant};

use async_recursion::async_recursion as boxed;
use temporalio_client::errors::{WorkflowInteractionError, WorkflowStartError};
use temporalio_client::schedules::ScheduleOverlapPolicy;
use temporalio_client::tonic::{Code, IntoRequest};
use temporalio_client::{
    Client, ClientOptions, ConnectionOptions, WorkflowExecutionStatus, WorkflowHandle, WorkflowStartOptions,
};
use temporalio_common::data_converters::RawValue;
use temporalio_common::protos::temporal::api::enums::v1::IndexedValueType;
use temporalio_common::protos::temporal::api::operatorservice::v1::AddSearchAttributesRequest;
use temporalio_common::search_attributes::SearchAttributes;
use tokio::sync::{Mutex, OnceCell};
use waybill_api::Task;
use waybill_ledger::clip;
use waybill_workflows::{Child, Labels, Run, TaskWorkflow, WORKFLOW_TASK_TIMEOUT, search_attribute_names};

use crate::error::{ErrorKind, Result, ServiceError};

/// The reconciler makes up for a call that fails, so nobody waits long for one.
const PATIENCE: Duration = Duration::from_secs(5);
const SEEN_FOR: Duration = Duration::from_secs(30);

pub struct Temporal {
    options: Option<(ConnectionOptions, ClientOptions)>,
    client: OnceCell<Client>,
    /// Whether the namespace had the search attributes, and when that was seen.
    searchable: Mutex<Option<(bool, Instant)>>,
}

impl Temporal {
    pub fn new(connection: ConnectionOptions, client: ClientOptions) -> Self {
        Self { options: Some((connection, client)), client: OnceCell::new(), searchable: Mutex::default() }
    }

    /// For a process that starts no workflow itself.
    pub fn none() -> Self {
        Self { options: None, client: OnceCell::new(), searchable: Mutex::default() }
    }

    pub fn namespace(&self) -> Option<&str> {
        self.options.as_ref().map(|(_, client)| client.namespace.as_str())
    }

    pub(crate) async fn client(&self) -> Result<&Client> {
        self.client.get_or_try_init(|| self.connect()).await
    }

    #[boxed]
    pub(crate) async fn connect(&self) -> Result<Client> {
        let (connection, client) = self.options.clone().ok_or_else(|| ServiceError::setup(message!(no_temporal)))?;
        call(Client::connect(connection, client)).await
    }

    /// Whether Temporal answers now, and has the namespace.
    #[boxed]
    pub async fn probe(&self) -> Result<()> {
        call(self.client().await?.count_workflows("WorkflowId = 'waybill.probe'", Default::default())).await.map(drop)
    }

    /// Tells a workflow that its row has changed. One that is not running has nothing to hear.
    #[boxed]
    pub(crate) async fn wake(&self, workflow_id: &str) -> Result<()> {
        let workflow = self.workflow(workflow_id).await?;
        let signal = workflow.signal(TaskWorkflow::wake, RawValue::empty(), Default::default());
        call(async { found(signal.await) }).await.map(drop)
    }

    /// Fires a schedule now, or once its running firing has ended.
    pub(crate) async fn trigger(&self, schedule: &str) -> Result<()> {
        let schedule = self.client().await?.get_schedule_handle(schedule);
        call(schedule.trigger(ScheduleOverlapPolicy::BufferOne, Default::default())).await
    }

    /// The status of the latest run, or `None` if Temporal knows no such workflow.
    #[boxed]
    pub(crate) async fn status(&self, workflow_id: &str) -> Result<Option<WorkflowExecutionStatus>> {
        let workflow = self.workflow(workflow_id).await?;
        let description = call(async { found(workflow.describe(Default::default()).await) }).await?;
        Ok(description.map(|description| description.status()))
    }

    /// For a worker that is about to stop: gives the workflow of a final task a moment to close.
    #[boxed]
    pub async fn let_workflow_close(&self, task: &Task) {
        let closed = async {
            while matches!(self.status(&task.workflow_id).await, Ok(Some(WorkflowExecutionStatus::Running))) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        if task.status.is_final() {
            let _ = tokio::time::timeout(Duration::from_secs(2), closed).await;
        }
    }

    /// Starts the workflow of the task's execution, unless it is running.
    #[boxed]
    pub(crate) async fn start_workflow(&self, task: &Task, queue: String) -> Result<()> {
        let (client, Child { run, workflow_id, summary, details }) = (self.client().await?, child(task));
        let start = async |labels: Labels| {
            let options = WorkflowStartOptions::new(&queue, &workflow_id)
                .task_timeout(WORKFLOW_TASK_TIMEOUT)
                .static_summary(summary.clone())
                .static_details(details.clone())
                .memo(labels.memo())
                .maybe_search_attributes(
                    labels.is_searchable.then(|| SearchAttributes::new(labels.search_attributes())),
                );
            match client.start_workflow(TaskWorkflow::run, run, options.build()).await {
                Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(()),
                Err(error) => Err(error),
            }
        };
        call(async {
            match start(labels(task, true)).await {
                Err(WorkflowStartError::Rpc(status)) if status.code() == Code::InvalidArgument => {
                    start(labels(task, false)).await
                }
                started => started,
            }
        })
        .await
    }

    /// Whether the namespace has Waybill's search attributes. Any client that may list workflows can find out.
    #[boxed]
    pub async fn is_searchable(&self) -> bool {
        let mut seen = self.searchable.lock().await;
        if let Some((is_searchable, _)) = seen.filter(|(_, at)| at.elapsed() < SEEN_FOR) {
            return is_searchable;
        }
        let query = search_attribute_names().map(|name| format!("{name} = 'waybill.probe'")).join(" AND ");
        let counted = async { call(self.client().await?.count_workflows(query, Default::default())).await };
        seen.insert((counted.await.is_ok(), Instant::now())).0
    }

    /// Adds the search attributes that the namespace lacks. Temporal Cloud lets no client do so.
    #[boxed]
    pub async fn register_search_attributes(&self) -> Result<()> {
        if self.is_searchable().await {
            return Ok(());
        }
        let mut operator = self.client().await?.connection().operator_service();
        for name in search_attribute_names() {
            let request = AddSearchAttributesRequest {
                namespace: self.namespace().unwrap_or_default().to_owned(),
                search_attributes: [(name.to_owned(), IndexedValueType::Keyword.into())].into(),
            };
            call(async {
                match operator.add_search_attributes(request.into_request()).await {
                    Err(status) if status.code() != Code::AlreadyExists => Err(status),
                    _ => Ok(()),
                }
            })
            .await?;
        }
        Ok(())
    }

    async fn workflow(&self, workflow_id: &str) -> Result<WorkflowHandle<Client, TaskWorkflow>> {
        Ok(self.client().await?.get_workflow_handle(workflow_id))
    }
}

pub(crate) fn labels(task: &Task, is_searchable: bool) -> Labels {
    Labels { kind: task.kind.clone(), owner: task.created_by.clone(), is_searchable }
}

/// A task's workflow, and what Temporal's web UI says of it.
pub(crate) fn child(task: &Task) -> Child {
    let (kind, name, owner) =
        (code_span(&task.kind, 30), code_span(&task.source_name, 45), code_span(&task.created_by, 20));
    let (noun, command) = if task.is_job { ("Job", "job status") } else { ("Task", "status") };
    let has_input = task.source_name != task.kind;
    let summary = if has_input { format!("{kind} of {name} for {owner}") } else { format!("{kind} for {owner}") };
    let mut details = format!("**{noun} {}**, execution {}\n\n- Kind: {kind}\n", task.id, task.execution);
    details.extend(has_input.then(|| format!("- Input: {}\n", code_span(&task.source_name, 255))));
    details += &format!("- Owner: {}\n", code_span(&task.created_by, 255));
    details += &format!("\n`waybill {command} {} --all` shows more. The signal `cancel` stops it.", task.id);
    Child {
        run: Run { task: task.id, execution: task.execution },
        workflow_id: task.workflow_id.clone(),
        summary,
        details,
    }
}

/// Users' text as Markdown shows it, and never as Markdown.
fn code_span(text: &str, max_chars: usize) -> String {
    format!("`{}`", clip(text, max_chars).replace('`', "'").replace(char::is_control, " "))
}

fn found<T>(result: Result<T, WorkflowInteractionError>) -> Result<Option<T>, WorkflowInteractionError> {
    match result {
        Err(WorkflowInteractionError::NotFound(_)) => Ok(None),
        result => result.map(Some),
    }
}

pub(crate) async fn call<T, E>(request: impl Future<Output = Result<T, E>>) -> Result<T>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let unavailable = || ServiceError::new(ErrorKind::Unavailable, message!(temporal_down));
    let answer =
        tokio::time::timeout(PATIENCE, request).await.map_err(|_| unavailable().because("no answer in 5 s"))?;
    answer.map_err(|cause| unavailable().because(cause))
}
