use waybill::{ErrorKind, Hold, Link, Status};
use waybill_tests::{scripted, until};

use crate::lab::{Lab, assert_refused, confirmed, limited, script, tally, with_options};

#[tokio::test]
async fn a_hold_shows_its_preview_writes_nothing_and_takes_no_slot() {
    let lab = Lab::of(scripted(), "engine.slots = 1").await;
    let task = lab.submit(confirmed("lines"), "ok\nbad\nok").await;
    let held = lab.service.wait(task.id, &lab.owner).await.unwrap();
    assert_eq!((held.status, held.hold), (Status::Running, Some(Hold::Confirmation)));
    assert_eq!(held.preview.map(|preview| (preview.insert, preview.update, preview.fail)), Some((2, 0, 1)));
    assert_eq!(
        lab.count("script.sink").await + lab.count("waybill.sys_task_detail WHERE stage = 'processing'").await,
        0
    );
    assert_eq!(lab.count("pg_locks l JOIN pg_database d ON d.oid = database WHERE datname = current_database() AND locktype = 'advisory'").await, 0);
    assert_eq!(lab.run("lines", "ok").await.status, Status::Succeeded);

    for _ in 0..2 {
        lab.service.confirm(task.id, &lab.owner).await.unwrap();
    }
    assert_eq!(tally(&lab.end(&task).await), "partial_failed 3 2 1");
    lab.service.confirm(task.id, &lab.owner).await.unwrap();
}

#[tokio::test]
async fn an_unanswered_hold_is_cancelled() {
    let lab = Lab::of(scripted(), "engine.confirm_within = '50ms'").await;
    let task = lab.run(confirmed("lines"), "ok").await;
    assert_eq!(tally(&task), "cancelled 1 0 0");
    assert_eq!(task.error_message.as_deref(), Some("nobody confirmed the task in time"));
}

#[tokio::test]
async fn a_race_of_confirm_against_cancel_ends_in_a_legal_state() {
    let lab = Lab::new().await;
    for cancel_is_first in [true, false, true, false] {
        let task = lab.submit(confirmed("lines"), &script(5, &[])).await;
        lab.service.wait(task.id, &lab.owner).await.unwrap();
        // Both verbs queue up behind this lock, in a known order.
        let mut lock = lab.db.begin().await.unwrap();
        sqlx::query("SELECT FROM waybill.sys_task WHERE id = $1 FOR UPDATE")
            .bind(task.id)
            .execute(&mut *lock)
            .await
            .unwrap();
        let waiters = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE 'SELECT to_json%'";
        let queued = async |count| until("the verb to wait", async || lab.count(waiters).await >= count).await;
        let cancel = async {
            queued(i64::from(!cancel_is_first)).await;
            lab.service.cancel(task.id, &lab.owner).await.unwrap()
        };
        let confirm = async {
            queued(i64::from(cancel_is_first)).await;
            lab.service.confirm(task.id, &lab.owner).await
        };
        let release = async {
            queued(2).await;
            lock.rollback().await.unwrap();
        };
        let (_, confirm, ()) = tokio::join!(cancel, confirm, release);
        let task = lab.end(&task).await;
        assert_eq!((task.status, task.hold), (Status::Cancelled, None));
        lab.assert_true_counts(&task).await;
        if cancel_is_first {
            assert_refused(confirm, ErrorKind::WrongState, "cannot be confirmed");
            assert_eq!(task.succeeded, 0);
        }
    }
}

#[tokio::test]
async fn a_pause_holds_between_batches_and_frees_the_worker() {
    let lab = Lab::of(scripted(), "engine.slots = 1").await;
    let gate = lab.gate().await;
    let task = lab.submit("lines", &script(9, &[(3, "slow")])).await;
    gate.reached().await;
    lab.signal(&task, "pause").await;
    lab.when(&task, "the hold", |task| task.hold == Some(Hold::Paused)).await;
    gate.open().await;
    assert_eq!(lab.run("lines", "ok").await.status, Status::Succeeded);
    let paused = lab.service.pause(task.id, &lab.owner).await.unwrap();
    assert_eq!((tally(&paused).as_str(), lab.written(&task).await), ("running 9 3 0", vec![1, 2, 3]));
    for _ in 0..2 {
        lab.service.resume(task.id, &lab.owner).await.unwrap();
    }
    assert_eq!(tally(&lab.end(&task).await), "succeeded 9 9 0");
}

#[tokio::test]
async fn a_pause_during_the_last_batch_holds_and_either_verb_then_ends_the_task() {
    let lab = Lab::new().await;
    for (signal, expected) in [("resume", "succeeded 2 2 0"), ("cancel", "cancelled 2 2 0")] {
        let gate = lab.gate().await;
        let task = lab.submit("lines", "ok\nslow").await;
        gate.reached().await;
        lab.service.pause(task.id, &lab.owner).await.unwrap();
        gate.open().await;
        let held = lab.when(&task, "the last receipt", |task| task.succeeded == 2).await;
        assert_eq!((held.status, held.hold), (Status::Running, Some(Hold::Paused)));
        lab.signal(&task, signal).await;
        assert_eq!(tally(&lab.end(&task).await), expected);
    }
}

