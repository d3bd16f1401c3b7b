//! What Temporal's list and a workflow's history say of a task.

use waybill::{Job, Step, Task};
use waybill_dev_server::Temporal;
use waybill_tests::{Rig, scripted, tools, until};

use crate::lab::Lab;

/// The memo of a task's workflow, once that has closed.
async fn memo(rig: &Rig, task: &Task) -> String {
    let args = ["workflow", "describe", "-w", &task.workflow_id, "--output", "json", "--no-json-shorthand-payloads"];
    rig.temporal(&["workflow", "result", "-w", &task.workflow_id]).await;
    let described = rig.temporal(&args).await.exits(0).json();
    let mut values = Vec::new();
    for name in ["kind", "owner", "outcome"] {
        let data = described["workflowExecutionInfo"]["memo"]["fields"][name]["data"].as_str().unwrap_or_default();
        values
            .push(rig.row(&format!("SELECT convert_from(decode('{data}', 'base64'), 'UTF8')::json #>> '{{}}'")).await);
    }
    values.join(" ")
}

async fn is_listed(rig: &Rig, task: &Task, query: &str) {
    let query = format!("WorkflowId = '{}' AND {query}", task.workflow_id);
    let count = async || rig.temporal(&["workflow", "count", "--query", &query]).await.stdout;
    until(&query, async || count().await.trim() == "Total: 1").await;
}

#[tokio::test]
async fn tasks_jobs_and_steps_are_listed_by_kind_owner_and_outcome() {
    let lab = Lab::of(scripted().job(Job::new("day").step(Step::new("echo").param("say", "hi"))), "").await;
    let partly = lab.run("lines", "ok\nbad").await;
    let job = lab.end(&lab.service.run_job("day", &lab.owner).await.unwrap().task).await;
    let step = lab.service.steps(job.id, &lab.owner).await.unwrap().remove(0);
    for task in [partly, job, step] {
        let (kind, status) = (&task.kind, task.status);
        assert_eq!(memo(&lab, &task).await, format!("{kind} tester {status}"));
        let query = format!("WaybillKind = '{kind}' AND WaybillOwner = 'tester' AND WaybillOutcome = '{status}'");
        is_listed(&lab, &task, &query).await;
    }
}

#[tokio::test]
async fn a_failure_says_why_with_no_value_of_a_row() {
    let rig = Rig::working().await;
    rig.sql("CREATE TABLE people (name text NOT NULL, age integer NOT NULL)").await;
    for (content, args, cause) in [
        ("name,age\nSecret,secret\n", &[][..], "every item failed: 1 of 1"),
        ("name,age\nSecret,secret\n", &["--max-errors", "0"], "more items failed than the error limit allows"),
        ("Secret,41\nSecret,42\n", &[], "the file's headers do not fit the columns (headers)"),
    ] {
        rig.file("people.csv", content);
        let task = rig.cli(&[&["import", "people.csv", "--table", "people", "--json"], args].concat()).await;
        let id = task.exits(4).task().workflow_id;
        rig.temporal(&["workflow", "result", "-w", &id]).await;
        let history = rig.temporal(&["workflow", "show", "-w", &id, "--detailed"]).await.stdout;
        assert!(history.contains(cause) && history.contains("progress.failed: "), "{history}");
        assert!(!history.to_lowercase().contains("secret"), "{history}");
    }
}

#[tokio::test]
async fn a_namespace_without_the_search_attributes_works_and_migrate_adds_them() {
    let (shared, folder) = (Rig::new().await, tempfile::tempdir().unwrap());
    let mut temporal = Temporal::create(&tools(), folder.path()).await.unwrap();
    temporal.start().await.unwrap();
    let rig = Rig::on(&shared.database_url, &temporal.address()).await;
    for name in ["WaybillKind", "WaybillOwner", "WaybillOutcome"] {
        rig.temporal(&["operator", "search-attribute", "remove", "--name", name, "--yes"]).await.exits(0);
    }
    let service = rig.start(scripted().job(Job::new("day").step(Step::new("echo").param("say", "hi")))).await;
    let job = rig.ended(&service, service.run_job("day", &rig.owner).await.unwrap().task.id).await;
    let step = service.steps(job.id, &rig.owner).await.unwrap().remove(0);
    assert_eq!([memo(&rig, &job).await, memo(&rig, &step).await], ["day tester succeeded", "echo tester succeeded"]);

    assert_eq!(rig.cli(&["migrate"]).await.exits(0).stderr, "");
    let task = rig.cli(&["submit", "echo", "--param", "say=hi", "--json"]).await.exits(0).task();
    is_listed(&rig, &task, "WaybillOutcome = 'succeeded'").await;
}

#[tokio::test]
async fn a_workflow_closes_where_the_namespace_has_only_some_of_the_search_attributes() {
    let (shared, folder) = (Rig::new().await, tempfile::tempdir().unwrap());
    let mut temporal = Temporal::create(&tools(), folder.path()).await.unwrap();
    temporal.start().await.unwrap();
    let rig = Rig::on(&shared.database_url, &temporal.address()).await;
    rig.temporal(&["operator", "search-attribute", "remove", "--name", "WaybillOutcome", "--yes"]).await.exits(0);
    rig.start(scripted()).await;
    let task = rig.cli(&["submit", "echo", "--param", "say=hi", "--json"]).await.exits(0).task();
    assert_eq!(memo(&rig, &task).await, "echo tester succeeded");
}
