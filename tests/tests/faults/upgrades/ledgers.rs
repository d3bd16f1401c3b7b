//! A stored database and store, with unfinished tasks.

use std::path::Path;

use tokio::process::Command;
use waybill::Hold;
use waybill_tests::{Process, Rig, tools};

use super::{FIXTURES, recorded, to_record};
use crate::stage::{Crew, Imports, Point};

const CHECKSUMS: &str = "SELECT version, checksum FROM waybill.sys_migration ORDER BY version";

/// Task 1 has ended, task 2 is paused after its first batch, and task 3 is queued.
async fn record(folder: &Path) {
    let (imports, mut crew) = (Imports::new(Rig::new().await, "lanes = 1").await, Crew::default());
    let rig = &imports.rig;
    crew.fill(rig, 1).await;
    imports.verify(imports.submit(5).await).await;
    let caught = crew.catch(&imports, 250, Point::BatchCommit).await;
    let paused = imports.service.pause(caught.task, &rig.owner).await.unwrap().id;
    drop(caught);
    imports.until(paused, "the first batch", |task| task.succeeded > 0).await;
    crew.workers.remove(0).stop().await;
    imports.submit(100).await;

    let mut dump = Command::new(tools().psql().await.unwrap().canonicalize().unwrap().with_file_name("pg_dump"));
    dump.args(["--no-owner", "--exclude-schema=script", &rig.database_url]);
    let dump = Process::spawn(&mut dump).output().await.exits(0).stdout;
    // An older psql does not know `\restrict`.
    let is_kept = |line: &&str| !(line.is_empty() || line.starts_with("--") || line.contains("restrict "));
    let lines: Vec<&str> = dump.lines().filter(is_kept).collect();
    std::fs::write(folder.join("dump.sql"), lines.join("\n") + "\n").unwrap();
    copy(&rig.store(), &folder.join("store"));
}

fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        std::fs::create_dir_all(to.parent().unwrap()).unwrap();
        std::fs::copy(from, to).unwrap();
    }
    for entry in from.read_dir().into_iter().flatten().flatten() {
        copy(&entry.path(), &to.join(entry.file_name()));
    }
}

#[tokio::test]
async fn each_versions_stored_ledger_opens_and_its_tasks_finish() {
    if let Some(folder) = to_record("ledger") {
        record(&folder).await;
    }
    let migrations = Imports::new(Rig::new().await, "").await.rig.rows(CHECKSUMS).await;
    for folder in recorded("ledger") {
        let rig = Rig::new().await;
        let mut psql = Command::new(tools().psql().await.unwrap());
        psql.args(["-X", "-v", "ON_ERROR_STOP=1", "-f"]).arg(folder.join("dump.sql")).arg(&rig.database_url);
        Process::spawn(&mut psql).output().await.exits(0);
        copy(&folder.join("store"), &rig.store());
        rig.cli(&["migrate"]).await.exits(0);
        assert_eq!(rig.rows(CHECKSUMS).await, migrations, "a migration was edited after {folder:?} was recorded");

        let imports = Imports::reopen(rig).await;
        let paused = imports.task(2).await;
        // The first batch of 0.1.0 ended with its chunk, which has a bad row.
        let first_batch = if folder.starts_with(Path::new(FIXTURES).join("0.1.0")) { 99 } else { 100 };
        assert_eq!((paused.hold, paused.succeeded), (Some(Hold::Paused), first_batch));
        let _worker = imports.rig.spawn(&["worker"]);
        imports.service.resume(2, &imports.rig.owner).await.unwrap();
        for id in [1, 2, 3, imports.submit(10).await] {
            imports.verify(id).await;
        }
    }
}