#[tokio::test]
async fn a_rate_makes_small_batches_in_one_lane() {
    let lab = Lab::new().await;
    let task = lab.run(with_options("lanes", |options| options.rate = 8.try_into().ok()), &script(6, &[])).await;
    assert_eq!(lab.written(&task).await, [1, 2, 3, 4, 5, 6]);
    assert_eq!(lab.rows("SELECT count(*) FROM script.sink GROUP BY xid").await, ["2", "2", "2"]);
    // A lower bound, which no slow machine can break.
    assert!((task.finished_at.unwrap() - task.decided_at.unwrap()).num_milliseconds() >= 750);
}

#[tokio::test]
async fn a_precheck_over_the_error_limit_writes_nothing() {
    let lab = Lab::new().await;
    let input = script(200, &[(5, "bad"), (150, "bad")]);
    for (limit, expected) in [
        ("0", "failed 200 0 2"),
        ("1", "failed 200 0 2"),
        ("0.9%", "failed 200 0 2"),
        ("1%", "partial_failed 200 198 2"),
    ] {
        let task = lab.run(limited("batches", limit), &input).await;
        assert_eq!(tally(&task), expected, "{limit}");
        lab.assert_true_counts(&task).await;
    }
}

#[tokio::test]
async fn failures_of_both_stages_count_against_the_error_limit() {
    let lab = Lab::new().await;
    let task = lab.run(limited("lines", "2"), "bad\nok\nreject\nok\nreject\nok").await;
    assert_eq!((tally(&task).as_str(), lab.written(&task).await), ("failed 6 2 3", vec![2, 4]));
    assert!(task.error_message.unwrap().contains("error limit of 2"));
}

#[tokio::test]
async fn a_retry_is_a_linked_task_of_the_failed_items_and_the_old_details_stay() {
    let lab = Lab::new().await;
    lab.sql("ALTER TABLE script.sink ADD CONSTRAINT not_yet CHECK (line <> 'later')").await;
    let first = lab.run("batches", &script(350, &[(3, "later"), (120, "bad"), (340, "later")])).await;
    let details = "SELECT * FROM waybill.sys_task_detail WHERE task_id = 1 ORDER BY item_no, stage";
    let before = lab.rows(details).await;

    let too_soon = lab.retry(&first).await;
    assert_eq!(
        (tally(&too_soon).as_str(), too_soon.link, too_soon.parent_id),
        ("failed 3 0 3", Some(Link::Retry), Some(first.id))
    );
    lab.sql("ALTER TABLE script.sink DROP CONSTRAINT not_yet").await;
    let retry = lab.retry(&first).await;
    assert_eq!((tally(&retry).as_str(), lab.written(&retry).await), ("partial_failed 3 2 1", vec![3, 340]));

    let repeat = lab.service.retry(first.id, &lab.owner).await.unwrap();
    assert_eq!((repeat.task.id, repeat.existing), (retry.id, true));
    assert_eq!((lab.rows(details).await, lab.stored("batch").len()), (before, 3));
}

#[tokio::test]
async fn a_verb_in_the_wrong_state_names_the_state_and_what_can_be_done() {
    let lab = Lab::new().await;
    let (service, owner) = (&lab.service, &lab.owner);
    let held = lab.submit(confirmed("lines"), "ok\nbad").await;
    service.wait(held.id, owner).await.unwrap();
    let advice = "is waiting for confirmation and cannot be";
    assert_refused(service.pause(held.id, owner).await, ErrorKind::WrongState, "you can confirm or cancel it");
    assert_refused(service.resume(held.id, owner).await, ErrorKind::WrongState, advice);
    assert_refused(service.restart(held.id, owner).await, ErrorKind::WrongState, advice);
    assert_refused(service.retry(held.id, owner).await, ErrorKind::WrongState, advice);

    let done = lab.run("lines", "ok").await;
    assert_refused(
        service.confirm(done.id, owner).await,
        ErrorKind::WrongState,
        "is succeeded and cannot be confirmed",
    );
    assert_refused(service.retry(done.id, owner).await, ErrorKind::WrongState, "nothing is left to do");
    assert_refused(service.undo(done.id, owner).await, ErrorKind::WrongState, "it kept no undo");
    let undoable = with_options("lines", |options| options.undoable = true);
    assert_refused(
        service.create_file(undoable, "a.txt", &b"ok"[..], owner).await,
        ErrorKind::Invalid,
        "cannot be undone",
    );
}
