//! Single servers that their owner stops and starts.

use std::fs;
use std::net::TcpStream;
use std::time::Duration;

use tokio::process::Command;
use waybill_dev_server::{Postgres, Temporal};

use super::queue::Queue;
use super::rig::{Rig, execute, text, tools};

pub async fn postgres_restarts_on_its_port_with_its_data_and_new_settings() {
    let (rig, tools) = (Rig::new().await, tools().await);
    let mut postgres = Postgres::create(&tools, &rig.home).await.unwrap();
    postgres.start().await.unwrap();
    let url = postgres.url();
    execute(&url, "CREATE TABLE kept AS SELECT 'bolt' AS name").await;
    execute(&url, "CREATE UNLOGGED TABLE lost_in_a_crash AS SELECT 1 AS n").await;
    let unlogged_rows = "SELECT count(*)::text FROM lost_in_a_crash";

    postgres.stop().await;
    assert!(TcpStream::connect(("127.0.0.1", postgres.port())).is_err());
    postgres.write_file("note", b"for the server").unwrap();
    postgres.set("cluster_name", "two words").start().await.unwrap();
    assert_eq!(text(&url, unlogged_rows).await, "1");
    assert_eq!(text(&url, "SHOW cluster_name").await, "two words");
    assert_eq!(text(&url, "SELECT pg_read_file('note')").await, "for the server");

    postgres.stop_immediately().await;
    postgres.start().await.unwrap();
    assert_eq!(text(&url, unlogged_rows).await, "0");
    let psql = Command::new(tools.psql().await.unwrap()).args(["-XAtc", "TABLE kept", &url]).output().await.unwrap();
    assert_eq!(String::from_utf8_lossy(&psql.stdout), "bolt\n");

    drop(postgres);
    assert_eq!(rig.processes(), []);
}

pub async fn temporal_restarts_on_its_port_with_or_without_its_data() {
    let rig = Rig::new().await;
    let mut temporal = Temporal::create(&tools().await, &rig.home).await.unwrap();
    // What an interrupted first start leaves.
    fs::create_dir(rig.home.join("data")).unwrap();
    fs::write(rig.home.join("data/temporal.db"), "").unwrap();
    temporal.start().await.unwrap();
    let address = temporal.address();
    Queue::at(&address).await.start("first", 0, "").await;

    temporal.stop().await;
    assert!(TcpStream::connect(&address).is_err());
    temporal.start().await.unwrap();
    assert_eq!(Queue::at(&address).await.next().await, "first");

    temporal.wipe().await.unwrap();
    temporal.start().await.unwrap();
    assert!(!Queue::at(&address).await.knows("first").await);

    drop(temporal);
    assert_eq!(rig.processes(), []);
}

pub async fn temporal_honours_priority_and_fairness_keys() {
    let rig = Rig::new().await;
    let mut temporal = Temporal::create(&tools().await, &rig.home).await.unwrap();
    // The size of the backlog is otherwise cached for seconds.
    temporal.set("matching.TaskQueueInfoByBuildIdTTL", r#""1ms""#).start().await.unwrap();
    let queue = Queue::at(&temporal.address()).await;
    let mut tasks: Vec<_> = (0..10).map(|n| (format!("bulk-{n}"), 3, "busy owner")).collect();
    tasks.extend([("modest".into(), 3, "modest owner"), ("urgent".into(), 1, "busy owner")]);
    for (waiting, (id, priority, owner)) in (1..).zip(&tasks) {
        queue.start(id, *priority, owner).await;
        while queue.backlog().await < waiting {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
    let order = [queue.next().await, queue.next().await, queue.next().await];
    assert_eq!(order[0], "urgent", "{order:?}");
    assert!(order.contains(&"modest".to_owned()), "{order:?}");
}
