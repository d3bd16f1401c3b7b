//! When schedules fire, by Temporal's own account.

use std::time::SystemTime;

use chrono::{DateTime, Utc};
use temporalio_client::tonic::IntoRequest;
use temporalio_client::{Connection, ConnectionOptions};
use temporalio_common::protos::temporal::api::workflowservice::v1::ListScheduleMatchingTimesRequest;
use waybill::{Job, Owner, Step};
use waybill_tests::{Rig, Worker, scripted, until};

use crate::lab::{Lab, schedule_id, worker_ready};

/// A worker with a job for each `(expression, zone)`, named `j0`, `j1` and so on. Each of them fails.
async fn with_schedules(schedules: &[(&str, &str)]) -> Lab {
    let job = |(number, (cron, zone)): (usize, &(&str, &str))| {
        let step = Step::new("echo").param("say", "abort");
        Job::new(format!("j{number}")).step(step).schedule(*cron, *zone, Owner::new("tester"))
    };
    let lab = Lab::of(schedules.iter().enumerate().map(job).fold(scripted(), |app, job| app.job(job)), "").await;
    worker_ready(&lab).await;
    lab
}

/// The firings of 800 days from the day after tomorrow, as a SQL array.
async fn firings(rig: &Rig, number: usize, zone: &str) -> String {
    let midnight = async |days: u32| {
        let time = format!("(current_date + {days})::timestamp AT TIME ZONE '{zone}'");
        let seconds: i64 = rig.row(&format!("SELECT extract(epoch FROM {time})::bigint")).await.parse().unwrap();
        Some(SystemTime::from(DateTime::from_timestamp(seconds - 1, 0).unwrap()).into())
    };
    let request = ListScheduleMatchingTimesRequest {
        namespace: "default".into(),
        schedule_id: schedule_id(rig, &format!("j{number}")).await,
        start_time: midnight(2).await,
        end_time: midnight(802).await,
    };
    let url = url::Url::parse(&format!("http://{}", rig.temporal_address)).unwrap();
    let mut service = Connection::connect(ConnectionOptions::new(url).build()).await.unwrap().workflow_service();
    let times = service.list_schedule_matching_times(request.into_request()).await.unwrap().into_inner().start_time;
    let times = times.iter().map(|time| DateTime::<Utc>::from_timestamp(time.seconds, 0).unwrap().to_rfc3339());
    format!("'{{{}}}'::timestamptz[]", times.collect::<Vec<_>>().join(","))
}

#[tokio::test]
async fn a_schedule_fires_on_the_days_that_cron_would_and_summer_time_loses_none() {
    // With the days `d` that must have a firing, and the times on the clock.
    let cases = [
        ("0 2 * * *", "Europe/Berlin", "true", "02:00:00 03:00:00"),
        ("30 1-2/1 * mar-Apr 7", "America/New_York", "dow = 0 AND month IN (3, 4)", "01:30:00 02:30:00 03:30:00"),
        ("15 2 * * *", "Australia/Lord_Howe", "true", "02:15:00 02:45:00"),
        ("@daily", "America/Santiago", "true", "00:00:00 01:00:00"),
        ("0 2 * * MON-FRI", "Europe/Berlin", "dow BETWEEN 1 AND 5", "02:00:00"),
        ("0 2 1 * MON", "UTC", "day = 1 OR dow = 1", "02:00:00"),
        ("0 2 */2 * MON", "UTC", "day % 2 = 1 AND dow = 1", "02:00:00"),
    ];
    let lab = with_schedules(&cases.map(|(cron, zone, ..)| (cron, zone))).await;
    for (number, (cron, zone, wanted, times)) in cases.into_iter().enumerate() {
        let fired =
            format!("(SELECT t AT TIME ZONE '{zone}' FROM unnest({}) t) f (t)", firings(&lab, number, zone).await);
        let expected = format!(
            "SELECT current_date + n FROM generate_series(2, 801) n, extract(dow FROM current_date + n) dow,
                 extract(day FROM current_date + n) AS day, extract(month FROM current_date + n) AS month
             WHERE {wanted} ORDER BY 1"
        );
        let days = lab.rows(&format!("SELECT DISTINCT t::date FROM {fired} ORDER BY 1")).await;
        assert_eq!(days, lab.rows(&expected).await, "{cron}");
        assert_eq!(
            lab.rows(&format!("SELECT DISTINCT t::time FROM {fired} ORDER BY 1")).await.join(" "),
            times,
            "{cron}"
        );
    }
}

