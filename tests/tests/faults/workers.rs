//! Workers that die, freeze or are told to stop.

use nix::sys::signal::Signal;
use waybill::{Kind, Options, Status, Submission, Waybill};
use waybill_tests::{Rig, Script, until};

use crate::stage::{Crew, Imports, Point};

async fn one_lane() -> (Imports, Crew) {
    (Imports::new(Rig::new().await, "lanes = 1").await, Crew::default())
}

#[tokio::test]
async fn a_killed_workers_task_goes_on_with_its_decision_and_receipts() {
    let (imports, mut crew) = one_lane().await;
    let gate = imports.rig.gate_rows("target", "NEW.n = 450").await;
    let id = imports.submit(1000).await;
    crew.fill(&imports.rig, 1).await;
    gate.reached().await;
    let first_rows = "SELECT xmin, ctid FROM target WHERE n <= 100 ORDER BY n";
    let (before, rows) = (imports.task(id).await, imports.rig.rows(first_rows).await);
    assert_eq!(rows.len(), 99);

    crew.workers.clear();
    crew.fill(&imports.rig, 1).await;
    gate.open().await;
    let after = imports.verify(id).await;
    assert_eq!((after.execution, after.decided_at), (1, before.decided_at));
    assert_eq!(imports.rig.rows(first_rows).await, rows);
    assert!(imports.setbacks(id).await.iter().any(|setback| setback.contains("died or froze")));
}

/// The successor must get past the frozen transaction's locks, and the late worker must add nothing.
async fn freeze_until_the_end(point: Point) {
    let (imports, mut crew) = one_lane().await;
    let caught = crew.catch(&imports, 300, point).await;
    let (id, frozen) = (caught.task, crew.take(&caught).unwrap());
    frozen.signal(Signal::SIGSTOP);
    if point == Point::Copy {
        let in_copy = "pg_stat_progress_copy WHERE datname = current_database()";
        assert_eq!(imports.rig.count(in_copy).await, 1);
    }
    crew.fill(&imports.rig, 1).await;
    let ended = imports.verify(id).await;

    frozen.signal(Signal::SIGCONT);
    drop(caught);
    frozen.stop().await;
    assert_eq!(imports.verify(id).await, ended);
}

#[tokio::test]
async fn a_worker_frozen_inside_copy_loses_its_work() {
    freeze_until_the_end(Point::Copy).await;
}

#[tokio::test]
async fn a_worker_frozen_just_before_a_commit_loses_its_work() {
    freeze_until_the_end(Point::BatchCommit).await;
}

#[tokio::test]
async fn a_worker_frozen_while_it_ends_a_task_loses_its_work() {
    freeze_until_the_end(Point::Ending).await;
}

#[tokio::test]
async fn a_cancel_ends_a_task_whose_batch_never_returns() {
    let (imports, mut crew) = one_lane().await;
    let caught = crew.catch(&imports, 300, Point::BatchCommit).await;
    let id = caught.task;
    imports.set_stopped(id, true).await;
    imports.service.cancel(id, &imports.rig.owner).await.unwrap();
    assert_eq!(imports.verify(id).await.status, Status::Cancelled);

    drop(caught);
    crew.workers.remove(0).stop().await;
    assert_eq!(imports.rig.count("target").await, 0);
}

#[tokio::test]
async fn sigterm_commits_the_batch_in_flight_and_is_no_lost_worker() {
    let (imports, mut crew) = one_lane().await;
    let caught = crew.catch(&imports, 1000, Point::Copy).await;
    let (id, mut worker) = (caught.task, crew.take(&caught).unwrap());
    worker.signal(Signal::SIGTERM);
    drop(caught);
    assert!(worker.exit().await.success());
    assert_eq!(imports.rig.count("target WHERE n <= 100").await, 99);

    crew.fill(&imports.rig, 1).await;
    imports.verify(id).await;
    assert_eq!(imports.setbacks(id).await, [""; 0]);
}

#[tokio::test]
async fn sigterm_rolls_back_a_batch_that_does_not_end() {
    let (imports, mut crew) = one_lane().await;
    let gate = imports.rig.gate_rows("target", "NEW.n = 150").await;
    let id = imports.submit(300).await;
    crew.fill(&imports.rig, 1).await;
    gate.reached().await;
    crew.workers.remove(0).stop().await;
    gate.open().await;
    assert_eq!(imports.rig.count("target").await, 100);

    crew.fill(&imports.rig, 1).await;
    imports.verify(id).await;
}

#[tokio::test]
async fn a_lane_takes_up_the_context_that_an_older_attempt_commits_while_it_starts() {
    let rig = Rig::new().await;
    let counted = Script(Kind::new("counted").file(&["txt"]).keeps_context());
    let service = rig.start(Waybill::new().processor(counted)).await;
    let mut options = Options::default();
    options.confirm = true;
    let submission = Submission::new("counted").options(options);
    let id = service.create_file(submission, "a.txt", &b"a\nb\n"[..], &rig.owner).await.unwrap().task.id;
    service.wait(id, &rig.owner).await.unwrap();

    // A lane looks its segment up before it reads which items are pending.
    let mut older = rig.db.begin().await.unwrap();
    sqlx::raw_sql("LOCK waybill.sys_segment").execute(&mut *older).await.unwrap();
    service.confirm(id, &rig.owner).await.unwrap();
    let blocked = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'";
    until("the lane to start", async || rig.count(blocked).await > 0).await;
    let context = sqlx::query(r#"INSERT INTO waybill.sys_context VALUES ($1, '{"seen": 40}')"#);
    context.bind(id).execute(&mut *older).await.unwrap();
    older.commit().await.unwrap();

    rig.ended(&service, id).await;
    assert_eq!(rig.rows("SELECT seen FROM script.sink ORDER BY item_no").await, ["41", "42"]);
}
