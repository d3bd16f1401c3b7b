//! Exit statuses of business code, and what a job's executions say.

use serde_json::json;
use waybill::parts::{QueryReader, TableWriter};
use waybill::{ErrorKind, Handler, Job, Kind, Params, Pipeline, Result, Run, Status, Step, Submission, Waybill};
use waybill_tests::{Rig, scripted};

use crate::lab::{Lab, assert_refused};

struct Judge;

impl Handler for Judge {
    type Params = Params;
    type Output = ();

    fn kind(&self) -> Kind {
        Kind::new("judge").exit_statuses(&["holiday", "unbalanced"])
    }

    async fn run(&self, params: Params, run: &mut Run) -> Result<()> {
        let verdict = params["verdict"].as_str().unwrap();
        run.context().set("verdict", verdict)?;
        if verdict != "none" {
            run.set_exit_status(verdict);
        }
        Ok(())
    }
}

fn app() -> Waybill {
    let reader = QueryReader::<Params>::new("SELECT name, body FROM script.manifests", "name");
    let copy = Pipeline::new(Kind::new("copy").exit_statuses(&["no_data"]), reader)
        .writer(TableWriter::new("script.manifests").skip_existing(&["name"]))
        .summarize_with(|summary| {
            if summary.task().total == Some(0) {
                summary.set_exit_status("no_data");
            }
            Ok(())
        });
    scripted().handler(Judge).processor(copy)
}

const DAY: &str = r#"
    [jobs.day]
    steps = [
        { kind = "judge", params = { verdict = "{verdict}" }, on = { holiday = "end", unbalanced = "fail" } },
        { kind = "copy", on = { no_data = "alert", succeeded = "end" } },
        { name = "alert", kind = "echo", params = { say = "nothing came" } },
    ]"#;

async fn run(lab: &Lab, verdict: &str) -> (waybill::Task, Vec<String>) {
    let job = lab.service.run_job(Submission::new("day").param("verdict", verdict), &lab.owner).await.unwrap().task;
    let job = lab.end(&job).await;
    let steps = format!("SELECT step, exit_status FROM waybill.sys_task WHERE job_id = {} ORDER BY id", job.id);
    let steps = lab.rows(&steps).await;
    (job, steps)
}

#[tokio::test]
async fn a_job_branches_on_the_exit_status_of_a_handler_or_a_processor() {
    let lab = Lab::of(app(), DAY).await;
    assert_eq!(run(&lab, "holiday").await.1, ["judge|holiday"]);
    assert_eq!(run(&lab, "none").await.1, ["judge|", "copy|no_data", "alert|"]);
    lab.sql("INSERT INTO script.manifests VALUES ('m', '')").await;
    assert_eq!(run(&lab, "none").await.1, ["judge|", "copy|"]);

    let (job, _) = run(&lab, "typo").await;
    assert!(job.error_message.unwrap().contains("its kind lacks the exit status \"typo\""));
}

#[tokio::test]
async fn a_restart_says_what_it_passes_over_and_each_execution_shows_its_context() {
    let lab = Lab::of(app(), DAY).await;
    let (job, _) = run(&lab, "unbalanced").await;
    assert_eq!(job.error_message.as_deref(), Some("the step judge (task 2) ended as unbalanced"));

    // The command line has none of this program's kinds.
    lab.config("");
    let restarted = lab.cli(&["job", "restart", "1", "--detach"]).await.exits(0);
    restarted.says("the restart passes over the steps that have completed: judge");
    assert_eq!(lab.end(&job).await.status, Status::Succeeded);
    let executions = lab.service.executions(job.id, &lab.owner).await.unwrap();
    let contexts: Vec<_> = executions.into_iter().map(|execution| json!(execution.context)).collect();
    assert_eq!(
        contexts,
        [json!({ "verdict": "unbalanced" }), json!({ "verdict": "unbalanced", "said": "nothing came" })]
    );
    let status = lab.cli(&["status", "2"]).await.exits(0).stdout;
    assert!(status.contains("exit status  unbalanced") && status.contains(r#"{"verdict":"unbalanced"}"#), "{status}");
}

#[tokio::test]
async fn a_branch_on_an_unknown_exit_status_or_into_a_loop_is_refused_at_start_up() {
    let rig = Rig::new().await;
    let connect = async |step: Step| app().job(Job::new("j").step(step)).connect(rig.settings()).await;
    let unknown = connect(Step::new("judge").on_exit("holliday", "end")).await;
    assert_refused(
        unknown,
        ErrorKind::Setup,
        "takes holiday, unbalanced, succeeded, partial_failed and failed, not holliday",
    );
    assert_refused(connect(Step::new("judge").on_exit("holiday", "judge")).await, ErrorKind::Setup, "form a loop");
}
