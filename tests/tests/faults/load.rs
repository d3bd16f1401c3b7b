//! Many tasks at once, and a small one beside a huge one.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use futures::future::join_all;
use waybill::{Owner, Status};
use waybill_tests::{Process, Rig};

use crate::stage::{Crew, Imports, Servers};

const WORKERS: i64 = 2;
/// The ledger's pool, and two connections for each of the 8 slots of the one processor in use.
const CONNECTIONS_A_WORKER: i64 = 8 + 2 * 8;

#[tokio::test]
async fn two_hundred_tasks_of_twenty_owners_end_correctly_on_bounded_connections() {
    let servers = Servers::start().await;
    let imports = Imports::new(servers.rig().await, "").await;
    let rig = &imports.rig;
    let submit_ten = async |owner: u32| {
        let (owner, mut tasks) = (Owner::new(format!("owner-{owner}")), Vec::new());
        for size in 1..=10 {
            tasks.push(imports.submit_as(&owner, "load".into(), size * 60).await);
        }
        tasks
    };
    let tasks = join_all((0..20).map(submit_ten)).await.concat();
    assert_eq!(rig.count("waybill.sys_task WHERE status = 'queued'").await, 200);

    // The role tells the workers' connections from the test's.
    rig.sql("CREATE ROLE worker SUPERUSER LOGIN PASSWORD 'worker'").await;
    let url = format!("postgres://worker:worker@127.0.0.1:{}/postgres", servers.postgres.port());
    let start = |_| Process::spawn(rig.command(&["worker"]).env("DATABASE_URL", &url));
    let (workers, started): (Vec<_>, _) = ((0..WORKERS).map(start).collect(), Instant::now());
    let (mut connections, mut left, mut last_step) = (0, 400, Instant::now());
    while left > 0 {
        tokio::time::sleep(Duration::from_millis(100)).await;
        connections = connections.max(rig.count("pg_stat_activity WHERE usename = 'worker'").await);
        // New tasks go first, so all may be checked before any ends.
        let steps =
            rig.count("waybill.sys_task, unnest(ARRAY[decided_at, finished_at]) moment WHERE moment IS NULL").await;
        if steps < left {
            (left, last_step) = (steps, Instant::now());
        }
        assert!(last_step.elapsed() < waybill_tests::DEADLINE, "{left} decisions and endings are stuck");
    }
    let peaks: Vec<_> = workers.iter().filter_map(peak_memory).collect();
    println!("200 tasks in {:.1?}; at most {connections} connections; peak memory {peaks:?}", started.elapsed());
    assert!(connections <= WORKERS * CONNECTIONS_A_WORKER, "{connections} connections");
    for id in tasks {
        assert_eq!(imports.complaints(id).await, [""; 0], "task {id}");
    }
}

/// As Linux tells it.
fn peak_memory(worker: &Process) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", worker.id())).ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().to_owned())
}

#[tokio::test]
async fn a_small_task_ends_while_huge_ones_want_the_only_slot() {
    let (imports, mut crew) = (Imports::new(Rig::new().await, "slots = 1").await, Crew::default());
    crew.fill(&imports.rig, 1).await;
    let mut huge = Vec::new();
    for _ in 0..2 {
        // Ten minutes of work.
        let id = imports.submit_with(6000, |options| options.rate = NonZeroU32::new(10)).await;
        imports.until(id, "a huge task to get going", |task| task.succeeded > 0).await;
        huge.push(id);
    }
    let started = Instant::now();
    imports.verify(imports.submit(50).await).await;
    println!("the small task took {:.1?}", started.elapsed());
    for id in huge {
        assert_eq!(imports.task(id).await.status, Status::Running);
    }
}
