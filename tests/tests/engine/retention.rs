use std::time::{Duration, SystemTime};

use calamine::{Reader, Xlsx};
use waybill::{ErrorKind, ResultFile, Submission, Waybill};
use waybill_tests::{Process, Rig, Worker, scripted, until};

use crate::lab::{Lab, assert_refused, confirmed};

async fn age(lab: &Lab, task: i64, days: u32) {
    lab.sql(&format!("UPDATE waybill.sys_task SET finished_at = now() - interval '{days} days' WHERE id = {task}"))
        .await;
}

#[tokio::test]
async fn the_schedule_deletes_old_inputs_and_spools_and_keeps_tasks_and_details() {
    let lab = Lab::of(scripted(), "engine.sweep_every = '1s'").await;
    let (old, young) = (lab.run("lines", "ok\nreject\nabort").await, lab.run("lines", "ok").await);
    let held = lab.submit(confirmed("lines"), "ok").await;
    lab.service.wait(held.id, &lab.owner).await.unwrap();
    age(&lab, young.id, 6).await;
    age(&lab, old.id, 8).await;
    until("the input to go", async || (lab.stored("batch").len(), lab.stored("task").len()) == (2, 2)).await;
    assert!(!lab.store().join(old.source_key.as_ref().unwrap()).exists());
    assert!(lab.get(&old).await.input_deleted_at.is_some());
    assert_eq!(lab.failures(&old).await, ["2|the line is rejected"]);
    assert_refused(lab.service.restart(old.id, &lab.owner).await, ErrorKind::WrongState, "expired");
    assert_refused(lab.service.retry(old.id, &lab.owner).await, ErrorKind::WrongState, "expired");
}

#[tokio::test]
async fn receipts_lose_their_values_with_the_file() {
    let lab = Lab::of(scripted(), "engine.sweep_every = '1s'").await;
    lab.sql("CREATE TABLE t (k int PRIMARY KEY, name text, n int)").await;
    lab.file("t.csv", "k,name,n\n1,Secret,1\n2,Secret,Secret\n");
    lab.cli(&["import", "t.csv", "--table=t"]).await.exits(3);
    let kept =
        "(SELECT d::text FROM waybill.sys_task_detail d UNION ALL SELECT t::text FROM waybill.sys_task t) r (text)
                WHERE text LIKE '%Secret%'";
    assert!(lab.count(kept).await > 0);
    age(&lab, 1, 8).await;
    until("the values to go", async || lab.count(kept).await == 0).await;
    let failed = "SELECT item_name, message FROM waybill.sys_task_detail WHERE status = 'failed'";
    assert_eq!(lab.row(failed).await, r#"2|n "...": expected a whole number"#);
}

#[tokio::test]
async fn a_store_that_was_open_to_all_is_closed() {
    use std::os::unix::fs::PermissionsExt;
    let rig = Rig::new().await;
    std::fs::create_dir_all(rig.store().join("batch")).unwrap();
    std::fs::set_permissions(rig.store().join("batch"), PermissionsExt::from_mode(0o755)).unwrap();
    rig.service(scripted()).await;
    let modes =
        rig.store().read_dir().unwrap().map(|entry| entry.unwrap().metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o700; 3]);
}

#[tokio::test]
async fn a_group_that_shares_the_store_can_read_its_results_like_its_other_files() {
    use std::os::unix::fs::PermissionsExt;
    let lab = Lab::of(scripted(), "").await;
    let export = Submission::new("echo").param("say", "x").param("file", "x.txt");
    lab.end(&lab.service.create(export, &lab.owner).await.unwrap().task).await;
    let usual = lab.store().join("usual");
    std::fs::write(&usual, "").unwrap();
    let mode = |file: &std::path::PathBuf| file.metadata().unwrap().permissions().mode();
    assert_eq!(lab.stored("task").iter().map(mode).collect::<Vec<_>>(), [mode(&usual)]);
}

