//! PostgreSQL, the store and Temporal go away and come back.

use waybill::{Hold, Status};
use waybill_tests::Rig;

use crate::stage::{Bucket, Crew, Health, Imports, Point, Servers};

#[tokio::test]
async fn a_crash_of_postgresql_fails_no_item_and_shows_as_waiting() {
    let mut servers = Servers::start().await;
    let (imports, mut crew) = (Imports::new(servers.rig().await, "lanes = 1").await, Crew::default());
    let caught = crew.catch(&imports, 300, Point::Gate).await;
    let (id, next_batch) = (caught.task, crew.trap(Point::BatchBegin));
    servers.postgres.stop_immediately().await;
    servers.postgres.start().await.unwrap();
    drop(caught);

    let next_batch = next_batch.await;
    assert_eq!(imports.task(id).await.waiting.unwrap(), "waiting for PostgreSQL, which is not available");
    drop(next_batch);
    assert_eq!(imports.verify(id).await.waiting, None);
    crew.assert_alive();
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_is_not_repeated() {
    let (imports, mut crew) = (Imports::new(Rig::new().await, "lanes = 1").await, Crew::default());
    let caught = crew.catch(&imports, 300, Point::BatchCommit).await;
    let (id, next_batch) = (caught.task, crew.trap(Point::BatchBegin));
    caught.cut_after();
    let next_batch = next_batch.await;
    assert_eq!(imports.rig.count("target").await, 100);
    drop(next_batch);
    imports.verify(id).await;
}

#[tokio::test]
async fn a_cancel_whose_ending_meets_an_outage_does_not_wait_for_a_batch_that_hangs() {
    let (imports, mut crew) = (Imports::new(Rig::new().await, "lanes = 1").await, Crew::default());
    let hanging = crew.catch(&imports, 300, Point::BatchCommit).await;
    let (id, ending) = (hanging.task, crew.trap(Point::Ending));
    imports.service.cancel(id, &imports.rig.owner).await.unwrap();
    ending.await.cut_before();
    imports.until(id, "the cancel to end the task", |task| task.status == Status::Cancelled).await;
    assert_eq!(imports.rig.count("target").await, 0);
}

#[tokio::test]
async fn a_store_that_is_full_or_unreachable_fails_no_item_and_shows_as_waiting() {
    let bucket = Bucket::start().await;
    let (imports, mut crew) = (Imports::storing_in(&bucket, Rig::new().await, "").await, Crew::storing_in(&bucket));
    // The spool, the input and the result file in turn.
    for (health, point) in
        [(Health::Full, Point::Start), (Health::Unreachable, Point::Decision), (Health::Full, Point::Decision)]
    {
        let caught = crew.catch(&imports, 300, point).await;
        let id = caught.task;
        bucket.set(health);
        drop(caught);
        let reason = Some("waiting for the store, which is full or not available");
        imports.until(id, "the task to wait", |task| task.waiting.as_deref() == reason).await;
        bucket.set(Health::Up);
        assert_eq!(imports.verify(id).await.waiting, None);
    }
}

#[tokio::test]
async fn holds_survive_every_worker_and_temporal_and_queries_answer_meanwhile() {
    let mut servers = Servers::start().await;
    let (imports, mut crew) = (Imports::new(servers.rig().await, "lanes = 1").await, Crew::default());
    let (rig, service) = (&imports.rig, &imports.service);
    for loses_data in [false, true] {
        let caught = crew.catch(&imports, 500, Point::BatchCommit).await;
        let paused = service.pause(caught.task, &rig.owner).await.unwrap().id;
        drop(caught);
        let unconfirmed = imports.submit_with(300, |options| options.confirm = true).await;
        imports.until(unconfirmed, "the preview", |task| task.hold.is_some()).await;
        imports.until(paused, "the batch in flight", |task| task.succeeded == 100).await;
        let rows = rig.count("target").await;

        crew.workers.clear();
        servers.temporal.stop().await;
        let id = paused.to_string();
        assert_eq!(rig.cli(&["status", &id, "--json"]).await.exits(0).task().hold, Some(Hold::Paused));
        assert!(rig.cli(&["list"]).await.exits(0).stdout.contains("lines.csv"));
        assert!(rig.cli(&["details", &id, "--status", "failed"]).await.exits(0).stdout.contains("many"));
        if loses_data {
            servers.temporal.wipe().await.unwrap();
        }
        servers.temporal.start().await.unwrap();
        crew.fill(rig, 1).await;

        // Other work comes and goes, and the held tasks write nothing.
        imports.verify(imports.submit(10).await).await;
        assert_eq!(imports.task(paused).await.hold, Some(Hold::Paused));
        assert_eq!(imports.task(unconfirmed).await.hold, Some(Hold::Confirmation));
        assert_eq!(rig.count("target").await, rows + 10);
        service.resume(paused, &rig.owner).await.unwrap();
        service.confirm(unconfirmed, &rig.owner).await.unwrap();
        imports.verify(paused).await;
        imports.verify(unconfirmed).await;
    }
}

#[tokio::test]
async fn what_is_asked_while_temporal_is_down_is_done_afterwards() {
    let mut servers = Servers::start().await;
    let (imports, mut crew) = (Imports::new(servers.rig().await, "").await, Crew::default());
    crew.fill(&imports.rig, 1).await;
    let held = imports.submit_with(100, |options| options.confirm = true).await;
    imports.until(held, "the preview", |task| task.hold.is_some()).await;

    servers.temporal.stop().await;
    let (created, confirmed) = tokio::join!(imports.submit(100), imports.service.confirm(held, &imports.rig.owner));
    assert_eq!((imports.task(created).await.status, confirmed.unwrap().hold), (Status::Queued, None));
    servers.temporal.start().await.unwrap();
    imports.verify(held).await;
    imports.verify(created).await;
    crew.assert_alive();
}
