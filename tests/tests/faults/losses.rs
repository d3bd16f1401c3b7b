//! Which task is to blame for a lost worker, if any.

use waybill::{Status, Submission};
use waybill_tests::{Rig, scripted, until};

use crate::stage::{Crew, Servers};

fn waits_at_the_gate() -> Submission {
    Submission::new("echo").param("say", "gate")
}

#[tokio::test]
async fn a_worker_that_only_loses_temporal_is_no_lost_worker() {
    let mut servers = Servers::start().await;
    let (rig, mut crew) = (servers.rig().await, Crew::default());
    rig.config("engine.lost_workers = 1");
    let (service, gate) = (rig.service(scripted()).await, rig.gate().await);
    crew.fill(&rig, 2).await;
    let id = service.create(waits_at_the_gate(), &rig.owner).await.unwrap().task.id;
    gate.reached().await;

    // A heartbeat that reaches the new Temporal before its timer fires saves the first run. Then the outage is staged again.
    let has_ended = async || service.get(id, &rig.owner).await.unwrap().status.is_final();
    let runs_again = async || rig.count("script.sink").await > 1 || has_ended().await;
    for outage in 0.. {
        assert!(outage < 5, "no outage has led to a second run");
        servers.temporal.stop().await;
        let stopped = rig.row("SELECT now()").await;
        let has_passed = async |seconds: u32| {
            rig.row(&format!("SELECT now() > timestamptz '{stopped}' + interval '{seconds} s'")).await == "t"
        };
        until("the heartbeat to be overdue", async || has_passed(7).await).await;
        servers.temporal.start().await.unwrap();
        until("a second run", async || runs_again().await || has_passed(45).await).await;
        if runs_again().await {
            break;
        }
    }
    gate.open().await;
    let task = rig.ended(&service, id).await;
    assert_eq!((task.status, task.error_message), (Status::Succeeded, None));
}

#[tokio::test]
async fn a_task_that_kills_workers_fails_alone() {
    let rig = Rig::new().await;
    rig.config("engine.lost_workers = 2");
    let (service, gate) = (rig.service(scripted()).await, rig.gate().await);
    let first = rig.spawn(&["worker"]);
    let bystander = service.create(waits_at_the_gate(), &rig.owner).await.unwrap().task.id;
    gate.reached().await;
    let guilty = service.create(Submission::new("echo").param("say", "die"), &rig.owner).await.unwrap().task.id;
    first.output().await.exits(9);

    // The bystander cannot end before one of the two has been kept out, or has failed.
    let is_settled = "waybill.sys_task WHERE waiting LIKE '%no other task%' OR finished_at IS NOT NULL";
    let tasks = async {
        until("a decision", async || rig.count(is_settled).await > 0).await;
        gate.open().await;
        (rig.ended(&service, guilty).await, rig.ended(&service, bystander).await)
    };
    let workers = async {
        loop {
            rig.cli(&["worker"]).await.exits(9);
        }
    };
    let (guilty, bystander) = tokio::select! {
        tasks = tasks => tasks,
        never = workers => never,
    };
    assert!(guilty.error_message.unwrap().contains("2 workers in a row died"));
    assert_eq!((bystander.status, bystander.error_message), (Status::Succeeded, None));
}