#[tokio::test]
async fn result_files_have_a_retention_of_their_own() {
    let lab = Lab::of(scripted(), "[engine]\nsweep_every = '1s'\nkeep_results = '20d'").await;
    let export = Submission::new("echo").param("say", "x").param("file", "x.txt");
    let task = lab.end(&lab.service.create(export, &lab.owner).await.unwrap().task).await;
    age(&lab, task.id, 10).await;
    until("the input's retention", async || lab.count("waybill.sys_task WHERE input_gone").await == 1).await;
    assert_eq!(lab.service.download(task.id, &lab.owner, ResultFile::default()).await.unwrap().size, 1);
    age(&lab, task.id, 21).await;
    lab.when(&task, "the result to go", |task| task.result_name.is_none()).await;
    assert_eq!(lab.stored(""), Vec::<std::path::PathBuf>::new());
}

#[tokio::test]
async fn what_a_crashed_upload_left_is_removed_once_it_is_old() {
    let lab = Lab::of(scripted(), "engine.sweep_every = '1s'").await;
    let kept = lab.store().join(lab.run("lines", "ok").await.source_key.unwrap());
    let ours = lab.row("SELECT id FROM waybill.sys_ledger").await;
    let [stray, staged, fresh, foreign] =
        [format!("{ours}-a"), format!("{ours}-b#1"), format!("{ours}-c"), "otherledger-d".into()]
            .map(|name| kept.with_file_name(name));
    std::fs::write(&fresh, "").unwrap();
    for file in [&kept, &foreign, &stray, &staged] {
        let file = std::fs::File::options().create(true).append(true).open(file).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(25 * 3600)).unwrap();
    }
    until("the strays to go", async || !stray.exists() && !staged.exists()).await;
    assert!(kept.exists() && fresh.exists() && foreign.exists());
}

#[tokio::test]
async fn purge_removes_old_tasks_with_their_details_and_files() {
    let lab = Lab::new().await;
    let (old, young) = (lab.run("lines", "ok\nreject").await, lab.run("lines", "ok").await);
    age(&lab, old.id, 100).await;
    assert_eq!(lab.cli(&["purge", "--older-than", "90d", "--dry-run", "--json"]).await.exits(0).json()["tasks"], 1);
    assert_eq!(lab.count("waybill.sys_task").await, 2);
    assert_eq!(lab.cli(&["purge", "--older-than", "90d", "--json"]).await.exits(0).json()["tasks"], 1);
    assert_eq!(lab.rows("SELECT DISTINCT task_id FROM waybill.sys_task_detail").await, [young.id.to_string()]);
    assert_eq!((lab.count("waybill.sys_task").await, lab.stored("").len(), lab.count("script.sink").await), (1, 2, 2));
}

const PURGE: [&str; 4] = ["purge", "--older-than", "90d", "--json"];

async fn left(rig: &Rig) -> String {
    rig.row("SELECT string_agg(id::text, ' ' ORDER BY id) FROM waybill.sys_task").await
}

#[tokio::test]
async fn an_owner_or_a_scope_confines_a_purge_and_with_neither_it_takes_all() {
    let lab = Lab::new().await;
    lab.file("a.txt", "ok");
    for (owner, tenant) in [("ann", "t=1"), ("ann", "t=2"), ("bob", "t=1"), ("bob", "t=2"), ("cy", "t=3")] {
        lab.cli(&["submit", "lines", "a.txt", "--owner", owner, "--scope", tenant, "--scope", "r=x"]).await.exits(0);
    }
    lab.sql("UPDATE waybill.sys_task SET finished_at = now() - interval '2 days'").await;
    let cases: [(&[&str], &str); 5] = [
        (&["--owner", "nobody"], "1 2 3 4 5"),
        (&["--owner", "ann", "--scope", "t=1"], "2 3 4 5"),
        (&["--scope", "t=2"], "3 5"),
        (&["--owner", "bob"], "5"),
        (&[], ""),
    ];
    for (flags, expected) in cases {
        let mut purge = lab.ownerless_command();
        Process::spawn(purge.args(["purge", "--older-than", "1d"]).args(flags)).output().await.exits(0);
        assert_eq!(left(&lab).await, expected);
        assert_eq!(lab.stored("batch").len(), expected.split_whitespace().count());
    }
}

