use std::sync::{Arc, Mutex};

use waybill::{ErrorKind, Event, Job, Owner, Status, Step, Submission, Task};
use waybill_tests::{Rig, scripted, until};

use crate::lab::{Lab, assert_refused, schedule_id};

fn say(name: &str, text: &str) -> Step {
    Step::new("echo").named(name).param("say", text)
}

async fn start(lab: &Lab, job: impl Into<Submission>) -> Task {
    lab.service.run_job(job, &lab.owner).await.unwrap().task
}

/// `name status` of each step's task.
async fn steps(lab: &Lab, job: &Task) -> String {
    let steps = lab.service.steps(job.id, &lab.owner).await.unwrap();
    steps.iter().map(|step| format!("{} {}", step.step.as_ref().unwrap(), step.status)).collect::<Vec<_>>().join(", ")
}

const NIGHTLY: &str = r#"
    engine.task_limit = 1
    [jobs.nightly]
    steps = [
        { name = "one", kind = "lines", file = "{dir}/one.txt" },
        { name = "two", kind = "lines", file = "{dir}/two.txt" },
        { name = "three", kind = "lines", file = "{dir}/three.txt" },
    ]"#;

#[tokio::test]
async fn a_job_that_fails_at_step_two_restarts_there_and_does_not_repeat_step_one() {
    let lab = Lab::of(scripted(), NIGHTLY).await;
    lab.file("one.txt", "one\nbad");
    lab.file("two.txt", "corrupt");
    lab.file("three.txt", "three");
    let job = lab.cli(&["job", "run", "nightly", "--param", "dir=.", "--json"]).await.exits(4).task();
    assert_eq!(steps(&lab, &job).await, "one partial_failed, two failed");
    assert_eq!(job.error_message.as_deref(), Some("the step two (task 3) ended as failed: the input is corrupt"));
    assert_refused(lab.service.restart(3, &lab.owner).await, ErrorKind::WrongState, "restart the job");

    lab.file("two.txt", "two");
    lab.cli(&["job", "restart", &job.id.to_string()]).await.exits(3);
    assert_eq!(steps(&lab, &job).await, "one partial_failed, two failed, two succeeded, three succeeded");
    assert_eq!(lab.rows("SELECT line FROM script.sink ORDER BY at").await, ["one", "two", "three"]);
    let status = lab.cli(&["job", "status", &job.id.to_string(), "--json"]).await.exits(0).json();
    assert_eq!([&status["steps"], &status["executions"]].map(|list| list.as_array().unwrap().len()), [4, 2]);
    assert_eq!(lab.cli(&["job", "list", "--json"]).await.json().as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn cancelling_a_job_cancels_its_step_and_a_restart_goes_on_inside_it() {
    let lab = Lab::of(scripted(), NIGHTLY).await;
    lab.file("one.txt", "a\ngate\nc");
    lab.file("two.txt", "d");
    lab.file("three.txt", "e");
    let gate = lab.gate().await;
    let job = start(&lab, Submission::new("nightly").param("dir", lab.folder().to_str())).await;
    gate.reached().await;
    let step = lab.service.steps(job.id, &lab.owner).await.unwrap().remove(0);
    let child = lab.temporal(&["workflow", "describe", "-w", &step.workflow_id, "-o", "json"]).await.json();
    assert_eq!(child["workflowExecutionInfo"]["parentExecution"]["workflowId"], job.workflow_id);
    lab.signal(&job, "cancel").await;
    lab.when(&step, "the step to be told", |step| step.status != Status::Running).await;
    gate.open().await;
    assert_eq!((lab.end(&job).await.status, steps(&lab, &job).await.as_str()), (Status::Cancelled, "one cancelled"));

    lab.service.restart(job.id, &lab.owner).await.unwrap();
    assert_eq!(lab.end(&job).await.status, Status::Succeeded);
    assert_eq!(steps(&lab, &job).await, "one succeeded, two succeeded, three succeeded");
    assert_eq!(lab.rows("SELECT line FROM script.sink ORDER BY at").await, ["a", "gate", "c", "d", "e"]);
}

#[tokio::test]
async fn a_step_whose_file_is_missing_leaves_no_record() {
    let lab = Lab::of(scripted(), NIGHTLY).await;
    lab.file("one.txt", "ok");
    let job = lab.end(&start(&lab, Submission::new("nightly").param("dir", lab.folder().to_str())).await).await;
    assert_eq!((job.status, steps(&lab, &job).await.as_str()), (Status::Failed, "one succeeded"));
    assert!(job.error_message.unwrap().starts_with("the step two cannot start: cannot read"));
}

#[tokio::test]
async fn conditions_choose_the_next_step() {
    let job = Job::new("load")
        .step(say("work", "{what}").on(Status::Failed, "alert"))
        .step(say("report", "done").on(Status::Succeeded, "end"))
        .step(say("alert", "help").on(Status::Succeeded, "fail"));
    let lab = Lab::of(scripted().job(job), "").await;
    for (what, status, expected) in [
        ("ok", Status::Succeeded, "work succeeded, report succeeded"),
        ("reject", Status::Failed, "work failed, alert succeeded"),
    ] {
        let job = lab.end(&start(&lab, Submission::new("load").param("what", what)).await).await;
        assert_eq!((job.status, steps(&lab, &job).await.as_str()), (status, expected));
    }
}

#[tokio::test]
async fn steps_share_a_context_and_listeners_hear_the_job() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = heard.clone();
    let listener = move |event: &Event<'_>| {
        if let Event::JobStarted(job) | Event::JobEnded(job) = event {
            log.lock().unwrap().push(job.status);
        }
    };
    let job = Job::new("chain").step(say("first", "a")).step(say("second", "{{{context.said}}}"));
    let lab = Lab::of(scripted().job(job).listener(listener), "").await;
    let job = lab.end(&start(&lab, Submission::new("chain").instance_key("k")).await).await;
    let second = lab.service.steps(job.id, &lab.owner).await.unwrap().remove(1);
    assert_eq!(second.result, Some(serde_json::json!({ "said": "{a}", "before": "a" })));
    assert!(lab.service.run_job(Submission::new("chain").instance_key("k"), &lab.owner).await.unwrap().existing);
    until("both events", async || *heard.lock().unwrap() == [Status::Running, Status::Succeeded]).await;
}

