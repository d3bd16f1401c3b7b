//! A task lists what its owner can do with it.

use waybill::Action::{Cancel, Confirm, Pause, Restart, Resume, Retry, Undo};
use waybill::{ErrorKind, Kind, Submission, Waybill};

use crate::lab::{Lab, assert_refused, confirmed};

const STOCK: &str = "[kinds.stock]\ntable = 'stock'\nundoable = true";

#[tokio::test]
async fn an_unfinished_task_lists_the_actions_that_move_it() {
    let lab = Lab::idle().await;
    let (service, owner) = (&lab.service, &lab.owner);
    let task = lab.submit("lines", "ok").await;
    assert_eq!(task.actions, [Pause, Cancel]);
    assert_eq!(service.pause(task.id, owner).await.unwrap().actions, [Resume, Cancel]);
    assert_eq!(service.cancel(task.id, owner).await.unwrap().actions, [Restart]);
    assert_eq!(service.restart(task.id, owner).await.unwrap().actions, [Pause, Cancel]);
    let handler = service.create(Submission::new("echo").param("say", "x"), owner).await.unwrap().task;
    assert_eq!(handler.actions, [Cancel]);
}

#[tokio::test]
async fn a_preview_can_be_confirmed_or_cancelled_and_a_kind_can_forbid_the_restart() {
    let lab = Lab::with(Kind::new("once").no_restart()).await;
    let task = lab.submit(confirmed("once"), "ok").await;
    assert_eq!(lab.service.wait(task.id, &lab.owner).await.unwrap().actions, [Confirm, Cancel]);
    assert_eq!(lab.service.cancel(task.id, &lab.owner).await.unwrap().actions, []);
    assert_refused(lab.service.restart(task.id, &lab.owner).await, ErrorKind::WrongState, "forbids it");
}

#[tokio::test]
async fn a_final_task_stops_listing_what_was_done_or_has_expired() {
    let lab = Lab::of(Waybill::new(), STOCK).await;
    let (service, owner) = (&lab.service, &lab.owner);
    lab.sql("CREATE TABLE stock (id int PRIMARY KEY)").await;

    let retried = lab.run("stock", "id\n1\nx\n").await;
    assert_eq!(retried.actions, [Retry, Undo]);
    let retry = lab.retry(&retried).await;
    assert_eq!(lab.get(&retried).await.actions, [Undo]);
    // Its one item has failed again, so a restart would find nothing pending.
    assert_eq!(retry.actions, [Retry]);

    let undone = lab.run("stock", "id\n2\nx\n").await;
    lab.end(&service.undo(undone.id, owner).await.unwrap().task).await;
    assert_eq!(lab.get(&undone).await.actions, []);

    lab.sql("UPDATE waybill.sys_task SET input_deleted_at = now()").await;
    assert!(service.recent(owner, &[]).await.unwrap().iter().all(|task| task.actions.is_empty()));
}
