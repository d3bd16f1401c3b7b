//! Commands that share the servers of a home.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use sqlx::{Connection, PgConnection};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Command;
use waybill_dev_server::{Lease, Needs, acquire};

use super::queue::Queue;
use super::rig::{BOTH, POSTGRES, Rig, TEMPORAL, eventually, execute, program, text};

const STARTED_AT: &str = "SELECT pg_postmaster_start_time()::text";

fn addresses(lease: &Lease) -> [String; 4] {
    [lease.database_url(), lease.temporal_address(), lease.temporal_ui(), Some(lease.home_id())]
        .map(|address| address.unwrap().to_owned())
}

pub async fn a_home_keeps_its_data_addresses_and_settings_between_runs() {
    let rig = Rig::new().await;
    // Spawned, as the future and the lease must be able to change threads.
    let home = rig.home.clone();
    let lease = tokio::spawn(async move { acquire(&home, BOTH, &program(), &|_| {}).await }).await.unwrap().unwrap();
    let first = addresses(&lease);
    let [url, temporal, ui, id] = &first;
    assert!(id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit()), "{id}");
    execute(url, "CREATE TABLE kept AS SELECT lower('ÉCROU') AS name").await;
    execute(url, "CREATE DATABASE another").await;
    execute(url, "CREATE ROLE another").await;
    Queue::at(temporal).await.start("kept", 0, "").await;
    lease.release().await;
    assert_eq!(rig.processes(), []);

    let lease = rig.acquire(BOTH).await;
    assert_eq!(addresses(&lease), first);
    assert_eq!(text(url, "TABLE kept").await, "écrou");
    assert!(Queue::at(temporal).await.knows("kept").await);
    let settings = "SELECT string_agg(current_setting(name), ' ')
                    FROM unnest(ARRAY['server_encoding', 'fsync', 'max_connections', 'listen_addresses']) name";
    assert_eq!(text(url, settings).await, "UTF8 on 300 127.0.0.1");
    assert_eq!(text(url, "SELECT (timestamptz '2024-01-01Z' AT TIME ZONE 'Asia/Tokyo')::time::text").await, "09:00:00");
    let refusal = PgConnection::connect(&url.replace('@', "0@")).await.unwrap_err();
    assert!(refusal.to_string().contains("password authentication failed"), "{refusal}");

    let (mut browser, mut page) =
        (TcpStream::connect(ui.strip_prefix("http://").unwrap()).await.unwrap(), String::new());
    browser.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    browser.read_to_string(&mut page).await.unwrap();
    assert!(page.starts_with("HTTP/1.0 200") && page.contains("<html"), "{page}");
    assert_eq!(rig.root.path().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    lease.release().await;

    let _squatter = TcpListener::bind(temporal).unwrap();
    let lease = rig.acquire(TEMPORAL).await;
    assert_ne!(lease.temporal_address().unwrap(), temporal);
    assert!(Queue::at(lease.temporal_address().unwrap()).await.knows("kept").await);
    lease.release().await;
}

pub async fn commands_share_the_servers_until_the_last_one_leaves() {
    let rig = Rig::new().await;
    let (first, second) = tokio::join!(rig.acquire(TEMPORAL), rig.acquire(TEMPORAL));
    assert_eq!(first.database_url(), None);
    assert!(!rig.home.join("servers/postgres").exists());
    let (supervisor, temporal) = (rig.supervisor(), rig.temporal());

    let (third, fourth, mut other_process) = tokio::join!(rig.acquire(POSTGRES), rig.acquire(BOTH), rig.command());
    assert_eq!(third.database_url(), fourth.database_url());
    assert_eq!(first.temporal_address(), fourth.temporal_address());
    let started_at = text(third.database_url().unwrap(), STARTED_AT).await;
    let mut child = Command::new("cat").stdin(std::process::Stdio::piped()).kill_on_drop(true).spawn().unwrap();

    tokio::join!(first.release(), second.release());
    assert!(other_process.wait().await.unwrap().success());
    assert_eq!(text(third.database_url().unwrap(), STARTED_AT).await, started_at);
    assert_eq!((rig.supervisor(), rig.temporal()), (supervisor, temporal));

    kill(temporal, Signal::SIGKILL).unwrap();
    let log = rig.home.join("servers/supervisor.log");
    eventually("the supervisor sees its server die", || fs::read_to_string(&log).unwrap().contains("Temporal")).await;
    let fifth = rig.acquire(TEMPORAL).await;
    assert_eq!(fifth.temporal_address(), fourth.temporal_address());
    Queue::at(fifth.temporal_address().unwrap()).await.start("after the crash", 0, "").await;

    tokio::join!(third.release(), fourth.release(), fifth.release());
    assert_eq!(rig.processes(), []);
    assert!(child.try_wait().unwrap().is_none(), "a child of a lease holder lives on, and keeps nothing running");
}

