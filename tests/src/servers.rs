//! One PostgreSQL and one Temporal for each test process. They stop when it ends.

use std::path::{Path, PathBuf};

use hmac::{Hmac, KeyInit, Mac};
use nix::unistd::{Pid, Uid};
use sha2::Sha256;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::sync::OnceCell;
use url::Url;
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
    let homes = std::env::temp_dir().join(format!("waybill-tests-{}", Uid::effective()));
    remove_abandoned(&homes);
    let (home, needs) = (homes.join(std::process::id().to_string()), Needs { postgres: true, temporal: true });
    let lease = acquire(&home, needs, &program(), &|line| eprintln!("{line}")).await.expect("the servers do not start");
    cheapen_login(lease.database_url().unwrap()).await;
    lease
}

/// Stores the URL's password with one round of hashing. In a debug build the usual 4,096 take a fifth of the tests' time.
pub async fn cheapen_login(database_url: &str) {
    let mac = |key: &[u8], text: &[u8]| {
        Hmac::<Sha256>::new_from_slice(key).unwrap().chain_update(text).finalize().into_bytes()
    };
    let salted = mac(Url::parse(database_url).unwrap().password().unwrap().as_bytes(), b"salt\0\0\0\x01");
    let sql = "SELECT format('ALTER ROLE CURRENT_USER PASSWORD %L', format('SCRAM-SHA-256$1:%s$%s:%s',
                   encode('salt', 'base64'), encode(sha256($1), 'base64'), encode($2, 'base64')))";
    let mut db = PgConnection::connect(database_url).await.unwrap();
    let query =
        sqlx::query_scalar(sql).bind(mac(&salted, b"Client Key").to_vec()).bind(mac(&salted, b"Server Key").to_vec());
    let alter: String = query.fetch_one(&mut db).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(alter)).execute(&mut db).await.unwrap();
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