#[tokio::test]
async fn purge_passes_over_and_counts_the_tasks_that_a_foreign_key_needs() {
    let lab = Lab::new().await;
    for _ in 0..5 {
        lab.run("lines", "ok\nreject").await;
    }
    for parent in [3, 4] {
        lab.end(&lab.service.retry(parent, &lab.owner).await.unwrap().task).await;
    }
    lab.sql(
        "CREATE TABLE loads (
             plain bigint REFERENCES waybill.sys_task, strict bigint REFERENCES waybill.sys_task ON DELETE RESTRICT,
             late bigint REFERENCES waybill.sys_task INITIALLY DEFERRED, loose bigint REFERENCES waybill.sys_task ON DELETE SET NULL);
         INSERT INTO loads VALUES (1, 2, 6, 5);
         UPDATE waybill.sys_task SET finished_at = now() - interval '2 days'",
    )
    .await;
    for (flags, expected) in [(&["--dry-run"][..], "1 2 3 4 5 6 7"), (&[], "1 2 3 6")] {
        let purged = lab.cli(&[&["purge", "--older-than", "1d", "--json"], flags].concat()).await.exits(0).json();
        assert_eq!((purged["tasks"].as_i64(), purged["passed_over"].as_i64()), (Some(3), Some(4)));
        assert_eq!(left(&lab).await, expected);
    }
    assert_eq!(lab.rows("SELECT DISTINCT task_id FROM waybill.sys_task_detail ORDER BY 1").await, ["1", "2", "3", "6"]);
    assert_eq!((lab.stored("batch").len(), lab.row("TABLE loads").await.as_str()), (4, "1|2|6|"));
    assert!(lab.cli(&["purge", "--older-than", "1d"]).await.exits(0).stdout.contains("Passed over 4 tasks"));
}

#[tokio::test]
async fn a_task_and_its_retry_are_purged_only_together() {
    let lab = Lab::new().await;
    let first = lab.run("lines", "ok\nreject").await;
    lab.retry(&first).await;
    for (days, expected) in [([100, 1], "1 2"), ([1, 100], "1 2"), ([100, 100], "")] {
        age(&lab, 1, days[0]).await;
        age(&lab, 2, days[1]).await;
        lab.cli(&PURGE).await.exits(0);
        assert_eq!(left(&lab).await, expected);
    }
}

#[tokio::test]
async fn an_import_that_ended_with_no_summary_keeps_its_failed_rows_like_any_result() {
    let lab = Lab::of(scripted(), "engine.sweep_every = '1s'").await;
    lab.sql("CREATE TABLE t (n integer)").await;
    lab.file("t.csv", "n\n1\nx\ny\n");
    lab.cli(&["import", "t.csv", "--table", "t", "--max-errors", "1"]).await.exits(4);
    lab.cli(&["import", "t.csv", "--table", "t", "--confirm"]).await.exits(0);
    lab.cli(&["cancel", "2"]).await.exits(0);
    lab.sql("UPDATE waybill.sys_task SET finished_at = now() - interval '8 days'").await;
    until("the inputs to go", async || lab.count("waybill.sys_task WHERE input_gone").await == 2).await;
    for id in ["1", "2"] {
        lab.cli(&["download", id, "--output", "failed.xlsx"]).await.exits(0);
        let mut workbook: Xlsx<_> = calamine::open_workbook(lab.folder().join("failed.xlsx")).unwrap();
        let sheet = workbook.worksheet_range_at(0).unwrap().unwrap();
        assert_eq!(sheet.rows().map(|row| row[0].to_string()).collect::<Vec<_>>(), ["n", "x", "y"]);
    }
    lab.sql("UPDATE waybill.sys_task SET finished_at = now() - interval '31 days'").await;
    until("the results to go", async || lab.count("waybill.sys_task WHERE result_name IS NULL").await == 2).await;
    assert_eq!(lab.stored("").len(), 0);
}

#[tokio::test]
async fn a_worker_that_cannot_write_a_missing_result_leaves_its_input_for_as_long_as_results_are_kept() {
    let lab = Lab::idle_of(scripted(), "engine.sweep_every = '1s'").await;
    let worker = Worker::start(&lab.service);
    let (stopped, clean) = (lab.run("lines", "reject\nabort").await, lab.run("lines", "ok").await);
    worker.stop().await;

    lab.sql("UPDATE waybill.sys_task SET finished_at = now() - interval '8 days'").await;
    lab.start(Waybill::new()).await;
    lab.when(&clean, "a sweep", |task| task.input_deleted_at.is_some()).await;
    assert_eq!(lab.get(&stopped).await.input_deleted_at, None);
    age(&lab, stopped.id, 31).await;
    lab.when(&stopped, "the input to go", |task| task.input_deleted_at.is_some()).await;
}
