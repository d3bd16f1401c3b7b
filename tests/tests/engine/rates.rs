//! Calls to a service that limits its callers: waits that it asks for, a shared rate, and timeouts.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use waybill::testing::Trial;
use waybill::{
    Batch, Done, Error, Item, Items, Kind, PgConnection, Processor, Reaction, Result, RetryPolicy, Selected, Source,
    Status, Waybill,
};
use waybill_tests::{Rig, Script, Worker, until};

use crate::lab::{Lab, script, tally};

const HOUR: Duration = Duration::from_secs(3600);

/// Twelve items, each a call that `answer` judges by the item's number and the calls so far.
struct Caller<F> {
    kind: Kind,
    calls: Arc<Mutex<Vec<i64>>>,
    answer: F,
}

fn caller<F: Fn(i64, usize) -> Result<Done>>(kind: Kind, answer: F) -> Caller<F> {
    Caller { kind, calls: Arc::default(), answer }
}

impl<F: Fn(i64, usize) -> Result<Done> + Send + Sync + 'static> Processor for Caller<F> {
    type Item = ();

    fn kind(&self) -> Kind {
        self.kind.clone()
    }

    async fn precheck(&self, _: &Source, items: &mut Items<()>) -> Result<()> {
        for no in 1..=12 {
            items.push(Item::pass(no, no.to_string(), ())).await?;
        }
        Ok(())
    }

    async fn process(&self, _: &mut PgConnection, item: Selected<()>, _: &mut Batch) -> Result<Done> {
        let mut calls = self.calls.lock().unwrap();
        calls.push(item.no);
        (self.answer)(item.no, calls.len())
    }
}

fn busy() -> Error {
    Error::retry_after(HOUR, "the service is busy")
}

#[tokio::test]
async fn a_wait_that_a_service_asks_for_spends_no_attempt_and_a_trial_passes_over_it() {
    let rig = Rig::new().await;
    let kind = Kind::new("calls").retry(RetryPolicy::new(1, HOUR));
    let calls = caller(kind, |no, calls| if no == 3 && calls < 13 { Err(busy()) } else { Ok(Done::inserted()) });
    let tried = Trial::new(&rig.db, calls).run().await.unwrap();
    assert_eq!((tally(&tried.task).as_str(), tried.waited), ("succeeded 12 12 0", 10 * HOUR));
    assert!(tried.errors.iter().all(|error| (error.reaction, error.wait) == (Reaction::Retry, Some(HOUR))));
}

#[tokio::test]
async fn attempts_that_were_spent_before_such_a_wait_still_count() {
    let rig = Rig::new().await;
    let answer = |no, calls: usize| match no {
        1 if calls.is_multiple_of(2) => Err(busy()),
        1 => Err(Error::retry("the service is down")),
        _ => Ok(Done::inserted()),
    };
    let tried = Trial::new(&rig.db, caller(Kind::new("calls"), answer)).run().await.unwrap();
    assert_eq!((tally(&tried.task).as_str(), tried.errors.len()), ("partial_failed 12 11 1", 5));
}

#[tokio::test]
async fn a_batch_that_is_larger_than_the_service_ever_takes_still_gets_through() {
    let rig = Rig::new().await;
    let answer = |_, calls: usize| if calls.is_multiple_of(4) { Err(busy()) } else { Ok(Done::inserted()) };
    let tried = Trial::new(&rig.db, caller(Kind::new("calls").batch_size(12), answer)).run().await.unwrap();
    assert_eq!(tally(&tried.task), "succeeded 12 12 0");
}

#[tokio::test]
async fn a_batch_fails_single_items_with_no_rollback() {
    let rig = Rig::new().await;
    let answer = |no, _| Ok(if no % 5 == 0 { Done::failed("no such account") } else { Done::inserted() });
    let calls = caller(Kind::new("calls").batch_size(12), answer);
    let made = calls.calls.clone();
    let tried = Trial::new(&rig.db, calls).run().await.unwrap();
    assert_eq!((tally(&tried.task).as_str(), made.lock().unwrap().len()), ("partial_failed 12 10 2", 12));
    assert_eq!(tried.details[4].message.as_deref(), Some("no such account"));
}

