//! Waits that outlast a workflow's history. Signals stand in for the weeks that would fill it.

use serde_json::Value;
use waybill::{Status, Task};
use waybill_tests::{Rig, scripted, until};

use crate::stage::Servers;

const SUGGESTED_LENGTH: u64 = 70;

async fn describe(rig: &Rig, task: &Task) -> Value {
    let describe = ["workflow", "describe", "-w", &task.workflow_id, "-o", "json"];
    rig.temporal(&describe).await.exits(0).json()["workflowExecutionInfo"].take()
}

/// Signals until the workflow has a new run or twice the suggested history. Returns whether it has a new run.
async fn continues_as_new(rig: &Rig, task: &Task) -> bool {
    let (first, mut is_new) = (describe(rig, task).await["execution"]["runId"].take(), false);
    until("the history to grow", async || {
        rig.temporal(&["workflow", "signal", "-w", &task.workflow_id, "--name", "wake"]).await.exits(0);
        let now = describe(rig, task).await;
        is_new = now["execution"]["runId"] != first;
        is_new || now["historyLength"].as_str().unwrap().parse::<u64>().unwrap() > 2 * SUGGESTED_LENGTH
    })
    .await;
    is_new
}

#[tokio::test]
async fn a_job_continues_as_new_while_its_step_is_paused_and_a_long_activity_is_left_alone() {
    let mut servers = Servers::start().await;
    servers.temporal.stop().await;
    servers.temporal.set("limit.historyCount.suggestContinueAsNew", &SUGGESTED_LENGTH.to_string());
    servers.temporal.start().await.unwrap();
    let rig = servers.rig().await;
    let file = rig.file("a.txt", "a\ngate\nc");
    let steps = format!("{{ kind = 'lines', file = '{}' }}, {{ kind = 'echo', params.say = 'gate' }}", file.display());
    rig.config(&format!("[jobs.nightly]\nsteps = [{steps}]"));
    let (service, gate) = (rig.start(scripted()).await, rig.gate().await);
    let job = service.run_job("nightly", &rig.owner).await.unwrap().task;
    let step = async || service.steps(job.id, &rig.owner).await.unwrap().pop().unwrap();
    gate.reached().await;
    service.pause(step().await.id, &rig.owner).await.unwrap();
    gate.open().await;
    until("the batch in flight", async || rig.count("script.sink").await == 2).await;
    assert!(continues_as_new(&rig, &job).await);

    let gate = rig.gate().await;
    service.resume(step().await.id, &rig.owner).await.unwrap();
    gate.reached().await;
    assert!(!continues_as_new(&rig, &step().await).await);
    gate.open().await;
    assert_eq!(rig.ended(&service, job.id).await.status, Status::Succeeded);
    assert_eq!(rig.rows("SELECT line FROM script.sink ORDER BY at").await, ["a", "gate", "c", "gate"]);
}
