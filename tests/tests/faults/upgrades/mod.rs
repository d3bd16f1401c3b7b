//! What earlier versions left behind must still work.
//!
//! `fixtures/VERSION/` holds what that version recorded. With `RECORD_FIXTURES=1`, the tests here first write this
//! version's folder anew. A released version's folder is never touched.

mod histories;
mod ledgers;

use std::path::{Path, PathBuf};

use waybill_tests::Rig;

use crate::stage::Imports;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/faults/fixtures");

/// This version's empty folder of that name, if it is to be recorded.
fn to_record(name: &str) -> Option<PathBuf> {
    std::env::var_os("RECORD_FIXTURES")?;
    let folder = Path::new(FIXTURES).join(env!("CARGO_PKG_VERSION")).join(name);
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    Some(folder)
}

/// Each version's folder of that name.
fn recorded(name: &str) -> Vec<PathBuf> {
    entries(Path::new(FIXTURES)).iter().map(|version| version.join(name)).collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!entries.is_empty(), "{} is empty", folder.display());
    entries
}

#[tokio::test]
async fn a_worker_older_than_the_schema_stops_and_does_not_start() {
    let imports = Imports::new(Rig::new().await, "").await;
    let (rig, worker) = (&imports.rig, imports.rig.spawn(&["worker"]));
    imports.verify(imports.submit(10).await).await;
    rig.sql(
        "INSERT INTO waybill.sys_migration (version, description, success, checksum, execution_time)
         SELECT max(version) + 1, 'of a later release', true, '', 0 FROM waybill.sys_migration",
    )
    .await;
    let refusal = "newer than this build's";
    worker.output().await.exits(1).says(refusal).says("upgrade this program");
    for command in ["worker", "migrate", "list"] {
        rig.cli(&[command]).await.exits(1).says(refusal);
    }
}

#[tokio::test]
async fn a_worker_newer_than_the_schema_names_the_migration() {
    let rig = Imports::new(Rig::new().await, "").await.rig;
    rig.sql("DELETE FROM waybill.sys_migration WHERE version = (SELECT max(version) FROM waybill.sys_migration)").await;
    rig.cli(&["worker"]).await.exits(1).says("run `waybill migrate`");
}
