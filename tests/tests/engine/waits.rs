//! Locks, timeouts and deadlocks fail no row, and stall no other task.

use nix::sys::signal::Signal;
use sqlx::{Postgres, Transaction};
use url::Url;
use waybill::{Status, Task, Waybill};
use waybill_tests::{Rig, until};

use crate::lab::{Lab, tally};

const CONFIG: &str = "engine.slots = 2\n[kinds.busy]\ntable = 'busy'\n[kinds.other]\ntable = 'other'";
const TABLES: &str = "CREATE TABLE busy (n int PRIMARY KEY); CREATE TABLE other (n int)";

fn numbers(count: usize) -> String {
    (1..=count).fold("n\n".to_owned(), |file, n| format!("{file}{n}\n"))
}

/// Returns the transaction that holds the lock, and what a task that waits for it says.
async fn lock(rig: &Rig, mode: &str) -> (Transaction<'static, Postgres>, String) {
    let mut holder = rig.db.begin().await.unwrap();
    sqlx::raw_sql(sqlx::AssertSqlSafe(format!("LOCK busy IN {mode} MODE"))).execute(&mut *holder).await.unwrap();
    let pid: i32 = sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&mut *holder).await.unwrap();
    (holder, format!("waiting for a lock that the PostgreSQL backend with pid {pid} holds"))
}

/// A lab whose worker's sessions have this setting.
async fn lab_with(setting: &str, tables: &str) -> Lab {
    let mut rig = Rig::new().await;
    rig.config(CONFIG);
    rig.sql(tables).await;
    rig.service(Waybill::new()).await;
    rig.database_url += &format!("{}options=-c%20{setting}", if rig.database_url.contains('?') { '&' } else { '?' });
    Lab { service: rig.start(Waybill::new()).await, rig }
}

#[tokio::test]
async fn a_task_that_waits_for_a_lock_names_its_holder_and_leaves_its_slots_to_others() {
    let lab = Lab::of(Waybill::new(), CONFIG).await;
    lab.sql(TABLES).await;
    let (holder, reason) = lock(&lab, "SHARE").await;
    let blocked = lab.submit("busy", &numbers(1000)).await;
    lab.when(&blocked, "the reason", |task| task.waiting.as_ref() == Some(&reason)).await;
    assert_eq!(lab.run("other", &numbers(1)).await.status, Status::Succeeded);

    lab.service.pause(blocked.id, &lab.owner).await.unwrap();
    until("the pause to leave the lock's queue", async || lab.count("pg_locks WHERE relation = 'busy'::regclass AND NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())").await == 0).await;
    holder.commit().await.unwrap();
    lab.service.resume(blocked.id, &lab.owner).await.unwrap();
    assert_eq!(tally(&lab.end(&blocked).await), "succeeded 1000 1000 0");
}

#[tokio::test]
async fn a_precheck_that_waits_for_a_lock_says_so_too() {
    let lab = Lab::idle_of(Waybill::new(), CONFIG).await;
    lab.sql(TABLES).await;
    let task = lab.submit("busy", &numbers(3)).await;
    let (holder, reason) = lock(&lab, "ACCESS EXCLUSIVE").await;
    lab.start(Waybill::new()).await;
    lab.when(&task, "the reason", |task| task.waiting.as_ref() == Some(&reason)).await;
    holder.commit().await.unwrap();
    assert_eq!(tally(&lab.end(&task).await), "succeeded 3 3 0");
}

#[tokio::test]
async fn a_statement_timeout_behind_a_lock_fails_no_row() {
    let lab = lab_with("statement_timeout=2s", TABLES).await;
    let (holder, _) = lock(&lab, "SHARE").await;
    let task = lab.submit("busy", &numbers(50)).await;
    let waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'";
    until("the batch to wait", async || lab.count(waiting).await > 0).await;
    until("the timeout", async || lab.count(waiting).await == 0).await;
    holder.commit().await.unwrap();
    assert_eq!(tally(&lab.end(&task).await), "succeeded 50 50 0");
}

