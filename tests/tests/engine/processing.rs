use std::sync::{Arc, Mutex};

use waybill::{
    Batch, DetailQuery, DetailStatus, Done, Event, Item, Items, Kind, PgConnection, Phase, Processor, Result, Selected,
    Source, Status, Waybill,
};
use waybill_tests::{Script, Worker, scripted};

use crate::lab::{Lab, confirmed, limited, script, tally, with_options};

#[tokio::test]
async fn the_status_follows_from_the_counts() {
    let lab = Lab::new().await;
    let cases = [
        ("", "succeeded 0 0 0"),
        ("ok\nok", "succeeded 2 2 0"),
        ("ok\nbad\nreject", "partial_failed 3 1 2"),
        ("bad\nreject", "failed 2 0 2"),
        ("bad", "failed 1 0 1"),
    ];
    for (input, expected) in cases {
        let task = lab.run("lines", input).await;
        assert_eq!((tally(&task).as_str(), task.phase, &task.error_message), (expected, Phase::Summarizing, &None));
        lab.assert_true_counts(&task).await;
    }
}

#[tokio::test]
async fn a_task_passes_its_phases_and_keeps_the_one_it_ended_in() {
    let lab = Lab::idle().await;
    let gate = lab.gate().await;
    let task = lab.submit(confirmed("lines"), "precheck gate\ngate").await;
    assert_eq!((task.status, task.phase), (Status::Queued, Phase::Uploading));
    let _worker = Worker::start(&lab.service);
    gate.reached().await;
    let now = lab.get(&task).await;
    assert_eq!((now.status, now.phase, now.total), (Status::Running, Phase::Validating, None));
    gate.open().await;
    let now = lab.service.wait(task.id, &lab.owner).await.unwrap();
    assert_eq!((now.status, now.phase, now.total, now.decided_at), (Status::Running, Phase::Deciding, Some(2), None));
    let gate = lab.gate().await;
    lab.service.confirm(task.id, &lab.owner).await.unwrap();
    gate.reached().await;
    let now = lab.when(&task, "live counts", |task| task.succeeded == 1).await;
    assert_eq!((now.phase, now.selected_count), (Phase::Processing, Some(2)));
    gate.open().await;
    assert_eq!(lab.end(&task).await.phase, Phase::Summarizing);
    assert_eq!(lab.run("lines", "ok\nabort").await.phase, Phase::Processing);
}

#[tokio::test]
async fn every_item_has_a_precheck_detail_and_every_selected_item_a_processing_one() {
    let lab = Lab::new().await;
    lab.run("lines", "ok\nbad\nreject\nfilter").await;
    let columns = "item_no, stage, status, outcome, item_name, source_location, message, result_type, result_id";
    assert_eq!(
        lab.rows(&format!("SELECT {columns} FROM waybill.sys_task_detail ORDER BY item_no, stage DESC")).await,
        [
            "1|validating|succeeded||line-1|row 1|||",
            "1|processing|succeeded|inserted|line-1|row 1||line|line-1-ok",
            "2|validating|failed||line-2|row 2|the line is bad||",
            "3|validating|succeeded||line-3|row 3|||",
            "3|processing|failed||line-3|row 3|the line is rejected||",
            "4|validating|succeeded||line-4|row 4|||",
            "4|processing|succeeded|filtered|line-4|row 4|||",
        ]
    );
    assert_eq!(lab.row("SELECT selected_count, inserted, filtered, processed FROM waybill.sys_task").await, "3|1|1|4");
}

#[tokio::test]
async fn a_task_level_fault_in_the_precheck_writes_nothing() {
    let lab = Lab::new().await;
    let task = lab.run("lines", &script(250, &[(240, "corrupt")])).await;
    assert_eq!((tally(&task).as_str(), task.phase), ("failed - 0 0", Phase::Validating));
    assert_eq!(task.error_message.as_deref(), Some("the input is corrupt"));
    assert_eq!(
        lab.count("script.sink").await + lab.count("waybill.sys_task_detail WHERE stage = 'processing'").await,
        0
    );
}

#[tokio::test]
async fn twenty_three_items_in_batches_of_ten_with_the_fifth_bad_give_twenty_two_rows() {
    let lab = Lab::new().await;
    let task = lab.run("batches", &script(23, &[(5, "reject")])).await;
    assert_eq!(tally(&task), "partial_failed 23 22 1");
    assert_eq!(lab.written(&task).await, (1..=23).filter(|no| *no != 5).collect::<Vec<_>>());
    let sizes = lab.rows("SELECT count(*) FROM script.sink GROUP BY xid ORDER BY xid").await;
    assert_eq!(sizes.join(" "), "1 1 1 1 1 1 1 1 1 10 3");
    let run = lab.service.executions(task.id, &lab.owner).await.unwrap().remove(0);
    assert_eq!((run.read, run.written, run.commits, run.rollbacks, run.write_skips), (23, 22, 11, 2, 1));
}

