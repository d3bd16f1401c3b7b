//! The kinds that run one statement.

use waybill_tests::Rig;

const CONFIG: &str = "
    [kinds.apply]
    sql = 'CALL apply(:day, :tenant, :note)'
    scope = ['tenant']
    params = { day = 'date', note = { required = false } }

    [jobs.nightly]
    steps = [{ kind = 'apply' }]
    time_zone = 'Pacific/Kiritimati'
    params.day = { type = 'date', default = '{yesterday}' }";

async fn rig() -> Rig {
    let rig = Rig::working().await;
    rig.sql(
        "CREATE TABLE applied (day date, tenant int, note text);
         CREATE PROCEDURE apply(day date, tenant int, note text) LANGUAGE plpgsql AS $$ BEGIN
             INSERT INTO applied VALUES (day, tenant, note);
             IF note = 'refuse' THEN RAISE 'the books are closed'; ELSIF note = 'commit' THEN COMMIT; END IF;
         END $$",
    )
    .await;
    rig.config(CONFIG);
    rig
}

#[tokio::test]
async fn a_statement_gets_bound_values_and_commits_only_with_its_receipt() {
    let rig = rig().await;
    let submit = async |note: &str| {
        let note = format!("note={note}");
        rig.cli(&["submit", "apply", "--param", "day=2024-01-31", "--param", &note, "--scope", "tenant=7"]).await
    };
    submit("'); DROP TABLE applied; --").await.exits(0);
    let refused = submit("refuse").await.exits(4).stdout;
    assert!(refused.contains("P0001") && !refused.contains("the books are closed"), "{refused}");
    submit("commit").await.exits(4);
    assert_eq!(rig.rows("TABLE applied").await, ["2024-01-31|7|'); DROP TABLE applied; --"]);
    rig.cli(&["submit", "apply", "--param", "day=2024-01-31"]).await.exits(1).says("needs the scope `tenant`");

    for (sql, mistake) in
        [("COMMIT", "ends a transaction"), ("CALL nothing()", "does not exist"), ("SELECT :x", "declare it")]
    {
        rig.config(&format!("kinds.apply.sql = '{sql}'"));
        rig.cli(&["submit", "apply"]).await.exits(1).says("waybill.toml, line 1").says(mistake);
    }
}

#[tokio::test]
async fn a_statement_whose_connection_is_lost_runs_again_and_counts_once() {
    let rig = rig().await;
    let gate = rig.gate_rows("applied", "true").await;
    let job = rig.spawn(&["job", "run", "nightly", "--scope", "tenant=7"]);
    gate.reached().await;
    rig.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'").await;
    gate.open().await;
    job.output().await.exits(0);
    let days =
        "SELECT (created_at AT TIME ZONE 'Pacific/Kiritimati')::date - day FROM applied, waybill.sys_task WHERE is_job";
    assert_eq!(rig.rows(days).await, ["1"]);
}

#[tokio::test]
async fn a_parameter_takes_the_type_that_its_column_has_now() {
    let rig = Rig::working().await;
    rig.sql("CREATE TABLE days (at date); INSERT INTO days VALUES (NULL)").await;
    rig.config("kinds.set = { sql = 'UPDATE days SET at = :at', params.at = 'text' }");
    // Often enough for each of the worker's connections to have seen it.
    for _ in 0..3 {
        rig.cli(&["submit", "set", "--param", "at=2024-01-31"]).await.exits(0);
    }
    rig.sql("ALTER TABLE days ALTER at TYPE timestamp").await;
    rig.cli(&["submit", "set", "--param", "at=2024-01-31 09:30"]).await.exits(0);
    assert_eq!(rig.row("TABLE days").await, "2024-01-31 09:30:00");
}