pub async fn killed_commands_leave_no_process_and_no_open_pipe() {
    let rig = Rig::new().await;
    let mut starter = rig.command().await;
    let mut last = rig.command().await;
    let running = (rig.supervisor(), rig.temporal());

    // To the whole group, as Ctrl-C goes. SIGINT itself is ignored when a script runs the tests in the background.
    let _stdin = starter.stdin.take();
    killpg(Pid::from_raw(starter.id().unwrap().cast_signed()), Signal::SIGTERM).unwrap();
    // This reads both pipes to their end, so it returns only if no server holds them.
    assert_eq!(starter.wait_with_output().await.unwrap().status.signal(), Some(Signal::SIGTERM as i32));
    rig.acquire(BOTH).await.release().await;
    assert_eq!((rig.supervisor(), rig.temporal()), running);

    last.kill().await.unwrap();
    eventually("all processes are gone", || rig.processes().is_empty()).await;
}

pub async fn a_killed_supervisor_takes_its_servers_along_and_the_next_command_recovers() {
    let rig = Rig::new().await;
    let stranded = rig.acquire(BOTH).await;
    let url = stranded.database_url().unwrap();
    execute(url, "CREATE TABLE kept AS SELECT 'bolt' AS name").await;

    kill(rig.supervisor(), Signal::SIGKILL).unwrap();
    eventually("all processes are gone", || rig.processes().is_empty()).await;

    let lease = rig.acquire(BOTH).await;
    assert_eq!(addresses(&lease), addresses(&stranded));
    assert_eq!(text(url, "TABLE kept").await, "bolt");
    lease.release().await;
    stranded.release().await;
    assert_eq!(rig.processes(), []);
}

pub async fn a_command_that_arrives_during_the_stop_gets_new_servers() {
    let rig = Rig::new().await;
    let lease = rig.acquire(POSTGRES).await;
    let old_supervisor = rig.supervisor();
    // PostgreSQL cannot finish stopping while one of its backends is frozen.
    let mut connection = PgConnection::connect(lease.database_url().unwrap()).await.unwrap();
    let backend =
        Pid::from_raw(sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&mut connection).await.unwrap());
    kill(backend, Signal::SIGSTOP).unwrap();
    drop(lease);
    let state = rig.home.join("servers/postgres/data/postmaster.pid");
    eventually("PostgreSQL is stopping", || fs::read_to_string(&state).unwrap().contains("stopping")).await;

    let mut arrival = Box::pin(rig.acquire(POSTGRES));
    assert!(futures::poll!(&mut arrival).is_pending());
    kill(backend, Signal::SIGCONT).unwrap();
    let lease = arrival.await;
    assert_ne!(rig.supervisor(), old_supervisor);
    assert_eq!(text(lease.database_url().unwrap(), "SELECT 'up'").await, "up");
    drop(lease);
    eventually("all processes are gone", || rig.processes().is_empty()).await;
}

pub async fn a_failed_start_names_its_cause_and_leaves_nothing_running() {
    let rig = Rig::new().await;
    rig.acquire(POSTGRES).await.release().await;
    let config = rig.home.join("servers/postgres/data/postgresql.auto.conf");
    fs::write(&config, "work_mem = plenty").unwrap();
    let error = rig.try_acquire(BOTH).await.unwrap_err().to_string();
    assert!(error.starts_with("the local PostgreSQL did not start: "), "{error}");
    assert!(error.contains("postgresql.auto.conf") && error.contains("postgres/log"), "{error}");
    assert_eq!(rig.processes(), []);

    // A supervisor that has seen the failure tries again for the next command.
    let keeper = rig.acquire(Needs::default()).await;
    rig.try_acquire(POSTGRES).await.unwrap_err();
    fs::write(&config, "").unwrap();
    rig.acquire(POSTGRES).await.release().await;
    keeper.release().await;
    assert_eq!(rig.processes(), []);
}

pub async fn an_unusable_home_or_program_is_named() {
    let rig = Rig::new().await;
    let error = acquire(&rig.home, BOTH, &rig.home.join("absent"), &|_| {}).await.unwrap_err().to_string();
    assert!(error.starts_with("cannot run ") && error.contains("absent"), "{error}");

    let error = acquire(&rig.home, BOTH, "true".as_ref(), &|_| {}).await.unwrap_err().to_string();
    assert!(error.starts_with("the local supervisor did not start"), "{error}");

    let file = rig.root.path().join("a file");
    fs::write(&file, "").unwrap();
    let error = acquire(&file, BOTH, &program(), &|_| {}).await.unwrap_err().to_string();
    assert!(error.starts_with("cannot create ") && error.contains("a file"), "{error}");
}