#[tokio::test]
async fn an_item_and_its_receipt_commit_together() {
    let lab = Lab::new().await;
    let gate = lab.gate().await;
    let task = lab.submit("batches", &script(30, &[(15, "gate")])).await;
    gate.reached().await;
    let pending = lab.details(&task, DetailQuery::default().status(DetailStatus::Pending)).await;
    assert_eq!(pending.iter().map(|detail| detail.item_no).collect::<Vec<_>>(), (11..=30).collect::<Vec<_>>());
    assert_eq!(lab.written(&task).await, (1..=10).collect::<Vec<_>>());
    gate.open().await;
    lab.assert_true_counts(&lab.end(&task).await).await;
}

#[tokio::test]
async fn a_batch_whose_items_got_their_receipts_elsewhere_adds_nothing() {
    let lab = Lab::new().await;
    let gate = lab.gate().await;
    let task = lab.submit("lines", "gate\nok").await;
    gate.reached().await;
    lab.sql("UPDATE waybill.sys_chunk_state SET marks = 'n.', pending = 1").await;
    gate.open().await;
    let task = lab.end(&task).await;
    assert_eq!((tally(&task).as_str(), task.unchanged, task.inserted), ("succeeded 2 2 0", 1, 1));
    assert_eq!(lab.written(&task).await, [2]);
}

#[tokio::test]
async fn the_summary_refuses_details_that_do_not_add_up_to_the_total() {
    let lab = Lab::new().await;
    let gate = lab.gate().await;
    let task = lab.submit("lines", "gate").await;
    gate.reached().await;
    lab.sql("UPDATE waybill.sys_task SET total = 2").await;
    gate.open().await;
    let task = lab.end(&task).await;
    assert_eq!(task.status, Status::Failed);
    assert!(task.error_message.unwrap().contains("number of details"));
}

#[tokio::test]
async fn lanes_run_at_once_and_write_each_item_once() {
    let lab = Lab::new().await;
    let gate = lab.gate().await;
    let gates: Vec<_> = (0..4).map(|lane| (lane * 200 + 1, "gate")).chain([(333, "reject"), (555, "bad")]).collect();
    let task = lab.submit("lanes", &script(800, &gates)).await;
    gate.reached_by(4).await;
    gate.open().await;
    let task = lab.end(&task).await;
    assert_eq!(tally(&task), "partial_failed 800 798 2");
    lab.assert_true_counts(&task).await;
}

#[tokio::test]
async fn the_context_commits_with_each_batch_and_comes_back_after_a_restart() {
    let lab = Lab::with(Kind::new("counted").batch_size(10).lanes(4).keeps_context()).await;
    let task = lab.run(limited("counted", "0"), &script(250, &[(115, "reject")])).await;
    assert_eq!(tally(&task), "failed 250 114 1");
    lab.service.restart(task.id, &lab.owner).await.unwrap();
    assert_eq!(tally(&lab.end(&task).await), "partial_failed 250 249 1");
    assert_eq!(lab.count("script.sink WHERE seen <> item_no - (item_no > 115)::integer").await, 0);
}

