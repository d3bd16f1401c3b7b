//! Homes to test in, and ways to look at their processes.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, fs};

use nix::unistd::Pid;
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};
use waybill_dev_server::{Error, Lease, Needs, Tools, acquire};

pub const BOTH: Needs = Needs { postgres: true, temporal: true };
pub const POSTGRES: Needs = Needs { postgres: true, temporal: false };
pub const TEMPORAL: Needs = Needs { postgres: false, temporal: true };

/// Makes this binary a command that holds a lease on the home that the variable names.
const HOLD: &str = "WAYBILL_TEST_HOLD";
const HOME_NAME: &str = "it's a home, 100% ?#数据";

pub fn program() -> PathBuf {
    env::current_exe().unwrap()
}

/// Installs in the user's cache, where every home finds the programs, in this run and the next.
pub async fn tools() -> Tools {
    let tools = Tools::new(&dirs::cache_dir().unwrap().join("waybill"), &program()).unwrap();
    tools.temporal().await.unwrap();
    tools.psql().await.unwrap();
    tools
}

/// A home with an awkward path, too long for a socket, in a folder that is closed to other users.
pub struct Rig {
    pub root: TempDir,
    pub home: PathBuf,
}

impl Rig {
    pub async fn new() -> Self {
        tools().await;
        let root = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir().unwrap();
        let home = root.path().canonicalize().unwrap().join("long".repeat(60)).join(HOME_NAME);
        fs::create_dir(home.parent().unwrap()).unwrap();
        Self { root, home }
    }

    pub async fn try_acquire(&self, needs: Needs) -> Result<Lease, Error> {
        acquire(&self.home, needs, &program(), &|line| panic!("nothing should be installed, but: {line}")).await
    }

    pub async fn acquire(&self, needs: Needs) -> Lease {
        self.try_acquire(needs).await.unwrap()
    }

    /// Starts a command in a process group of its own, as a shell does, and waits until it holds both servers. It
    /// names the home by a relative path, and has its output on descriptor 7 as well.
    pub async fn command(&self) -> Child {
        let mut child = Command::new("sh")
            .args(["-c", r#"exec "$0" 7>&1"#])
            .arg(program())
            .env(HOLD, HOME_NAME)
            .current_dir(self.home.parent().unwrap())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).await.unwrap();
        assert_eq!(line, "holding\n");
        child
    }

    /// The live processes that work in the home or name it: the supervisor, the servers and their children.
    pub fn processes(&self) -> Vec<Pid> {
        let works_here =
            |pid: &Pid| fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd.starts_with(&self.home));
        all_processes().filter(|pid| works_here(pid) || arguments(*pid).contains(self.home.to_str().unwrap())).collect()
    }

    pub fn supervisor(&self) -> Pid {
        let expected = format!("{}\0{}\0", program().display(), self.home.join("servers").display());
        only(self.processes().into_iter().filter(|pid| arguments(*pid) == expected))
    }

    pub fn temporal(&self) -> Pid {
        only(self.processes().into_iter().filter(|pid| arguments(*pid).contains("start-dev")))
    }
}

fn only(pids: impl Iterator<Item = Pid>) -> Pid {
    let pids: Vec<_> = pids.collect();
    assert_eq!(pids.len(), 1, "{pids:?}");
    pids[0]
}

fn all_processes() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw)
}

fn arguments(pid: Pid) -> String {
    fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default()
}

pub async fn hold_if_asked() {
    let Some(home) = env::var_os(HOLD) else { return };
    let lease = acquire(Path::new(&home), BOTH, &program(), &|line| eprintln!("{line}")).await.unwrap();
    println!("holding");
    tokio::io::stdin().read_to_end(&mut Vec::new()).await.unwrap();
    lease.release().await;
    std::process::exit(0);
}

pub async fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came true that {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub async fn execute(url: &str, sql: &'static str) {
    sqlx::raw_sql(sql).execute(&mut PgConnection::connect(url).await.unwrap()).await.unwrap();
}

pub async fn text(url: &str, sql: &'static str) -> String {
    sqlx::query_scalar(sql).fetch_one(&mut PgConnection::connect(url).await.unwrap()).await.unwrap()
}
