use std::sync::atomic::{AtomicI64, Ordering};

use waybill::testing::Trial;
use waybill::{Batch, Done, Item, Items, Kind, PgConnection, Processor, Result, Selected, Source};
use waybill_tests::{Rig, Script};

use crate::lab::{script, tally};

#[tokio::test]
async fn a_trial_interrupts_every_so_many_items_and_each_still_lands_once() {
    let rig = Rig::new().await;
    let trial = Trial::new(&rig.db, Script(Kind::new("lines").file(&[]))).file("a.txt", script(8, &[(4, "bad")]));
    let tried = trial.interrupt_every(2).run().await.unwrap();
    assert_eq!((tally(&tried.task).as_str(), tried.interruptions), ("partial_failed 8 7 1", 3));
    assert_eq!(tried.details[3].message.as_deref(), Some("the line is bad"));
    // The serial shows the three inserts that were rolled back.
    assert_eq!(rig.row("SELECT count(*), count(DISTINCT item_no), max(at) FROM script.sink").await, "7|7|10");
}

#[tokio::test]
async fn a_trial_runs_a_reference() {
    let rig = Rig::new().await;
    rig.sql("INSERT INTO script.manifests VALUES ('m', 'ok')").await;
    let tried = Trial::new(&rig.db, Script(Kind::new("m").reference())).reference("m").run().await.unwrap();
    assert_eq!((tally(&tried.task).as_str(), tried.interruptions), ("succeeded 1 1 0", 0));
}

struct Unsteady(AtomicI64);

impl Processor for Unsteady {
    type Item = ();

    fn kind(&self) -> Kind {
        Kind::new("unsteady")
    }

    async fn precheck(&self, _: &Source, items: &mut Items<()>) -> Result<()> {
        items.push(Item::pass(1, self.0.fetch_add(1, Ordering::Relaxed).to_string(), ())).await
    }

    async fn process(&self, _: &mut PgConnection, _: Selected<()>, _: &mut Batch) -> Result<Done> {
        Ok(Done::inserted())
    }
}

#[tokio::test]
async fn a_trial_finds_keys_that_would_not_survive_a_crash() {
    let rig = Rig::new().await;
    let tried = Trial::new(&rig.db, Unsteady(AtomicI64::new(0))).interrupt_every(1).run().await.unwrap();
    assert!(tried.task.error_message.unwrap().contains("did not find the same items"));
}
