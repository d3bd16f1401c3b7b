//! Files on real servers. Each listens on loopback, and is reached by an explicit endpoint with static keys.

mod azure;
mod s3;
mod sftp;
mod web;

use std::net::TcpListener;

use waybill_tests::{Output, Process, Rig, until};

type Variables = Vec<(String, String)>;

fn variables<const N: usize>(pairs: [(&str, &str); N]) -> Variables {
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

async fn listens(port: u16) {
    until("a server to listen", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;
}

/// Runs a command with all of the log, and asserts that it shows nothing with `hush` in it.
async fn run(rig: &Rig, variables: &Variables, args: &[&str]) -> Output {
    let mut command = rig.command(args);
    let output =
        Process::spawn(command.env("WAYBILL_LOG", "info,waybill=trace").envs(variables.clone())).output().await;
    assert!(!format!("{output:?}").contains("hush"), "{output:?}");
    output
}

/// Uses a folder in every way that one can be used. It must be empty, and end in a slash.
async fn try_folder(rig: &Rig, variables: &Variables, folder: &str, can_move: bool) {
    rig.sql("CREATE TABLE numbers (id serial, n int, filler text)").await;
    rig.config(&format!(
        "kinds.numbers.table = 'numbers'
         kinds.report.query = 'SELECT count(*) AS n FROM numbers'
         feeds.f = {{ from = '{folder}n-*', kind = 'numbers', settle = '1s'{} }}
         jobs.j.steps = [{{ kind = 'numbers', file = '{folder}numbers.csv' }}, {{ kind = 'report', output = '{folder}n-3.csv.gz' }}]",
        if can_move { ", move_to = 'done/'" } else { "" }
    ));
    let waybill = async |args: &[&str]| run(rig, variables, args).await;
    waybill(&["migrate"]).await.exits(0);
    let worker = Process::spawn(
        rig.command(&["worker"]).envs(variables.clone()).env("WAYBILL_CONFIG", rig.file("none.toml", "")),
    );
    let export = async |query, name: &str| {
        waybill(&["export", "--query", query, "--output", &format!("{folder}{name}")]).await.exits(0)
    };
    // Large enough for several parts, and written over.
    export("SELECT 0 AS n", "n-1 ü#?.csv").await;
    export("SELECT 1 AS n, repeat('x', 100000) AS filler FROM generate_series(1, 200)", "n-1 ü#?.csv").await;
    export("SELECT 2 AS n", "n-2.csv").await;
    export("SELECT 5 AS n", "numbers.csv").await;
    let input = format!("{folder}numbers.csv");
    waybill(&["check", &input, "--table", "numbers", "--errors", &input]).await.exits(1).says("is the input");
    waybill(&["job", "run", "j"]).await.exits(0);
    until("the feed's files to settle and load", async || {
        waybill(&["feed", "run", "f"]).await.exits(0);
        rig.count("waybill.sys_feed_file WHERE outcome = 'loaded'").await == 3
    })
    .await;
    let loaded = "SELECT n, count(*), sum(length(filler)) FROM numbers GROUP BY n, filler ORDER BY min(id)";
    assert_eq!(rig.rows(loaded).await, ["5|1|", "1|200|20000000", "2|1|", "1|1|"]);

    let (done, again) = (if can_move { "done/" } else { "" }, ["--table", "numbers", "--accept=same_file"]);
    waybill(&[&["import", &format!("{folder}{done}n-2*")], &again[..]].concat()).await.exits(0);
    let left = waybill(&[&["import", &format!("{folder}n-2.csv")], &again[..]].concat()).await.exits(can_move.into());
    assert!(!can_move || left.stderr.contains(&format!("cannot read {folder}n-2.csv: ")), "{left:?}");
    waybill(&["load", folder, "--accept=same_file"]).await.exits(if can_move { 0 } else { 1 });
    assert_eq!(rig.count("numbers WHERE n = 5").await, 1 + i64::from(can_move));
    drop(worker);
}
