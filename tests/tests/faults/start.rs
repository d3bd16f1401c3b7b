//! Workers and servers that start before PostgreSQL and Temporal do.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr};
use url::Url;
use waybill_tests::{Process, Rig, Worker, until, within};

use crate::stage::{Imports, Servers};

struct Logged(Child, Lines<BufReader<ChildStderr>>);

impl Logged {
    fn start(rig: &Rig, args: &[&str]) -> Self {
        let mut command = rig.command(args);
        command.env_remove("WAYBILL_LOG").stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        Self(child, log)
    }

    async fn says(&mut self, text: &str) {
        within(text, async { while !self.1.next_line().await.unwrap().expect("it has exited").contains(text) {} })
            .await;
    }

    async fn stop(mut self) {
        kill(Pid::from_raw(self.0.id().unwrap().cast_signed()), Signal::SIGTERM).unwrap();
        assert!(within("the exit", self.0.wait()).await.unwrap().success());
    }
}

#[tokio::test]
async fn workers_and_servers_wait_for_postgresql_and_temporal_and_stop_meanwhile() {
    const NO_POSTGRESQL: &str = "waiting, because cannot connect to PostgreSQL";
    let mut servers = Servers::start().await;
    let imports = Imports::new(servers.rig().await, "").await;
    let rig = &imports.rig;
    let id = imports.submit(10).await;
    servers.temporal.stop().await;
    servers.postgres.stop().await;
    let (worker, serve) = (&["worker"][..], &["serve", "--listen", "127.0.0.1:0"][..]);
    for args in [worker, serve] {
        let mut impatient = Logged::start(rig, args);
        impatient.says(NO_POSTGRESQL).await;
        impatient.stop().await;
    }

    let mut workers = [Logged::start(rig, worker), Logged::start(rig, worker)];
    for worker in &mut workers {
        worker.says(NO_POSTGRESQL).await;
    }
    servers.postgres.start().await.unwrap();
    let (in_process, stopped_early) = (Worker::start(&imports.service), Worker::start(&imports.service));
    for worker in &mut workers {
        worker.says("waiting, because Temporal is not available").await;
    }
    let [mut patient, impatient] = workers;
    impatient.stop().await;
    stopped_early.stop().await;

    servers.temporal.start().await.unwrap();
    patient.says("the worker is ready").await;
    imports.verify(id).await;
    until("both to work", async || rig.count("waybill.sys_worker WHERE seen_until > now()").await == 2).await;
    in_process.stop().await;
}

#[tokio::test]
async fn what_no_wait_will_fix_fails_a_worker_and_a_server_at_once() {
    let rig = Rig::new().await;
    let (mut stranger, mut elsewhere) =
        (Url::parse(&rig.database_url).unwrap(), Url::parse(&rig.database_url).unwrap());
    stranger.set_password(Some("wrong")).unwrap();
    elsewhere.set_path("nowhere");
    for args in [&["worker"][..], &["serve", "--listen", "127.0.0.1:0"]] {
        for (name, value, cause) in [
            ("DATABASE_URL", stranger.as_str(), "password"),
            ("DATABASE_URL", elsewhere.as_str(), "does not exist"),
            ("DATABASE_URL", &rig.database_url, "waybill migrate"),
            ("PGTZ", "Mars/Olympus", "TimeZone"),
        ] {
            Process::spawn(rig.command(args).env(name, value)).output().await.exits(1).says(cause);
        }
    }
    rig.cli(&["migrate"]).await.exits(0);
    Process::spawn(rig.command(&["worker"]).env("TEMPORAL_NAMESPACE", "nowhere"))
        .output()
        .await
        .exits(1)
        .says("nowhere");
}
