//! Files that arrive in a folder, and what a job says of the steps that load them.

use std::time::{Duration, SystemTime};

use waybill::Status;
use waybill_tests::Rig;

const CONFIG: &str = "
    kinds.rows = { table = 't', mode = 'upsert' }
    kinds.mark = { sql = 'UPDATE t SET n = n' }
    jobs.feed.steps = [{ kind = 'rows', file = 'in-*.csv', newest = true }, { kind = 'mark' }]
    jobs.strict.steps = [{ kind = 'rows', file = 'in-*.csv' }]";

async fn rig() -> Rig {
    let rig = Rig::new().await;
    rig.sql("CREATE TABLE t (k int PRIMARY KEY, n int)").await;
    rig.config(CONFIG);
    rig.start(waybill_tests::scripted()).await;
    rig
}

fn arrives(rig: &Rig, day: u64, content: &str) {
    let file = std::fs::File::open(rig.file(&format!("in-{day}.csv"), content)).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(day * 86_400)).unwrap();
}

#[tokio::test]
async fn several_matches_are_refused_unless_the_newest_is_asked_for() {
    let rig = rig().await;
    arrives(&rig, 1, "k\n1\n");
    arrives(&rig, 2, "k\n2\n");
    rig.cli(&["import", "in-*.csv", "--table=t"]).await.exits(1).says("2 files match");
    rig.cli(&["job", "run", "strict"]).await.exits(4).says("2 files match");
    let bill = rig.cli(&["doctor"]).await.stdout;
    assert!(bill.contains("the job strict: the step rows fails") && bill.contains("add `newest = true`"), "{bill}");
    assert_eq!(rig.count("t").await, 0);
    for option in ["--newest", "--mode=sync"] {
        rig.cli(&["import", "in-*.csv", "--table=t", option]).await.exits(0);
        assert_eq!(rig.rows("SELECT k FROM t").await, ["2"]);
    }
}

#[tokio::test]
async fn a_run_with_no_new_file_fails_and_its_restart_takes_the_late_one() {
    let rig = rig().await;
    arrives(&rig, 1, "k,n\n1,1\n");
    rig.cli(&["job", "run", "feed"]).await.exits(0);
    rig.sql("UPDATE t SET n = 5").await;
    let early = rig.cli(&["job", "run", "feed", "--json"]).await.exits(4).task();
    assert_eq!(early.error.unwrap().code, "no_new_file");
    arrives(&rig, 2, "k,n\n2,2\n");
    rig.cli(&["job", "restart", &early.id.to_string()]).await.exits(0);
    assert_eq!(rig.rows("TABLE t ORDER BY k").await, ["1|5", "2|2"]);
}

#[tokio::test]
async fn a_job_carries_the_questions_the_warnings_and_the_counts_of_its_steps() {
    let rig = rig().await;
    arrives(&rig, 1, "k,amount\n1,1\n2,2\n");
    let asking = rig.cli(&["job", "run", "feed", "--json"]).await.exits(4).task();
    assert_eq!(asking.questions()[0].notice.code, "unknown_columns");
    let id = asking.id.to_string();
    let said = rig.cli(&["job", "restart", &id, "--accept=unknown_columns"]).await.exits(0).says(r#""amount""#).stdout;
    assert!(said.contains(r#"{"rows":2}"#), "{said}");
    let job = rig.cli(&["wait", &id, "--json"]).await.task();
    assert_eq!((job.status, job.inserted, job.updated), (Status::Succeeded, 2, 0));
    assert_eq!(job.steps.iter().map(|it| (&*it.step, it.inserted)).collect::<Vec<_>>(), [("rows", 2), ("mark", 0)]);
    assert!(job.notices.iter().any(|notice| notice.code == "unknown_columns"), "{job:?}");
}

#[tokio::test]
async fn another_file_under_a_used_instance_key_is_refused() {
    let rig = rig().await;
    let submit = async |content: &str| {
        rig.file("t.csv", content);
        rig.cli(&["submit", "rows", "t.csv", "--instance-key=monday"]).await
    };
    submit("k\n1\n").await.exits(0);
    submit("k\n1\n").await.exits(0);
    submit("k\n2\n").await.exits(1).says("use a new key");
    assert_eq!((rig.count("t").await, rig.count("waybill.sys_task").await), (1, 1));
}
