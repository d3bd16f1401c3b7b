//! `waybill serve` with nothing but `DATABASE_URL`, when it is killed and when its home is lost.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use waybill::Status;
use waybill_tests::{Output, Process, Rig, until};

fn spawn(rig: &Rig, args: &[&str]) -> Process {
    Process::spawn(rig.command(args).env_remove("TEMPORAL_ADDRESS"))
}

async fn cli(rig: &Rig, args: &[&str]) -> Output {
    spawn(rig, args).output().await
}

/// Kills the server with its Temporal and its supervisor, as a loss of power would.
async fn kill_all(rig: &Rig) {
    let folder = rig.folder().to_str().unwrap();
    let ours = || {
        let processes = std::fs::read_dir("/proc").unwrap().flatten().filter(|process| {
            let has = |file| {
                std::fs::read(process.path().join(file)).is_ok_and(|it| String::from_utf8_lossy(&it).contains(folder))
            };
            has("cmdline") || has("environ")
        });
        Vec::from_iter(processes.filter_map(|process| process.file_name().to_str()?.parse().ok()).map(Pid::from_raw))
    };
    let kill_all = || ours().into_iter().map(|id| kill(id, Signal::SIGKILL)).collect::<Vec<_>>();
    until("every process to end", async || kill_all().is_empty()).await;
}

#[tokio::test]
async fn a_killed_server_goes_on_and_one_that_has_lost_its_home_ends_what_it_cannot_finish() {
    let rig = Rig::new().await;
    rig.sql("CREATE TABLE t (file int, n int)").await;
    rig.config("engine.lanes = 1\nkinds.rows.table = 't'\nkinds.tidy.sql = 'DELETE FROM t WHERE file = 1'");
    let serve = || spawn(&rig, &["serve", "--listen", "127.0.0.1:0"]);
    let stopped_midway = async |file: i64, whole_machine: bool| {
        let (server, name) = (serve(), format!("{file}.csv"));
        let gate = rig.gate_rows("t", "NEW.n = 150").await;
        rig.file(&name, (1..=300).fold("file,n\n".to_owned(), |text, n| format!("{text}{file},{n}\n")));
        let follower = spawn(&rig, &["submit", "rows", &name]);
        gate.reached().await;
        server.signal(Signal::SIGKILL);
        follower.signal(Signal::SIGKILL);
        if whole_machine {
            kill_all(&rig).await;
        }
        gate.open().await;
    };
    let ended = async |id: i64| {
        let is_over = format!("waybill.sys_task WHERE id = {id} AND finished_at IS NOT NULL");
        until("the task to end", async || rig.count(&is_over).await == 1).await;
        cli(&rig, &["status", &id.to_string(), "--json"]).await.task()
    };
    let rows = async |file| rig.row(&format!("SELECT count(*), count(DISTINCT n) FROM t WHERE file = {file}")).await;
    for (file, whole_machine) in [(1, false), (2, true)] {
        stopped_midway(file, whole_machine).await;
        let _server = serve();
        assert_eq!((ended(file).await.status, rows(file).await), (Status::Succeeded, "300|300".into()));
    }

    stopped_midway(3, true).await;
    std::fs::remove_dir_all(rig.folder().join("home")).unwrap();
    rig.sql("SELECT waybill.submit('tidy', owner => 'tester')").await;
    let server = serve();
    let lost = ended(3).await;
    assert_eq!((lost.error.unwrap().code, lost.inserted, rows(3).await), ("ledger".into(), 100, "100|100".into()));
    assert_eq!((ended(4).await.status, rows(1).await), (Status::Succeeded, "0|0".into()));
    server.signal(Signal::SIGTERM);
    server.output().await.exits(0);
}
