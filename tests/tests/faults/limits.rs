//! Fewer connections than the pools may open, and more callers than a pool has connections.

use futures::future::join_all;
use url::Url;
use waybill::{Owner, Status};
use waybill_tests::{Process, Rig, until};

use crate::stage::Imports;

/// Starts a worker whose role is new, and has this limit.
async fn limited_worker(rig: &Rig, limit: u32) -> (String, Process) {
    let role = rig.row("SELECT current_database() || '_few'").await;
    rig.sql(&format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'few' CONNECTION LIMIT {limit};
         GRANT USAGE ON SCHEMA waybill, script TO {role};
         GRANT ALL ON ALL TABLES IN SCHEMA waybill, script, public TO {role};
         GRANT ALL ON ALL SEQUENCES IN SCHEMA waybill, script TO {role}"
    ))
    .await;
    let mut url = Url::parse(&rig.database_url).unwrap();
    url.set_username(&role).and(url.set_password(Some("few"))).unwrap();
    (role, Process::spawn(rig.command(&["worker"]).env("DATABASE_URL", url.as_str())))
}

#[tokio::test]
async fn three_connections_are_enough_for_tasks_in_many_lanes() {
    let imports = Imports::new(Rig::new().await, "").await;
    let (rig, service) = (&imports.rig, &imports.service);
    let tasks = join_all([700, 300, 10].map(|lines| imports.submit(lines))).await;
    // Each of these lines takes a connection of `Source::db` while its lane holds another.
    let lines = "flaky\n".repeat(2) + &"ok\n".repeat(98);
    let nested = service.create_file("lanes", "a.txt", lines.repeat(3).as_bytes(), &rig.owner).await.unwrap().task.id;
    let _worker = limited_worker(rig, 3).await;
    for id in tasks {
        imports.verify(id).await;
    }
    let nested = rig.ended(service, nested).await;
    assert_eq!((nested.status, nested.succeeded), (Status::Succeeded, 300));
}

#[tokio::test]
async fn a_task_that_gets_no_connection_names_the_limit_and_goes_on_once_it_is_raised() {
    let imports = Imports::new(Rig::new().await, "").await;
    let rig = &imports.rig;
    let (role, _worker) = limited_worker(rig, 20).await;
    until("the worker to start", async || rig.count("waybill.sys_worker").await > 0).await;
    rig.sql(&format!("ALTER ROLE {role} CONNECTION LIMIT 1")).await;
    let id = imports.submit(300).await;
    let names_the_limit = |reason: &String| reason.contains("connection limit");
    imports.until(id, "the reason", |task| task.waiting.as_ref().is_some_and(names_the_limit)).await;
    rig.sql(&format!("ALTER ROLE {role} CONNECTION LIMIT 20")).await;
    assert_eq!(imports.verify(id).await.waiting, None);
}

#[tokio::test]
async fn callers_queue_for_longer_than_a_pool_waits() {
    let imports = Imports::new(Rig::new().await, "").await;
    let rig = &imports.rig;
    let gate = rig.gate_rows("waybill.sys_owner", "true").await;
    let owners: Vec<_> = (0..20).map(|n| Owner::new(format!("owner-{n}"))).collect();
    let callers = join_all(owners.iter().map(|owner| imports.submit_as(owner, "load".into(), 1)));
    let open_late = async {
        gate.reached_by(8).await;
        let old = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'
                   AND xact_start < now() - interval '7 seconds'";
        until("the pool's timeout to pass", async || rig.count(old).await == 8).await;
        gate.open().await;
    };
    tokio::join!(callers, open_late);
    assert_eq!(rig.count("waybill.sys_task").await, 20);
}
