//! What an operator can find out without knowing whose a task is.

use waybill_tests::{Rig, scripted};

const PRICES: &str = "CREATE TABLE prices (sku text PRIMARY KEY, price numeric(8, 2))";

#[tokio::test]
async fn the_tasks_of_all_owners_are_listed_filtered_and_shown_with_their_table() {
    let rig = Rig::working().await;
    rig.sql(PRICES).await;
    rig.file("p.csv", "sku,price\nA,1\n");
    rig.cli(&["import", "p.csv", "--table", "prices", "--mode", "upsert", "--owner", "night"]).await.exits(0);
    rig.cli(&["submit", "echo", "--param", "say=abort", "--owner", "day", "--scope", "tenant=7"]).await.exits(4);
    rig.sql("UPDATE waybill.sys_task SET created_at = '2024-01-31 12:00Z' WHERE id = 1").await;

    let ids = async |args: &[&str]| {
        let listed = rig.cli(&[&["list", "--json"], args].concat()).await.exits(0).json();
        listed.as_array().unwrap().iter().map(|task| task["id"].as_i64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(ids(&[]).await, [0; 0]);
    assert_eq!(ids(&["--all"]).await, [2, 1]);
    assert_eq!(ids(&["--all", "--status", "failed,cancelled"]).await, [2]);
    assert_eq!(ids(&["--all", "--kind", "table"]).await, [1]);
    for (since, expected) in [("1h", &[2][..]), ("2024-01-30", &[2, 1]), ("2024-01-31T12:00:01Z", &[2])] {
        assert_eq!(ids(&["--all", "--since", since]).await, expected, "{since}");
    }
    rig.cli(&["list", "--since", "yesterday"]).await.exits(2).says("expected an age such as 12h");
    let list = rig.cli(&["list", "--all"]).await.exits(0).stdout;
    assert!(list.contains("public.prices (upsert)  night") && list.contains("day (tenant=7)"), "{list}");

    rig.cli(&["status", "1"]).await.exits(1).says("not found");
    assert!(rig.cli(&["status", "1", "--all"]).await.exits(0).stdout.contains("public.prices (upsert)"));
    assert_eq!(rig.cli(&["status", "2", "--all", "--json"]).await.exits(0).json()["created_by"], "day");
}

#[tokio::test]
async fn the_input_comes_back_as_it_was_given_until_it_expires() {
    let rig = Rig::working().await;
    rig.sql(PRICES).await;
    let content = b"\xef\xbb\xbfsku;price\r\nA;1\r\n";
    rig.file("p.csv", content);
    rig.cli(&["import", "p.csv", "--table", "prices"]).await.exits(0);
    rig.cli(&["download", "1", "--input", "--output", "back.csv"]).await.exits(0);
    assert_eq!(std::fs::read(rig.folder().join("back.csv")).unwrap(), content);

    rig.sql("UPDATE waybill.sys_task SET input_deleted_at = now()").await;
    rig.cli(&["download", "1", "--input", "--output", "-"]).await.exits(1).says("it has expired");
    rig.cli(&["submit", "echo", "--param", "say=hi"]).await.exits(0);
    rig.cli(&["download", "2", "--input", "--output", "-"]).await.exits(1).says("has no input file");
}

#[tokio::test]
async fn a_wait_gives_up_in_time_and_the_task_goes_on() {
    let rig = Rig::new().await;
    rig.service(scripted()).await;
    rig.cli(&["submit", "echo", "--param", "say=hi", "--detach"]).await.exits(0);
    let task = rig.cli(&["wait", "1", "--timeout", "100ms", "--json"]).await.exits(124).says("goes on").task();
    assert_eq!(task.status, waybill::Status::Queued);
    rig.start(scripted()).await;
    rig.cli(&["wait", "1", "--timeout", "1h"]).await.exits(0);
    rig.cli(&["wait", "1", "--timeout", "0s"]).await.exits(0);
}
