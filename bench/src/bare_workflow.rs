//! A workflow of five empty activities, with the SDK's defaults.

use std::time::Duration;

use anyhow::Result;
use temporalio_client::{Client, ClientOptions, WorkflowStartOptions};
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{ActivityOptions, Runtime, Worker, WorkerOptions, WorkflowContext, WorkflowResult};

const QUEUE: &str = "bare";

struct Empty;

#[activities]
impl Empty {
    #[activity]
    async fn nothing(_ctx: ActivityContext) -> Result<(), ActivityError> {
        Ok(())
    }
}

#[workflow]
#[derive(Default)]
struct Five;

#[workflow_methods]
impl Five {
    #[run]
    async fn run(ctx: &mut WorkflowContext<Self>, _input: ()) -> WorkflowResult<()> {
        for _ in 0..5 {
            ctx.execute_activity(Empty::nothing, (), ActivityOptions::start_to_close_timeout(Duration::from_secs(10)))
                .await?;
        }
        Ok(())
    }
}

pub async fn work() -> Result<()> {
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let options = WorkerOptions::new(QUEUE).register_workflow::<Five>()?.register_activities(Empty).build();
    Ok(Worker::new(&runtime, client().await?, options)?.run().await?)
}

pub async fn run(id: &str) -> Result<()> {
    let workflow = client().await?.start_workflow(Five::run, (), WorkflowStartOptions::new(QUEUE, id).build()).await?;
    Ok(workflow.get_result(Default::default()).await?)
}

async fn client() -> Result<Client> {
    let (connection, client) =
        ClientOptions::load_from_config(Default::default()).map_err(|error| anyhow::anyhow!("{error}"))?;
    Ok(Client::connect(connection, client).await?)
}