#[tokio::test]
async fn mistakes_in_a_job_are_refused_before_anything_starts() {
    let rig = Rig::new().await;
    let job = |steps: Vec<Step>| scripted().job(steps.into_iter().fold(Job::new("j"), Job::step));
    let cases = [
        (vec![], "no steps"),
        (vec![Step::new("nothing")], "there is no kind \"nothing\""),
        (vec![Step::new("lines")], "needs a `file`"),
        (vec![say("a", "x"), say("a", "y")], "name is taken"),
        (vec![say("a", "{oops")], "unpaired brace"),
        (vec![say("a", "x").on(Status::Failed, "b")], "leads to b"),
        (vec![say("a", "x"), say("b", "y").on(Status::Failed, "a")], "form a loop: a, b"),
    ];
    for (steps, mistake) in cases {
        assert_refused(job(steps).connect(rig.settings()).await, ErrorKind::Setup, mistake);
    }
    let service = rig.service(job(vec![say("a", "{what}"), Step::new("echo")])).await;
    assert_refused(service.run_job("j", &rig.owner).await, ErrorKind::Invalid, "`what` is missing");
    let later_step = service.run_job(Submission::new("j").param("what", "x"), &rig.owner).await;
    assert_refused(later_step, ErrorKind::Invalid, "the step echo cannot start");
    assert_eq!(rig.count("waybill.sys_task").await, 0);
}

#[tokio::test]
async fn a_schedule_runs_its_job_and_runs_do_not_overlap() {
    let rig = Rig::new().await;
    let gate = rig.gate().await;
    let job =
        Job::new("often").step(say("wait", "gate")).schedule("* * * * * * *", "Asia/Shanghai", Owner::new("tester"));
    let lab = Lab { service: rig.start(scripted().job(job)).await, rig };
    gate.reached().await;
    let id = schedule_id(&lab, "often").await;
    let describe = async || lab.temporal(&["schedule", "describe", "-s", &id, "-o", "json"]).await.exits(0).json();
    until("a run to wait its turn", async || describe().await["info"]["bufferSize"].is_string()).await;
    assert!(describe().await["info"]["overlapSkipped"].is_null());
    assert_eq!(describe().await["schedule"]["spec"]["timezoneName"], "Asia/Shanghai");
    assert_eq!(lab.count("waybill.sys_task WHERE is_job").await, 1);
    gate.open().await;
    until("a second run", async || lab.count("waybill.sys_task WHERE is_job AND status = 'succeeded'").await >= 2)
        .await;

    let list = ["schedule", "list", "-o", "json"];
    until("the schedule to be listed", async || lab.temporal(&list).await.stdout.contains(&id)).await;
    lab.start(scripted()).await;
    until("the schedule to go with its job", async || !lab.temporal(&list).await.stdout.contains(&id)).await;
}

#[tokio::test]
async fn a_schedule_of_six_fields_is_refused() {
    let rig = Rig::new().await;
    rig.config("[jobs.j]\nschedule = '0 0 2 * * *'\nsteps = [{ kind = 'echo', params.say = 'x' }]");
    rig.cli(&["list"]).await.exits(1).says("five");
}

#[tokio::test]
async fn a_schedule_that_temporal_refuses_stops_the_worker_with_its_reason() {
    let rig = Rig::new().await;
    rig.config("[jobs.j]\nschedule = '61 * * * *'\nsteps = [{ kind = 'echo', params.say = 'x' }]");
    rig.cli(&["migrate"]).await.exits(0);
    rig.cli(&["worker"]).await.exits(1).says("Temporal refuses the schedule");
}