#[tokio::test]
async fn listeners_hear_everything_and_their_panics_change_nothing() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = heard.clone();
    let listener = move |event: &Event<'_>| {
        log.lock().unwrap().push(match event {
            Event::TaskStarted(_) => "start".to_owned(),
            Event::TaskEnded(task) => task.status.to_string(),
            Event::BatchStarted { items, .. } => format!("begin {items}"),
            Event::BatchEnded { committed, .. } => if *committed { "commit" } else { "rollback" }.to_owned(),
            Event::ItemRead { item_no, .. } => format!("read {item_no}"),
            Event::ItemWritten { item_no, .. } => format!("wrote {item_no}"),
            Event::ItemSkipped { item_no, .. } => format!("skip {item_no}"),
            Event::ItemFailed(_) => return,
            other => format!("{other:?}"),
        });
    };
    let lab = Lab::of(scripted().listener(|_: &Event<'_>| panic!("a listener's bug")).listener(listener), "").await;
    assert_eq!(tally(&lab.run("lines", "ok\nbad\nreject").await), "partial_failed 3 1 2");
    waybill_tests::until("the last event", async || heard.lock().unwrap().len() == 12).await;
    assert_eq!(
        heard.lock().unwrap().join(", "),
        "start, read 1, read 2, skip 2, read 3, begin 1, commit, wrote 1, begin 1, rollback, skip 3, partial_failed"
    );
}

/// Reports the items that it is given.
struct Fixed(&'static str, Vec<Item<()>>);

impl Processor for Fixed {
    type Item = ();

    fn kind(&self) -> Kind {
        Kind::new(self.0)
    }

    async fn precheck(&self, _: &Source, items: &mut Items<()>) -> Result<()> {
        for item in self.1.clone() {
            // Even a processor that ignores the refusal must fail its task.
            let _ = items.push(item).await;
        }
        Ok(())
    }

    async fn process(&self, _: &mut PgConnection, _: Selected<()>, batch: &mut Batch) -> Result<Done> {
        if self.0 == "stateful" {
            batch.context().set("a", 1)?;
        }
        Ok(Done::updated())
    }
}

#[tokio::test]
async fn a_processors_mistake_fails_the_task_and_is_named() {
    let item = |no, key| Item::pass(no, key, ());
    let cases = [
        ("descending", vec![item(2, "a"), item(2, "b")], "item 2 came after item 2"),
        ("zero", vec![item(0, "a")], "must be positive"),
        ("keyless", vec![item(1, "")], "item 1 has no idempotency key"),
        ("stateful", vec![item(1, "a")], "keeps_context"),
    ];
    let app = cases.iter().fold(Waybill::new(), |app, (name, items, _)| app.processor(Fixed(name, items.clone())));
    let lab = Lab::of(app, "").await;
    for (name, _, mistake) in cases {
        let task = lab.end(&lab.service.create(name, &lab.owner).await.unwrap().task).await;
        assert_eq!((task.status, task.succeeded), (Status::Failed, 0));
        let message = task.error_message.unwrap();
        assert!(message.contains("the processor made a mistake") && message.contains(mistake), "{message}");
    }
}

#[tokio::test]
async fn items_may_span_rows_and_long_display_text_is_cut_between_characters() {
    let order = Item::pass(4, "k\"\\{,}", ()).name("Order\0 1").location("rows 4-7").display("货".repeat(3000));
    let lab = Lab::of(Waybill::new().processor(Fixed("orders", vec![order, Item::pass(9, "NULL", ())])), "").await;
    let task = lab.end(&lab.service.create("orders", &lab.owner).await.unwrap().task).await;
    assert_eq!((tally(&task).as_str(), task.updated), ("succeeded 2 2 0", 2));
    let details = lab.details(&task, DetailQuery::default().stage(waybill::Stage::Processing)).await;
    let seen: Vec<_> =
        details.iter().map(|d| (d.item_no, &*d.item_name, &*d.source_location, &*d.idempotency_key)).collect();
    assert_eq!(seen, [(4, "Order\u{fffd} 1", "rows 4-7", "k\"\\{,}"), (9, "NULL", "row 9", "NULL")]);
    assert_eq!(details[0].display_data, Some("货".repeat(2047) + "…"));
}

#[tokio::test]
async fn a_graceful_shutdown_hands_the_task_over_and_is_no_lost_worker() {
    let app = Waybill::new().processor(Script(Kind::new("slow").file(&[])));
    let lab = Lab::idle_of(app, "engine.lost_workers = 1").await;
    let slow = with_options("slow", |options| options.rate = 40.try_into().ok());
    let task = lab.submit(slow, &script(120, &[])).await;
    for at_least in [5, 30] {
        let worker = Worker::start(&lab.service);
        lab.when(&task, "progress", |task| task.succeeded >= at_least).await;
        worker.stop().await;
    }
    let decided_at = lab.get(&task).await.decided_at;
    let _worker = Worker::start(&lab.service);
    let task = lab.end(&task).await;
    assert_eq!((tally(&task).as_str(), task.decided_at), ("succeeded 120 120 0", decided_at));
    assert_eq!(lab.written(&task).await, (1..=120).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_healthy_item_that_outlasts_the_heartbeat_timeout_is_not_taken_away() {
    let lab = Lab::new().await;
    let gate = lab.gate().await;
    let task = lab.submit("lines", "gate").await;
    gate.reached().await;
    let waiting = "pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()";
    let outlasted = format!("{waiting} AND xact_start < now() - interval '8 seconds'");
    waybill_tests::until("the same transaction to grow old", async || lab.count(&outlasted).await == 1).await;
    gate.open().await;
    assert_eq!(tally(&lab.end(&task).await), "succeeded 1 1 0");
    assert_eq!(lab.service.executions(task.id, &lab.owner).await.unwrap()[0].failures, [""; 0]);
}
