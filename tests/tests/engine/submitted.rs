//! `waybill.submit`, by which SQL starts a task.

use serde_json::json;
use sqlx::{Connection, PgConnection};
use waybill::{Owner, Status, Task};
use waybill_tests::{Rig, scripted, until};

const CONFIG: &str = r#"
    engine.task_limit = 2
    kinds.load = { table = "notes" }
    kinds.note = { sql = "INSERT INTO notes VALUES (:tenant, :n)", scope = ["tenant"], params.n = "integer" }
    kinds.keyed = { sql = "SELECT :n", params.n = { type = "integer", identifying = true } }
    jobs.nightly = { steps = [{ kind = "load", file = "{folder}/notes.csv" }] }
    jobs.uploaded = { steps = [{ kind = "load", file = "{upload}" }] }"#;

async fn migrated() -> Rig {
    let rig = Rig::new().await;
    rig.sql("CREATE TABLE notes (tenant text, n int)").await;
    rig.config(CONFIG);
    rig.cli(&["migrate"]).await.exits(0);
    rig
}

async fn refusal(rig: &Rig, statements: &str) -> String {
    let mut db = PgConnection::connect(&rig.database_url).await.unwrap();
    sqlx::raw_sql(sqlx::AssertSqlSafe(statements)).execute(&mut db).await.unwrap_err().to_string()
}

async fn ended(rig: &Rig, arguments: &str) -> Task {
    let id = rig.row(&format!("SELECT waybill.submit({arguments})")).await;
    let is_over = format!("waybill.sys_task WHERE id = {id} AND finished_at IS NOT NULL");
    until("its end", async || rig.count(&is_over).await == 1).await;
    rig.cli(&["wait", &id, "--json"]).await.task()
}

#[tokio::test]
async fn a_task_commits_with_its_callers_transaction_and_runs_in_its_scope() {
    let rig = migrated().await;
    let submit = |n| format!(r#"SELECT waybill.submit('Note', '{{"n": "{n}"}}', 'ann', '{{"tenant": 7}}')"#);
    rig.sql(&format!("BEGIN; {}; ROLLBACK", submit(1))).await;
    let id = rig.row(&submit(2)).await.parse().unwrap();
    assert_eq!(rig.count("waybill.sys_task").await, 1);
    let (service, ann) = (rig.start(scripted()).await, Owner::new("ann").scoped("tenant", "7"));
    until("its end", async || service.get(id, &ann).await.unwrap().status == Status::Succeeded).await;
    assert_eq!(rig.row("SELECT * FROM notes").await, "7|2");

    rig.file("notes.csv", "tenant,n\n8,3\n");
    let job = ended(&rig, &format!("'nightly', '{}', 'tester'", json!({ "folder": rig.folder() }))).await;
    assert_eq!((job.status, job.is_job, job.inserted), (Status::Succeeded, true, 1));
}

#[tokio::test]
async fn what_only_its_kind_can_refuse_fails_the_task() {
    let rig = migrated().await;
    rig.start(scripted()).await;
    assert_eq!(ended(&rig, r#"'keyed', '{"n": 1}', 'tester'"#).await.status, Status::Succeeded);
    for (arguments, cause) in [
        (r#"'keyed', '{"n": "1"}', 'tester'"#, "task 1 is the same instance, and is succeeded"),
        (r#"'keyed', '{"n": "many"}', 'tester'"#, "a whole number"),
        (r#"'note', '{"n": 1}', 'tester'"#, "tenant"),
        (r#"'export', '{"query": "SELECT 1"}', 'tester'"#, "export"),
    ] {
        let task = ended(&rig, arguments).await;
        assert!(task.status == Status::Failed && task.error_message.as_ref().unwrap().contains(cause), "{task:#?}");
        let restarted = rig.cli(&["restart", &task.id.to_string(), "--json"]).await.task();
        assert_eq!((restarted.execution, restarted.error_message), (2, task.error_message));
    }
    assert_eq!(rig.count("notes").await, 0);
}

#[tokio::test]
async fn it_needs_a_grant_and_keeps_to_the_owners_limit() {
    let rig = migrated().await;
    for (arguments, cause) in [
        ("'nothing'", "there is no kind or job nothing"),
        ("'load'", "needs a file"),
        (r#"'uploaded', '{"upload": "/etc/passwd"}'"#, "needs a file"),
        ("'keyed', '[]'", "must be a JSON object"),
        ("'keyed', '{}', ''", "the owner must have"),
        (r#"'keyed', '{}', 'ann', '{"tenant": null}'"#, "the scope must be"),
        (r#"'keyed', '{}', 'ann', '{"tenant": [7]}'"#, "the scope must be"),
        ("'keyed', '{}', 'ann', NULL", "the scope must be"),
    ] {
        let refusal = refusal(&rig, &format!("SELECT waybill.submit({arguments})")).await;
        assert!(refusal.contains(cause), "{arguments}: {refusal}");
    }
    let role = rig.row("SELECT current_database()").await;
    rig.sql(&format!("CREATE ROLE {role}; GRANT USAGE ON SCHEMA waybill TO {role}")).await;
    let submit =
        |times| format!("SET LOCAL ROLE {role}; SELECT waybill.submit('keyed') FROM generate_series(1, {times})");
    assert!(refusal(&rig, &submit(1)).await.contains("permission denied for function submit"));
    rig.sql(&format!("GRANT EXECUTE ON FUNCTION waybill.submit TO {role}")).await;
    assert!(refusal(&rig, &submit(3)).await.contains("2 unfinished tasks, which is the limit"));
    rig.sql(&submit(2)).await;
    assert_eq!(rig.cli(&["--owner", "postgres", "cancel", "3", "--json"]).await.task().status, Status::Cancelled);
}