#[tokio::test]
async fn a_time_that_autumn_repeats_runs_once_unless_the_schedule_takes_every_hour() {
    let lab = with_schedules(&[("30 1 * * *", "America/New_York"), ("30 * * * *", "America/New_York")]).await;
    for (number, jobs) in [(0, "1|1"), (1, "2|1")] {
        let id = schedule_id(&lab, &format!("j{number}")).await;
        // Both are 01:30 there. The second finds a job that has failed, and must not restart it.
        for time in ["2024-11-03T05:30:00Z", "2024-11-03T06:30:00Z"] {
            let (from, to) = (time.replace(":30:", ":29:"), time.replace(":30:", ":31:"));
            let backfill = ["schedule", "backfill", "-s", &id, "--overlap-policy", "AllowAll"];
            lab.temporal(&[&backfill[..], &["--start-time", &from, "--end-time", &to]].concat()).await.exits(0);
            let result = ["workflow", "result", "-w", &format!("{id}-{time}")];
            until("the firing to end", async || lab.temporal(&result).await.code == 0).await;
        }
        let of_night = format!("kind = 'j{number}' AND instance_key LIKE '%-2024-11-03T%'");
        assert_eq!(
            lab.row(&format!("SELECT count(*), max(execution) FROM waybill.sys_task WHERE {of_night}")).await,
            jobs
        );
    }
}

#[tokio::test]
async fn a_firing_is_made_up_only_for_a_short_while_and_by_a_lasting_worker() {
    let rig = Rig::new().await;
    rig.config("[jobs.j0]\nschedule = '0 0 1 1 *'\nsteps = [{ kind = 'echo', params.say = 'x' }]");
    let worker = Worker::start(&rig.service(scripted()).await);
    worker_ready(&rig).await;
    worker.stop().await;
    let id = schedule_id(&rig, "j0").await;
    let describe = async || rig.temporal(&["schedule", "describe", "-s", &id, "-o", "json"]).await.exits(0).json();
    assert_eq!(describe().await["schedule"]["policies"]["catchupWindow"], "600s");

    rig.temporal(&["schedule", "trigger", "-s", &id]).await.exits(0);
    until("the firing", async || describe().await["info"]["actionCount"] == "1").await;
    rig.file("a.txt", "ok");
    rig.cli(&["submit", "lines", "a.txt", "--detach"]).await.exits(0);
    // The worker that a command leaves behind, which is of the kind that runs inside one.
    rig.cli(&["worker", "--until-idle"]).await.exits(0);
    assert_eq!(rig.rows("SELECT kind, status FROM waybill.sys_task").await, ["lines|succeeded"]);

    rig.start(scripted()).await;
    until("the job", async || rig.count("waybill.sys_task WHERE is_job AND status = 'succeeded'").await == 1).await;
    let workflow = rig.row("SELECT workflow_id FROM waybill.sys_task WHERE is_job").await;
    let job = rig.temporal(&["workflow", "describe", "-w", &workflow, "-o", "json"]).await.exits(0).json();
    assert!(job["executionConfig"]["taskQueue"]["name"].as_str().unwrap().ends_with(".tasks"), "{job}");
}

#[tokio::test]
async fn a_firing_gives_the_job_the_day_for_which_it_was_scheduled_in_its_zone() {
    let config = "[jobs.j0]\nschedule = '0 1 1 3 *'\ntime_zone = 'Asia/Shanghai'\nsteps = [{ kind = 'echo', params.say = '{day}' }]
                  params.day = { type = 'date', default = '{yesterday}' }";
    let lab = Lab::of(scripted(), config).await;
    worker_ready(&lab).await;
    let id = schedule_id(&lab, "j0").await;
    let times = ["--start-time", "2024-02-29T16:59:00Z", "--end-time", "2024-02-29T17:01:00Z"];
    lab.temporal(&[&["schedule", "backfill", "-s", &id, "--overlap-policy", "AllowAll"][..], &times].concat())
        .await
        .exits(0);
    until("the step", async || lab.count("waybill.sys_task WHERE job_id IS NOT NULL").await == 1).await;
    assert_eq!(lab.row("SELECT params ->> 'say' FROM waybill.sys_task WHERE job_id IS NOT NULL").await, "2024-02-29");
}

#[tokio::test]
async fn a_firing_waits_until_its_owner_may_have_another_task() {
    let config =
        "engine.task_limit = 1\njobs.j0 = { schedule = '0 1 1 3 *', steps = [{ kind = 'echo', params.say = 'x' }] }";
    let lab = Lab::of(scripted(), config).await;
    lab.sql("CREATE TABLE t (n int)").await;
    lab.file("a.csv", "n\n1\n");
    lab.cli(&["import", "a.csv", "--table", "t", "--confirm", "--owner", "schedule"]).await.exits(0);
    let id = schedule_id(&lab, "j0").await;
    lab.temporal(&["schedule", "trigger", "-s", &id]).await.exits(0);
    until("the firing to be refused", async || {
        let schedule = lab.temporal(&["schedule", "describe", "-s", &id, "-o", "json"]).await.json();
        let Some(firing) = schedule["info"]["runningWorkflows"][0]["workflowId"].as_str() else { return false };
        let firing = lab.temporal(&["workflow", "describe", "-w", firing, "-o", "json"]).await.json();
        firing["pendingActivities"][0]["attempt"].as_i64() > Some(1)
    })
    .await;
    lab.cli(&["cancel", "1", "--owner", "schedule"]).await;
    until("the job", async || lab.count("waybill.sys_task WHERE is_job").await == 1).await;
}
