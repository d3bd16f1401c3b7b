//! The default time zone is the one that psql gets.

use waybill_tests::{Process, Rig, until};

use crate::stage::Servers;

const TABLES: &str = "
    CREATE TABLE events (at timestamptz, zone text DEFAULT current_setting('TimeZone'));
    ALTER TABLE script.sink ADD zone text DEFAULT current_setting('TimeZone')";

/// A ledger and tables that the plain role `app` may use. Its password needs escaping in a URL.
pub async fn prepare(rig: &Rig) {
    rig.cli(&["migrate"]).await.exits(0);
    rig.sql(&format!(
        "{TABLES};
         CREATE ROLE app LOGIN PASSWORD 'a p@ss';
         GRANT USAGE ON SCHEMA waybill, script TO app;
         GRANT ALL ON ALL TABLES IN SCHEMA waybill, script, public TO app;
         GRANT ALL ON ALL SEQUENCES IN SCHEMA waybill, script TO app"
    ))
    .await;
}

/// The hour in UTC at which an import stores a local noon.
pub async fn imported_noon(rig: &Rig) -> String {
    rig.file("events.csv", "at\n2024-01-31 12:00\n");
    rig.sql("DELETE FROM events").await;
    rig.cli(&["import", "events.csv", "--table", "events"]).await.exits(0);
    rig.row("SELECT to_char(at, 'HH24:MI') FROM events").await
}

#[tokio::test]
async fn each_source_of_the_zone_holds_for_a_plain_role_with_no_restart() {
    let servers = Servers::start().await;
    let mut rig = servers.rig().await;
    prepare(&rig).await;
    rig.database_url = format!("postgres://app:a%20p%40ss@127.0.0.1:{}/postgres", servers.postgres.port());
    let worker = rig.spawn(&["worker"]);
    imported_noon(&rig).await;

    rig.sql("ALTER SYSTEM SET timezone = 'Asia/Shanghai'").await;
    let loaded = rig.row("SELECT now() FROM pg_reload_conf()").await;
    until("the reload", async || rig.row(&format!("SELECT pg_conf_load_time() >= '{loaded}'")).await == "t").await;
    assert_eq!(imported_noon(&rig).await, "04:00");
    assert_eq!(rig.row("SELECT zone FROM events").await, "Asia/Shanghai");
    rig.cli(&["export", "--table", "events", "--output", "out.csv", "--raw"]).await.exits(0);
    assert!(std::fs::read_to_string(rig.folder().join("out.csv")).unwrap().contains("12:00:00+08"));
    // A Rust processor's batch, and a handler's `Source::db`.
    rig.file("a.txt", "ok\n");
    rig.cli(&["submit", "lines", "a.txt"]).await.exits(0);
    rig.cli(&["submit", "echo", "--param", "say=ok"]).await.exits(0);
    assert_eq!(rig.rows("SELECT zone FROM script.sink").await, ["Asia/Shanghai"; 2]);

    for (change, noon) in [
        ("ALTER DATABASE postgres SET timezone = 'Europe/Berlin'", "11:00"),
        ("ALTER ROLE app SET timezone = 'UTC+3'", "15:00"),
        ("ALTER ROLE app SET timezone = '+05:30'", "17:30"),
        ("ALTER ROLE app SET timezone = 5.5", "06:30"),
    ] {
        rig.sql(change).await;
        assert_eq!(imported_noon(&rig).await, noon, "{change}");
    }
    drop(worker);

    let in_url = format!("{}?options=-c%20TimeZone%3DAmerica/Lima", rig.database_url);
    let options = ("PGOPTIONS", "-c timezone=Asia/Tokyo");
    for (variables, noon) in [
        (vec![options], "03:00"),
        (vec![("DATABASE_URL", &in_url)], "17:00"),
        (vec![options, ("PGTZ", "asia/kolkata")], "06:30"),
    ] {
        let worker = Process::spawn(rig.command(&["worker"]).envs(variables.clone()));
        assert_eq!(imported_noon(&rig).await, noon, "{variables:?}");
        worker.signal(nix::sys::signal::Signal::SIGTERM);
        worker.output().await.exits(0);
    }
}
