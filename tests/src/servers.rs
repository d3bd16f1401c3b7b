//! One PostgreSQL and one Temporal for each test process. They stop when it ends.

use std::path::{Path, PathBuf};

use nix::unistd::Pid;
use tokio::sync::OnceCell;
use waybill_dev_server::{Lease, Needs, Tools, acquire};

/// The binary `waybill-scripted`, which cargo builds before the tests.
pub fn program() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    test.ancestors().nth(2).unwrap().join("waybill-scripted")
}

/// Finds the servers' programs. Missing ones are installed in the user's cache, where every home finds them.
pub fn tools() -> Tools {
    Tools::new(&dirs::cache_dir().unwrap().join("waybill"), &program()).unwrap()
}

pub(crate) async fn shared() -> &'static Lease {
    static LEASE: OnceCell<Lease> = OnceCell::const_new();
    LEASE.get_or_init(start).await
}

async fn start() -> Lease {
    if let Ok(filter) = std::env::var("WAYBILL_LOG") {
        tracing_subscriber::fmt().with_env_filter(filter).with_test_writer().init();
    }
    tools().temporal().await.expect("Temporal is missing and cannot be installed");
    tools().psql().await.expect("PostgreSQL is missing and cannot be installed");
    let homes = program().with_file_name("test-homes");
    remove_abandoned(&homes);
    let (home, needs) = (homes.join(std::process::id().to_string()), Needs { postgres: true, temporal: true });
    acquire(&home, needs, &program(), &|line| eprintln!("{line}")).await.expect("the servers do not start")
}

/// Each home is named for its test process.
fn remove_abandoned(homes: &Path) {
    for home in homes.read_dir().into_iter().flatten().flatten() {
        let pid = home.file_name().to_string_lossy().parse().map(Pid::from_raw);
        if pid.is_ok_and(|pid| pid == Pid::this() || nix::sys::signal::kill(pid, None).is_err()) {
            let _ = std::fs::remove_dir_all(home.path());
        }
    }
}