#[tokio::test]
async fn batches_shrink_to_fit_a_timeout_and_one_row_that_never_fits_names_the_setting() {
    // A statement outlasts the timeout if it writes more than 30 rows, or row 77.
    let slow = "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                    PERFORM pg_sleep(60) FROM written HAVING count(*) > 30 OR bool_or(n = 77); RETURN NULL; END $$;
                CREATE TRIGGER slow AFTER INSERT ON busy REFERENCING NEW TABLE AS written EXECUTE FUNCTION slow()";
    let lab = lab_with("statement_timeout=2s", &format!("{TABLES}; {slow}")).await;
    assert_eq!(tally(&lab.run("busy", &numbers(60)).await), "succeeded 60 60 0");
    let task = lab.submit("busy", "n\n77\n").await;
    let names_it = |task: &Task| task.waiting.as_ref().is_some_and(|reason| reason.contains("statement_timeout"));
    lab.when(&task, "the setting's name", names_it).await;
    lab.sql("DROP TRIGGER slow ON busy").await;
    assert_eq!(tally(&lab.end(&task).await), "succeeded 1 1 0");
}

#[tokio::test]
async fn lanes_that_deadlock_fall_back_to_one() {
    let lab = Lab::of(Waybill::new(), "engine.lanes = 2\n[kinds.busy]\ntable = 'busy'").await;
    // Each lane takes one shelf, meets the other at the gate, and then wants the other's.
    lab.sql(&format!(
        "{TABLES}; CREATE TABLE shelves (id int, n int); INSERT INTO shelves VALUES (0, 0), (1, 0);
         CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             UPDATE shelves SET n = n + 1 WHERE id = (NEW.n / 100 + NEW.n) % 2;
             PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END $$;
         CREATE TRIGGER tally AFTER INSERT ON busy FOR EACH ROW EXECUTE FUNCTION tally()"
    ))
    .await;
    let gate = lab.gate().await;
    let task = lab.submit("busy", &numbers(200)).await;
    gate.reached_by(2).await;
    gate.open().await;
    assert_eq!(tally(&lab.end(&task).await), "succeeded 200 200 0");
    assert_eq!(lab.row("SELECT sum(n), (SELECT lanes FROM waybill.sys_task) FROM shelves").await, "200|1");
}

#[tokio::test]
async fn a_frozen_worker_of_a_role_that_acts_as_another_loses_its_locks_to_a_pause() {
    let mut rig = Rig::new().await;
    rig.config(CONFIG);
    let (service, name) = (rig.service(Waybill::new()).await, rig.row("SELECT current_database()").await);
    rig.sql(&format!(
        "{TABLES}; CREATE ROLE {name}_keeper; CREATE ROLE {name}_login LOGIN PASSWORD 'test' IN ROLE {name}_keeper;
         ALTER ROLE {name}_login SET role = {name}_keeper; GRANT USAGE ON SCHEMA waybill TO {name}_keeper;
         GRANT ALL ON ALL TABLES IN SCHEMA waybill, public TO {name}_keeper;
         GRANT ALL ON ALL SEQUENCES IN SCHEMA waybill TO {name}_keeper"
    ))
    .await;
    let mut url = Url::parse(&rig.database_url).unwrap();
    url.set_username(&format!("{name}_login")).and_then(|()| url.set_password(Some("test"))).unwrap();
    rig.database_url = url.into();
    let lab = Lab { service, rig };
    let (gate, frozen) = (lab.gate_rows("busy", "NEW.n = 5").await, lab.spawn(&["worker"]));
    let task = lab.submit("busy", &numbers(10)).await;
    gate.reached().await;
    frozen.signal(Signal::SIGSTOP);
    gate.open().await;
    lab.service.pause(task.id, &lab.owner).await.unwrap();
    let _healthy = lab.spawn(&["worker"]);
    // This waits for the frozen batch, which has written the same key.
    waybill_tests::within("the frozen batch to end", lab.sql("INSERT INTO busy VALUES (5); DELETE FROM busy")).await;
    lab.service.resume(task.id, &lab.owner).await.unwrap();
    assert_eq!(tally(&lab.end(&task).await), "succeeded 10 10 0");
}
