//! A task queue on a Temporal server, with no worker.

use temporalio_client::tonic::IntoRequest;
use temporalio_client::{Connection, ConnectionOptions, Url};
use temporalio_common::protos::temporal::api::common::v1::{Priority, WorkflowExecution, WorkflowType};
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeTaskQueueRequest, DescribeWorkflowExecutionRequest, PollWorkflowTaskQueueRequest,
    StartWorkflowExecutionRequest,
};

const NAMESPACE: &str = "default";

pub struct Queue(Connection);

fn task_queue() -> Option<TaskQueue> {
    Some(TaskQueue { name: "queue".into(), ..Default::default() })
}

impl Queue {
    pub async fn at(address: &str) -> Self {
        let url = Url::parse(&format!("http://{address}")).unwrap();
        Self(Connection::connect(ConnectionOptions::new(url).identity("test").build()).await.unwrap())
    }

    pub async fn start(&self, id: &str, priority_key: i32, fairness_key: &str) {
        let request = StartWorkflowExecutionRequest {
            namespace: NAMESPACE.into(),
            workflow_id: id.into(),
            request_id: id.into(),
            workflow_type: Some(WorkflowType { name: "idle".into() }),
            task_queue: task_queue(),
            priority: Some(Priority { priority_key, fairness_key: fairness_key.into(), ..Default::default() }),
            ..Default::default()
        };
        self.0.workflow_service().start_workflow_execution(request.into_request()).await.unwrap();
    }

    pub async fn knows(&self, id: &str) -> bool {
        let execution = Some(WorkflowExecution { workflow_id: id.into(), ..Default::default() });
        let request = DescribeWorkflowExecutionRequest { namespace: NAMESPACE.into(), execution };
        match self.0.workflow_service().describe_workflow_execution(request.into_request()).await {
            Ok(_) => true,
            Err(status) if status.code() == temporalio_client::tonic::Code::NotFound => false,
            Err(status) => panic!("{status}"),
        }
    }

    pub async fn backlog(&self) -> i64 {
        let request = DescribeTaskQueueRequest {
            namespace: NAMESPACE.into(),
            task_queue: task_queue(),
            task_queue_type: 1,
            report_stats: true,
            ..Default::default()
        };
        let answer = self.0.workflow_service().describe_task_queue(request.into_request()).await.unwrap();
        answer.into_inner().stats.map_or(0, |stats| stats.approximate_backlog_count)
    }

    /// The id of the workflow whose task is handed out next.
    pub async fn next(&self) -> String {
        let request = PollWorkflowTaskQueueRequest {
            namespace: NAMESPACE.into(),
            task_queue: task_queue(),
            ..Default::default()
        };
        let task = self.0.workflow_service().poll_workflow_task_queue(request.into_request()).await.unwrap();
        task.into_inner().workflow_execution.unwrap().workflow_id
    }
}
