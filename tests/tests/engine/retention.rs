use std::time::{Duration, SystemTime};

use waybill::{ErrorKind, ResultFile, Submission};
use waybill_tests::{scripted, until};

use crate::lab::{Lab, assert_refused, with_options};

async fn age(lab: &Lab, task: i64, days: u32) {
    lab.sql(&format!("UPDATE waybill.sys_task SET finished_at = now() - interval '{days} days' WHERE id = {task}"))
        .await;
}

#[tokio::test]
async fn the_schedule_deletes_old_inputs_and_spools_and_keeps_tasks_and_details() {
    let lab = Lab::of(scripted(), "engine.sweep_every = '1s'").await;
    let (old, young) = (lab.run("lines", "ok\nreject\nabort").await, lab.run("lines", "ok").await);
    let held = lab.submit(with_options("lines", |options| options.confirm = true), "ok").await;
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
