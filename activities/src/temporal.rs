//! The connection to Temporal. It is made when first needed, so queries answer while Temporal is down.

use std::time::Duration;

use async_recursion::async_recursion as boxed;
use temporalio_client::errors::{WorkflowInteractionError, WorkflowStartError};
use temporalio_client::{
    Client, ClientOptions, ConnectionOptions, WorkflowExecutionStatus, WorkflowHandle, WorkflowStartOptions,
};
use temporalio_common::data_converters::RawValue;
use tokio::sync::OnceCell;
use waybill_api::Task;
use waybill_ledger::clip;
use waybill_workflows::{Child, Run, TaskWorkflow, WORKFLOW_TASK_TIMEOUT};

use crate::error::{ErrorKind, Result, ServiceError};

/// The reconciler makes up for a call that fails, so nobody waits long for one.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Temporal {
    options: Option<(ConnectionOptions, ClientOptions)>,
    client: OnceCell<Client>,
}

impl Temporal {
    pub fn new(connection: ConnectionOptions, client: ClientOptions) -> Self {
        Self { options: Some((connection, client)), client: OnceCell::new() }
    }

    /// For a process that starts no workflow itself.
    pub fn none() -> Self {
        Self { options: None, client: OnceCell::new() }
    }

    pub fn namespace(&self) -> Option<&str> {
        self.options.as_ref().map(|(_, client)| client.namespace.as_str())
    }

    pub(crate) async fn client(&self) -> Result<&Client> {
        self.client.get_or_try_init(|| self.connect()).await
    }

    #[boxed]
    pub(crate) async fn connect(&self) -> Result<Client> {
        let (connection, client) = self.options.clone().ok_or_else(|| ServiceError::setup("no Temporal is set up"))?;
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
        let Child { run, workflow_id, summary, details } = child(task);
        let options = WorkflowStartOptions::new(queue, workflow_id)
            .task_timeout(WORKFLOW_TASK_TIMEOUT)
            .static_summary(summary)
            .static_details(details);
        let start = self.client().await?.start_workflow(TaskWorkflow::run, run, options.build());
        call(async {
            match start.await {
                Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(()),
                Err(error) => Err(error),
            }
        })
        .await
    }

    async fn workflow(&self, workflow_id: &str) -> Result<WorkflowHandle<Client, TaskWorkflow>> {
        Ok(self.client().await?.get_workflow_handle(workflow_id))
    }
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
    details += &format!("\n`waybill {command} {}` shows more. The signal `cancel` stops it.", task.id);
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
    let unavailable = || ServiceError::new(ErrorKind::Unavailable, "Temporal is not available");
    let answer =
        tokio::time::timeout(PATIENCE, request).await.map_err(|_| unavailable().because("no answer in 5 s"))?;
    answer.map_err(|cause| unavailable().because(cause))
}
