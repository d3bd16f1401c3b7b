//! The default with no settings: local servers under the home, and a worker inside the command.

use nix::sys::signal::Signal;
use waybill_tests::{Output, Process, Rig, until};

/// The rig's database, and a Temporal of the home's own.
fn spawn(rig: &Rig, args: &[&str]) -> Process {
    Process::spawn(rig.command(args).env_remove("TEMPORAL_ADDRESS"))
}

async fn with_no_settings(rig: &Rig, args: &[&str]) -> Output {
    Process::spawn(rig.command(args).env_remove("TEMPORAL_ADDRESS").env_remove("DATABASE_URL")).output().await
}

/// The processes whose folder, arguments or environment name the rig's folder.
fn processes(rig: &Rig) -> usize {
    let folder = rig.folder().to_str().unwrap();
    let is_ours = |process: &std::fs::DirEntry| {
        let has = |file| {
            std::fs::read(process.path().join(file)).is_ok_and(|text| String::from_utf8_lossy(&text).contains(folder))
        };
        has("cmdline")
            || has("environ")
            || process.path().join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(folder))
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter(is_ours).count()
}

#[tokio::test]
async fn the_demo_runs_twice_keeps_its_data_and_leaves_no_process() {
    let rig = Rig::new().await;
    for _ in 0..2 {
        let demo = with_no_settings(&rig, &["demo"]).await.exits(0).says("Try next");
        assert!(demo.stdout.contains("5,000 items: 4,995 inserted, 5 failed"), "{demo:?}");
        assert_eq!(processes(&rig), 0);
    }
    assert_eq!(with_no_settings(&rig, &["list", "--json"]).await.exits(0).json().as_array().unwrap().len(), 2);
    with_no_settings(&rig, &["retry", "2"]).await.exits(4);
    assert!(with_no_settings(&rig, &["undo", "2"]).await.exits(0).stdout.contains("4,995 undone"));
}

#[tokio::test]
async fn a_detached_or_interrupted_task_goes_on_in_a_worker_that_lasts_until_idle() {
    let rig = Rig::new().await;
    rig.file("a.txt", "ok\ngate\nok");
    let gate = rig.gate().await;
    let detached = spawn(&rig, &["submit", "lines", "a.txt", "--detach"]).output().await.exits(0);
    detached.says("Created the schema `waybill` in your database");
    gate.reached().await;
    assert!(processes(&rig) > 0);
    gate.open().await;
    until("everything to stop", async || processes(&rig) == 0).await;
    assert_eq!(rig.row("SELECT status FROM waybill.sys_task").await, "succeeded");

    let gate = rig.gate().await;
    let waiting = spawn(&rig, &["submit", "lines", "a.txt"]);
    gate.reached().await;
    waiting.signal(Signal::SIGINT);
    waiting.output().await.exits(130);
    gate.open().await;
    until("everything to stop", async || processes(&rig) == 0).await;
    assert_eq!(
        (rig.count("waybill.sys_task WHERE status = 'succeeded'").await, rig.count("script.sink").await),
        (2, 6)
    );
}

#[tokio::test]
async fn check_makes_no_ledger() {
    let rig = Rig::new().await;
    rig.sql("CREATE TABLE t (n integer)").await;
    rig.file("t.csv", "n\n1\nx\n");
    spawn(&rig, &["check", "t.csv", "--table", "t"]).output().await.exits(3);
    spawn(&rig, &["import", "t.csv", "--table", "nothing"]).output().await.exits(1);
    assert_eq!(rig.count("pg_namespace WHERE nspname = 'waybill'").await + rig.count("t").await, 0);
}
