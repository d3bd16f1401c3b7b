//! Workflows that are terminated, reset, or run twice.

use sqlx::AssertSqlSafe;
use tempfile::TempDir;
use waybill::Status;
use waybill_dev_server::Temporal;
use waybill_tests::{Rig, tools, until};

use crate::stage::{Crew, Imports, Point};

#[tokio::test]
async fn a_terminated_workflow_cancels_its_task_and_a_restart_finishes_it() {
    let (imports, mut crew) = (Imports::new(Rig::new().await, "lanes = 1").await, Crew::default());
    let gate = imports.rig.gate_rows("target", "NEW.n = 150").await;
    let id = imports.submit(500).await;
    crew.fill(&imports.rig, 1).await;
    gate.reached().await;
    imports.set_stopped(id, true).await;
    let workflow = imports.task(id).await.workflow_id;
    imports.rig.temporal(&["workflow", "terminate", "--workflow-id", &workflow]).await.exits(0);
    let task = imports.verify(id).await;
    assert_eq!((task.status, task.succeeded), (Status::Cancelled, 100));
    assert_eq!(task.error_message.unwrap(), "its workflow was terminated in Temporal");

    gate.open().await;
    imports.service.restart(id, &imports.rig.owner).await.unwrap();
    assert_eq!(imports.verify(id).await.status, Status::PartialFailed);
}

#[tokio::test]
async fn a_reset_workflow_repeats_nothing_before_or_after_its_task_has_ended() {
    let (imports, mut crew) = (Imports::new(Rig::new().await, "lanes = 1").await, Crew::default());
    let gate = imports.rig.gate_rows("target", "NEW.n = 250").await;
    let id = imports.submit(500).await;
    crew.fill(&imports.rig, 1).await;
    gate.reached().await;
    let workflow = imports.task(id).await.workflow_id;
    let reset = ["workflow", "reset", "--workflow-id", &workflow, "--type", "FirstWorkflowTask", "--reason", "a test"];
    let result = ["workflow", "result", "--workflow-id", &workflow];
    imports.rig.temporal(&reset).await.exits(0);
    gate.open().await;
    let ended = imports.verify(id).await;

    imports.rig.temporal(&result).await.exits(0);
    imports.rig.temporal(&reset).await.exits(0);
    imports.rig.temporal(&result).await.exits(0);
    assert_eq!(imports.verify(id).await, ended);
}

/// Two Temporal servers drive the same task, so nothing but the ledger stops the late worker. Returns what the checker
/// says once these functions of the ledger no longer refuse anything.
async fn complaints_without(guards: &[&str], other: &Temporal) -> Vec<String> {
    let (imports, mut crew) = (Imports::new(Rig::new().await, "lanes = 1").await, Crew::default());
    let rig = &imports.rig;
    for guard in guards {
        let sql = format!("SELECT pg_get_functiondef('waybill.{guard}'::regproc)");
        let definition: String = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&rig.db).await.unwrap();
        rig.sql(&definition.replace("RAISE '", "RAISE DEBUG '")).await;
    }
    let late = crew.catch(&imports, 300, Point::BatchBegin).await;
    let id = late.task;
    let mut rival = rig.command(&["worker"]);
    rival.env("TEMPORAL_ADDRESS", other.address());
    crew.hire(rig, rival).await;
    // Whichever worker looks next starts the workflow on its own Temporal, so the rival soon does.
    until("the rival to end the task", async || {
        rig.sql("UPDATE waybill.sys_task SET checked_at = NULL").await;
        imports.task(id).await.status.is_final()
    })
    .await;

    let workflow = imports.verify(id).await.workflow_id;
    drop(late);
    rig.temporal(&["workflow", "result", "--workflow-id", &workflow]).await.exits(0);
    imports.complaints(id).await
}

#[tokio::test]
async fn the_fence_and_the_gate_each_stop_a_late_batch_and_without_both_the_checker_fails() {
    let folder = TempDir::new().unwrap();
    let mut other = Temporal::create(&tools(), &folder.path().join("temporal")).await.unwrap();
    other.start().await.unwrap();
    assert_eq!(complaints_without(&["enter"], &other).await, [""; 0]);
    assert_eq!(complaints_without(&["settle"], &other).await, [""; 0]);
    let complaints = complaints_without(&["enter", "settle"], &other).await;
    assert!(complaints.iter().any(|complaint| complaint.starts_with("rows doubled")), "{complaints:?}");
}

#[tokio::test]
async fn the_checker_sees_a_lost_row_and_a_wrong_count() {
    let (imports, mut crew) = (Imports::new(Rig::new().await, "").await, Crew::default());
    crew.fill(&imports.rig, 1).await;
    let id = imports.verify(imports.submit(100).await).await.id;
    imports.rig.sql("DELETE FROM target WHERE n = 40; UPDATE waybill.sys_task SET failed = 0").await;
    assert_eq!(imports.complaints(id).await, ["rows lost: 1, from line 40", "wrong failed", "wrong processed"]);
}
