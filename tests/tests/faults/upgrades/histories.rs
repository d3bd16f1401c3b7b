//! Recorded histories replay under today's workflow code.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::Value;
use temporalio_client::{Client, ClientOptions, ConnectionOptions, WorkflowExecutionInfo, WorkflowHistory};
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};
use url::Url;
use waybill_tests::{Rig, until};
use waybill_workflows::{FeedWorkflow, RetentionWorkflow, ScheduledJobWorkflow, TaskWorkflow};

use super::{entries, recorded, to_record};
use crate::stage::{Crew, Imports, Point, Servers};

const JOBS: &str = "
    [feeds.partner]
    from = '*.delivered'
    kind = 'load'
    every = '1d'

    [jobs.yearly]
    schedule = '0 0 1 1 *'
    owner = 'tester'
    steps = [
        { name = 'first', kind = 'echo', params = { say = 'hello' } },
        { name = 'second', kind = 'echo', params = { say = 'abort' } },
    ]";

async fn record(folder: &Path) {
    let mut servers = Servers::start().await;
    servers.temporal.stop().await;
    servers.temporal.set("limit.historyCount.suggestContinueAsNew", "70").start().await.unwrap();
    let imports = Imports::new(servers.rig().await, &format!("lanes = 2\n{JOBS}")).await;
    let (rig, mut crew) = (&imports.rig, Crew::default());
    let signal = async |id, name| {
        let workflow = imports.task(id).await.workflow_id;
        rig.temporal(&["workflow", "signal", "--workflow-id", &workflow, "--name", name]).await.exits(0);
    };

    // An outage, and a lost worker.
    let caught = crew.catch(&imports, 400, Point::Precheck).await;
    let (id, batch) = (caught.task, crew.trap(Point::Gate));
    caught.cut_before();
    let batch = batch.await;
    crew.workers.clear();
    drop(batch);
    crew.fill(rig, 1).await;
    imports.verify(id).await;

    // Holds and signals, enough to continue as new.
    let id = imports.submit_with(400, |options| options.confirm = true).await;
    imports.until(id, "the preview", |task| task.hold.is_some()).await;
    let batch = crew.trap(Point::Gate);
    signal(id, "confirm").await;
    let batch = batch.await;
    signal(id, "pause").await;
    imports.until(id, "the pause", |task| task.hold.is_some()).await;
    drop(batch);
    signal(id, "resume").await;
    imports.verify(id).await;

    // Temporal's own cancel request, with work in flight.
    let caught = crew.catch(&imports, 400, Point::BatchBegin).await;
    let task = imports.task(caught.task).await;
    rig.temporal(&["workflow", "cancel", "--workflow-id", &task.workflow_id]).await.exits(0);
    rig.ended(&imports.service, task.id).await;
    drop(caught);

    // A scheduled job whose second step fails, and retention.
    let prefix = rig.row("SELECT 'waybill.' || id FROM waybill.sys_ledger").await;
    for schedule in ["schedule.yearly", "retention"] {
        rig.temporal(&["schedule", "trigger", "--schedule-id", &format!("{prefix}.{schedule}")]).await.exits(0);
    }
    until("the job", async || rig.count("waybill.sys_task WHERE is_job AND status = 'failed'").await == 1).await;
    save_all(rig, folder).await;
}

async fn save_all(rig: &Rig, folder: &Path) {
    let connection = ConnectionOptions::new(Url::parse(&format!("http://{}", rig.temporal_address)).unwrap()).build();
    let client = Client::connect(connection, ClientOptions::new("default").build()).await.unwrap();
    let list = async || rig.temporal(&["workflow", "list", "--output", "json"]).await.exits(0).json();
    until("the workflows to close", async || !list().await.to_string().contains("STATUS_RUNNING")).await;
    for (number, run) in (1..).zip(list().await.as_array().unwrap().iter().rev()) {
        let text = |pointer| run.pointer(pointer).unwrap().as_str().unwrap();
        let (workflow, run_id) = (text("/execution/workflowId"), text("/execution/runId"));
        let execution =
            WorkflowExecutionInfo::builder().namespace("default").workflow_id(workflow).run_id(run_id).build();
        let json = execution.bind_untyped(client.clone()).fetch_history(Default::default()).to_json().await.unwrap();
        let mut history = serde_json::from_slice(&json).unwrap();
        anonymize(&mut history);
        let file = File::create(folder.join(format!("{number:02}-{}.json.gz", text("/type/name")))).unwrap();
        let mut file = GzEncoder::new(file, Compression::best());
        file.write_all(history.to_string().as_bytes()).and_then(|()| file.try_finish()).unwrap();
    }
}

/// Clients, and their sticky queues, are named `process@host` or `user@host`.
fn anonymize(value: &mut Value) {
    match value {
        Value::String(text) if text.contains('@') => *text = "anonymous".into(),
        Value::Array(values) => values.iter_mut().for_each(anonymize),
        Value::Object(fields) => fields.values_mut().for_each(anonymize),
        _ => {}
    }
}

async fn replay(json: &str) -> anyhow::Result<()> {
    let options = WorkflowReplayerOptions::new()
        .register_workflow::<TaskWorkflow>()?
        .register_workflow::<ScheduledJobWorkflow>()?
        .register_workflow::<FeedWorkflow>()?
        .register_workflow::<RetentionWorkflow>()?;
    let history = WorkflowHistory::from_json(json.as_bytes())?;
    Ok(WorkflowReplayer::new(options.build())?.replay_workflow(history).await?)
}

#[tokio::test]
async fn each_versions_histories_replay() {
    if let Some(folder) = to_record("histories") {
        record(&folder).await;
    }
    for folder in recorded("histories") {
        let mut all = String::new();
        for file in entries(&folder) {
            let json = std::io::read_to_string(GzDecoder::new(File::open(&file).unwrap())).unwrap();
            replay(&json).await.unwrap_or_else(|error| panic!("{}: {error:#}", file.display()));
            if json.contains(r#""name":"decide""#) {
                let altered = json.replace(r#""name":"decide""#, r#""name":"end""#);
                replay(&altered).await.expect_err("a history with other commands must not replay");
            }
            all += &json;
        }
        let has_feeds = !["0.1.0/histories", "0.2.0/histories"].iter().any(|earlier| folder.ends_with(earlier));
        let mut workflows = vec!["waybill.task", "waybill.scheduled_job", "waybill.retention"];
        workflows.extend(has_feeds.then_some("waybill.feed"));
        let events = ["ContinuedAsNew", "Signaled", "CancelRequested", "ChildWorkflowExecution", "TimerFired"];
        for wanted in workflows.iter().chain(&events).chain(&[r#""name":"decide""#]) {
            assert!(all.contains(wanted), "no history in {} has {wanted}", folder.display());
        }
    }
}