#[tokio::test]
async fn a_resting_task_says_why_holds_the_kinds_other_tasks_back_and_can_be_cancelled() {
    let calls = caller(Kind::new("calls").rate_limit(1000, Duration::from_secs(1)), |_, _| Err(busy()));
    let made = calls.calls.clone();
    let lab = Lab::of(Waybill::new().processor(calls), "").await;
    for reason in ["waiting as asked: the service is busy", "waiting for its turn under the kind's rate limit"] {
        let task = lab.service.create("calls", &lab.owner).await.unwrap().task;
        lab.when(&task, reason, |task| task.waiting.as_deref() == Some(reason)).await;
        lab.service.cancel(task.id, &lab.owner).await.unwrap();
        assert_eq!(lab.end(&task).await.status, Status::Cancelled);
    }
    assert_eq!(*made.lock().unwrap(), [1]);
}

#[tokio::test]
async fn one_rate_holds_for_all_tasks_lanes_and_workers_of_a_kind() {
    let rig = Rig::new().await;
    let kind = Kind::new("calls").file(&[]).batch_size(10).lanes(4).rate_limit(1, HOUR);
    let app = Waybill::new().processor(Script(kind));
    let (service, _other) = (rig.start(app.clone()).await, Worker::start(&rig.service(app).await));
    for _ in 0..3 {
        service.create_file("calls", "a.txt", script(400, &[]).as_bytes(), &rig.owner).await.unwrap();
    }
    let resting = "waybill.sys_task WHERE rest_until > now() + interval '59 minutes'";
    until("every task to wait for its turn", async || rig.count(resting).await == 3).await;
    until("the one turn to be used", async || rig.count("script.sink").await > 0).await;
    assert_eq!(rig.rows("SELECT lanes FROM waybill.sys_task").await, ["4"; 3]);
    assert_eq!(
        rig.row(
            "SELECT count(*), round(extract(epoch FROM max(next_at) - now()) / 3600) FROM script.sink, waybill.sys_rate"
        )
        .await,
        "1|1"
    );
}

/// Its second item leaves a statement running, and its third waits for ever outside the database.
struct Slow;

impl Processor for Slow {
    type Item = ();

    fn kind(&self) -> Kind {
        Kind::new("slow").item_timeout(Duration::from_secs(1)).retry(RetryPolicy::new(2, Duration::ZERO))
    }

    async fn precheck(&self, _: &Source, items: &mut Items<()>) -> Result<()> {
        for no in 1..=4 {
            items.push(Item::pass(no, no.to_string(), ())).await?;
        }
        Ok(())
    }

    async fn process(&self, tx: &mut PgConnection, item: Selected<()>, _: &mut Batch) -> Result<Done> {
        sqlx::query("INSERT INTO script.sink (item_no) VALUES ($1)").bind(item.no).execute(&mut *tx).await?;
        match item.no {
            2 => drop(sqlx::raw_sql("SELECT pg_sleep(3600)").execute(tx).await),
            3 => std::future::pending().await,
            _ => {}
        }
        Ok(Done::inserted())
    }
}

#[tokio::test]
async fn an_item_that_outlasts_its_timeout_is_rolled_back_tried_again_and_fails_alone() {
    let lab = Lab::of(Waybill::new().processor(Slow), "").await;
    let task = lab.end(&lab.service.create("slow", &lab.owner).await.unwrap().task).await;
    assert_eq!(lab.failures(&task).await, ["2|the item took longer than 1s", "3|the item took longer than 1s"]);
    assert_eq!(lab.rows("SELECT item_no FROM script.sink ORDER BY at").await, ["1", "4"]);
    assert_eq!(lab.count("pg_stat_activity WHERE query = 'SELECT pg_sleep(3600)'").await, 0);
}

#[tokio::test]
async fn a_wait_for_a_lock_is_no_timeout_of_the_item() {
    let kind = Kind::new("lines").item_timeout(Duration::from_secs(1)).retry(RetryPolicy::new(1, Duration::ZERO));
    let lab = Lab::with(kind).await;
    let gate = lab.gate().await;
    let task = lab.submit("lines", "gate").await;
    until("a second try", async || lab.row("SELECT last_value > 1 FROM script.sink_at_seq").await == "t").await;
    gate.open().await;
    assert_eq!(tally(&lab.end(&task).await), "succeeded 1 1 0");
}
