//! No order of retry, restart, repeated submission and job restart writes an item twice or leaves one out.

use serde::{Deserialize, Serialize};
use waybill::parts::{QueryReader, TableWriter};
use waybill::{ErrorKind, Hold, Kind, Pipeline, Status, Submission, Task, Waybill};
use waybill_tests::scripted;

use crate::lab::{Lab, assert_refused, limited, script, tally};

const NOT_YET: &str = "ALTER TABLE script.sink ADD CONSTRAINT not_yet CHECK (line <> 'later')";
const FIX: &str = "ALTER TABLE script.sink DROP CONSTRAINT not_yet";

impl Lab {
    async fn restart(&self, task: &Task) -> Task {
        self.end(&self.service.restart(task.id, &self.owner).await.unwrap()).await
    }

    /// How many items all tasks have written, and how many different ones.
    async fn written_by_all(&self) -> String {
        self.row("SELECT count(*), count(DISTINCT item_no) FROM script.sink").await
    }
}

#[tokio::test]
async fn once_a_task_is_retried_every_verb_finds_the_retry() {
    let lab = Lab::new().await;
    lab.sql(NOT_YET).await;
    let submit = async || lab.run(Submission::new("lines").instance_key("january"), "later\nlater").await;
    let first = submit().await;
    lab.sql(FIX).await;
    let retry = lab.retry(&first).await;
    assert_eq!(tally(&retry), "succeeded 2 2 0");
    assert_eq!([submit().await.id, lab.restart(&first).await.id, lab.retry(&first).await.id], [retry.id; 3]);
    assert_eq!(lab.written_by_all().await, "2|2");
}

#[tokio::test]
async fn a_retry_takes_the_items_that_its_task_never_came_to() {
    let lab = Lab::new().await;
    lab.sql(NOT_YET).await;
    let first = lab.run(limited("batches", "0"), &script(250, &[(130, "later")])).await;
    assert_eq!(tally(&first), "failed 250 129 1");
    lab.sql(FIX).await;
    assert_eq!(tally(&lab.retry(&first).await), "succeeded 121 121 0");
    lab.restart(&first).await;
    assert_eq!(lab.written_by_all().await, "250|250");
}

#[tokio::test]
async fn a_task_that_never_decided_is_retried_whole_under_its_limit_and_restarted_afresh() {
    let lab = Lab::of(Waybill::new(), "[kinds.orders]\ntable = 'orders'").await;
    lab.sql("CREATE TABLE sites (id int PRIMARY KEY); INSERT INTO sites VALUES (1); CREATE TABLE orders (site int REFERENCES sites)")
        .await;
    let first = lab.run(limited("orders", "0"), "site\n1\n2\n1\n").await;
    let too_soon = lab.retry(&first).await;
    assert_eq!((tally(&too_soon).as_str(), lab.count("orders").await), ("failed 3 0 1", 0));
    lab.sql("INSERT INTO sites VALUES (2)").await;
    let restarted = lab.restart(&first).await;
    assert_eq!((restarted.id, tally(&restarted).as_str()), (too_soon.id, "succeeded 3 3 0"));
    assert_eq!(lab.count("orders").await, 3);
}

#[tokio::test]
async fn a_declined_preview_is_made_anew_by_a_restart_and_asks_again() {
    let lab = Lab::of(Waybill::new(), "[kinds.stock]\ntable = 'stock'\nmode = 'upsert'\nconfirm = true").await;
    lab.sql("CREATE TABLE stock (id int PRIMARY KEY, qty int)").await;
    let task = lab.submit("stock", "id,qty\n1,5\n").await;
    assert_eq!(lab.service.wait(task.id, &lab.owner).await.unwrap().preview.unwrap().insert, 1);
    lab.service.cancel(task.id, &lab.owner).await.unwrap();
    lab.sql("INSERT INTO stock VALUES (1, 4)").await;
    lab.service.restart(task.id, &lab.owner).await.unwrap();
    let held = lab.service.wait(task.id, &lab.owner).await.unwrap();
    assert_eq!((held.hold, held.preview.unwrap().update), (Some(Hold::Confirmation), 1));
}

#[tokio::test]
async fn a_task_that_was_undone_is_not_retried() {
    let lab = Lab::of(Waybill::new(), "[kinds.stock]\ntable = 'stock'\nundoable = true").await;
    lab.sql("CREATE TABLE stock (id int PRIMARY KEY)").await;
    let task = lab.run("stock", "id\n1\nx\n").await;
    lab.end(&lab.service.undo(task.id, &lab.owner).await.unwrap().task).await;
    assert_refused(lab.service.retry(task.id, &lab.owner).await, ErrorKind::WrongState, "was undone by task 2");
}

#[tokio::test]
async fn a_step_is_done_once_whether_its_job_or_its_owner_goes_on_with_it() {
    let lab = Lab::of(scripted(), "").await;
    let file = lab.file("one.txt", "later\nlater");
    let config = format!(
        "[jobs.nightly]\nsteps = [{{ kind = 'lines', file = {file:?} }}, {{ kind = 'echo', params.say = 'x' }}]"
    );
    lab.config(&config);
    let service = lab.rig.service(scripted()).await;
    for retries_first in [true, false] {
        lab.sql(&format!("TRUNCATE script.sink; {NOT_YET}")).await;
        let job = lab.end(&service.run_job("nightly", &lab.owner).await.unwrap().task).await;
        let step = service.steps(job.id, &lab.owner).await.unwrap().remove(0);
        lab.sql(FIX).await;
        if retries_first {
            lab.retry(&step).await;
        }
        assert_eq!(lab.restart(&job).await.status, Status::Succeeded);
        assert_eq!(lab.retry(&step).await.status, Status::Succeeded);
        assert_eq!(lab.count("script.sink WHERE line = 'later'").await, 2);
    }
}

#[derive(Serialize, Deserialize)]
struct Part {
    sku: String,
}

#[tokio::test]
async fn the_retry_of_a_query_finds_its_rows_by_key_though_the_others_have_left_it() {
    let reader = QueryReader::<Part>::new("SELECT sku FROM parts EXCEPT SELECT sku FROM copies ORDER BY 1", "sku");
    let pipeline = Pipeline::new(Kind::new("copy"), reader).writer(TableWriter::new("copies"));
    let lab = Lab::of(Waybill::new().processor(pipeline), "").await;
    lab.sql(
        "CREATE TABLE parts (sku text); INSERT INTO parts VALUES ('b'), ('c'), ('d'), ('e');
         CREATE TABLE copies (sku text CONSTRAINT not_yet CHECK (sku < 'd'))",
    )
    .await;
    let first = lab.end(&lab.service.create("copy", &lab.owner).await.unwrap().task).await;
    lab.sql("ALTER TABLE copies DROP CONSTRAINT not_yet; UPDATE parts SET sku = 'a' WHERE sku = 'e'").await;
    let retry = lab.retry(&first).await;
    assert_eq!(lab.rows("TABLE copies ORDER BY 1").await, ["b", "c", "d"]);
    assert_eq!(retry.warnings, ["items that were not tried again, since the input no longer has them: 1"]);
}
