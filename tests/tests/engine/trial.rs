use std::sync::atomic::{AtomicI64, Ordering};

use waybill::testing::Trial;
use waybill::{Batch, Done, Item, Items, Kind, PgConnection, Processor, Reaction, Result, Selected, Source};
use waybill_tests::{Echo, Rig, Script, scripted};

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

#[tokio::test]
async fn a_trial_runs_a_handler_twice_and_gives_its_file() {
    let rig = Rig::new().await;
    let trial = Trial::handler(&rig.db, Echo(Kind::new("echo"))).param("say", "hello").param("file", "a.txt");
    let tried = trial.interrupt_every(1).run().await.unwrap();
    assert_eq!((tried.task.result_name.as_deref(), tried.file.as_deref()), (Some("a.txt"), Some(&b"hello"[..])));
    assert_eq!((tried.interruptions, rig.count("script.sink").await), (1, 2));
}

#[tokio::test]
async fn a_trial_runs_a_job_with_its_upload_and_the_kinds_of_a_configuration() {
    let rig = Rig::new().await;
    rig.sql("CREATE TABLE numbers (n integer)").await;
    let steps = r#"[{ kind = "numbers", file = "{upload}" }, { kind = "echo", params = { say = "done" } }]"#;
    let config = rig.file("trial.toml", format!("kinds.numbers.table = 'numbers'\njobs.load.steps = {steps}"));
    let trial = Trial::job(&rig.db, scripted(), "load").config(config).file("n.csv", "n\n1\nx\n");
    let tried = trial.run().await.unwrap();
    let steps: Vec<String> = tried.steps.iter().map(|step| tally(&step.task)).collect();
    assert_eq!(tried.task.status, waybill::Status::PartialFailed);
    assert_eq!(steps, ["partial_failed 2 1 1", "succeeded 1 1 0"]);
    assert!(tried.steps[0].file.as_ref().unwrap().starts_with(b"PK"));
}

#[tokio::test]
async fn a_trial_tells_errors_apart_and_does_not_wait_for_the_breaker() {
    let rig = Rig::new().await;
    rig.sql("UPDATE script.faults SET remaining = 2").await;
    let (hour, retry) = (std::time::Duration::from_secs(3600), waybill::RetryPolicy::new(3, std::time::Duration::ZERO));
    let kind = Kind::new("lines").file(&[]).retry(retry.breaker(1, hour));
    let tried = Trial::new(&rig.db, Script(kind)).file("a.txt", "flaky\nreject\nbroken\nabort").run().await.unwrap();
    let reactions: Vec<Reaction> = tried.errors.iter().map(|error| error.reaction).collect();
    assert_eq!(reactions, [Reaction::Retry, Reaction::Retry, Reaction::Reject, Reaction::Unexpected, Reaction::Abort]);
    assert!(tried.errors[3].message.contains("secret_column"));
    assert_eq!(tried.waited, 3 * hour);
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
