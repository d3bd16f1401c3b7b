use std::process::Stdio;

use nix::sys::signal::Signal;
use waybill_tests::{Process, Rig, scripted, until};

const ORDERS: &str = "CREATE TABLE orders (no text NOT NULL, quantity integer NOT NULL)";

fn orders(count: u32, is_bad: impl Fn(u32) -> bool) -> String {
    let row = |n| format!("SO-{n},{}\n", if is_bad(n) { "many".into() } else { n.to_string() });
    std::iter::once("no,quantity\n".to_owned()).chain((1..=count).map(row)).collect()
}

async fn with_orders(count: u32) -> Rig {
    let rig = Rig::working().await;
    rig.sql(ORDERS).await;
    rig.file("orders.csv", orders(count, |n| n % 100 == 0));
    rig
}

const IMPORT: [&str; 4] = ["import", "orders.csv", "--table", "orders"];

#[tokio::test]
async fn ten_thousand_rows_with_a_hundred_bad_ones_end_partly_failed() {
    let rig = with_orders(10_000).await;
    let summary = rig.cli(&IMPORT).await.exits(3).stdout;
    assert!(summary.contains("10,000 items: 9,900 inserted, 100 failed"), "{summary}");
    assert!(summary.contains("row 101 ") && summary.contains("and 90 more"), "{summary}");
    assert_eq!(rig.row("SELECT count(*), count(DISTINCT no) FROM orders WHERE quantity % 100 <> 0").await, "9900|9900");
    assert_eq!(
        rig.rows("SELECT stage, status, count(*), bool_and(item_no % 100 = 1) FROM waybill.sys_task_detail GROUP BY 1, 2 ORDER BY 1, 2").await,
        ["processing|succeeded|9900|f", "validating|failed|100|t", "validating|succeeded|9900|f"]
    );
    let failed = rig.cli(&["details", "1", "--status", "failed", "--json"]).await.exits(0).json();
    assert_eq!(failed.as_array().unwrap().len(), 100);
    assert_eq!(rig.cli(&["details", "1", "--stage", "processing"]).await.exits(0).stdout.lines().count(), 9901);
    rig.cli(&["wait", "1"]).await.exits(3);
}

#[tokio::test]
async fn the_json_of_a_task_has_the_columns_of_sys_task() {
    let rig = with_orders(3).await;
    let task = rig.cli(&[&IMPORT[..], &["--json"]].concat()).await.exits(0).json();
    let row: serde_json::Value =
        serde_json::from_str(&rig.row("SELECT to_json(t) FROM waybill.sys_task t").await).unwrap();
    assert_eq!(task["actions"], serde_json::json!([]));
    let derived = ["actions", "undo_id", "undone", "earlier"];
    for (key, value) in task.as_object().unwrap().iter().filter(|(key, _)| !derived.contains(&key.as_str())) {
        assert!(row.get(key).is_some_and(|stored| key.ends_with("_at") || stored == value), "{key}");
    }
    assert_eq!(rig.cli(&["list", "--json"]).await.exits(0).json(), serde_json::json!([task]));
    assert_eq!(rig.cli(&["list", "--json", "--owner", "another"]).await.exits(0).stdout, "[]\n");
}

#[tokio::test]
async fn bad_input_gives_one_line_that_names_the_cause_and_writes_nothing() {
    let rig = with_orders(3).await;
    rig.file("corrupt.xlsx", b"PK\x03\x04 and then nothing of use");
    rig.file("short.csv", "no\nSO-1\n");
    let cases: [(&[&str], i32, &str); 9] = [
        (&["import", "nothing.csv", "--table", "orders"], 1, "cannot read nothing.csv: No such file"),
        (&["import", ".", "--table", "orders"], 1, "it is a folder"),
        (&["import", "orders.csv", "--table", "nothing"], 1, "nothing"),
        (&["import", "corrupt.xlsx", "--table", "orders"], 4, "damaged"),
        (&["import", "short.csv", "--table", "orders"], 4, "quantity"),
        (&["import", "orders.csv", "--table", "orders", "--errors", "orders.csv"], 1, "is the input"),
        (&["import", "orders.csv", "--table", "orders", "--errors", "no/folder.xlsx"], 1, "cannot write"),
        (&["submit", "nothing"], 1, "there is no kind"),
        (&["status", "999"], 1, "task 999 was not found"),
    ];
    for (args, code, cause) in cases {
        let output = rig.cli(args).await.exits(code).says(cause);
        assert_eq!(output.stderr.lines().count(), 1, "{output:?}");
    }
    rig.cli(&["import", "orders.csv"]).await.exits(2).says("--table");
    assert_eq!(rig.count("orders").await, 0);
}

#[tokio::test]
async fn an_unreachable_server_or_a_stale_schema_names_the_fix() {
    let rig = Rig::new().await;
    rig.sql(ORDERS).await;
    rig.file("orders.csv", orders(1, |_| false));
    rig.cli(&IMPORT).await.exits(1).says("run `waybill migrate`");
    assert_eq!(rig.cli(&["migrate", "--json"]).await.exits(0).json()["from"], 0);
    assert!(rig.cli(&["migrate"]).await.exits(0).stdout.contains("up to date"));

    // Bound and not listening, so the port is this test's and refuses connections.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = closed.local_addr().unwrap().to_string();
    for (name, value) in
        [("DATABASE_URL", format!("postgres://me:hunter2@{address}/db")), ("TEMPORAL_ADDRESS", address.clone())]
    {
        let output =
            Process::spawn(rig.command(&IMPORT).env(name, value)).output().await.exits(1).says(&address).says(name);
        assert!(output.stderr.lines().count() == 1 && !output.stderr.contains("hunter2"), "{output:?}");
    }
    assert_eq!((rig.count("waybill.sys_task").await, rig.stored("").len()), (0, 0));
    Process::spawn(rig.command(&["list"]).env("TEMPORAL_ADDRESS", &address)).output().await.exits(0);
}

#[tokio::test]
async fn ctrl_c_stops_the_waiting_and_not_the_task() {
    let rig = with_orders(3).await;
    let gate = rig.gate_rows("orders", "true").await;
    let import = rig.spawn(&IMPORT);
    gate.reached().await;
    import.signal(Signal::SIGINT);
    import.output().await.exits(130).says("waybill wait 1").says("waybill cancel 1");
    gate.open().await;
    rig.cli(&["wait", "1"]).await.exits(0);
}

#[tokio::test]
async fn a_cancelled_task_exits_with_five_and_a_hold_with_zero() {
    let rig = with_orders(3).await;
    let held = rig.cli(&[&IMPORT[..], &["--confirm"]].concat()).await.exits(0).says("waybill confirm 1");
    assert!(held.stdout.contains("would insert 3, update 0, leave 0 unchanged, 0 fail"), "{held:?}");
    assert_eq!(rig.cli(&["cancel", "1", "--json"]).await.exits(0).json()["status"], "cancelled");
    rig.cli(&["wait", "1"]).await.exits(5);
    rig.cli(&["pause", "1"]).await.exits(1).says("is cancelled and cannot be paused; you can restart it");
    assert_eq!(rig.cli(&["restart", "1", "--json"]).await.exits(0).json()["hold"], "confirmation");
    rig.cli(&["confirm", "1"]).await.exits(0);
    assert_eq!(rig.count("orders").await, 3);
}

#[tokio::test]
async fn on_a_terminal_the_command_shows_progress_and_asks() {
    let rig = with_orders(3).await;
    for (answer, code, rows) in [("n", 5, 0), ("y", 0, 3)] {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let mut command = rig.command(&[&IMPORT[..], &["--confirm"]].concat());
        command
            .stdin(terminal.slave.try_clone().unwrap())
            .stderr(terminal.slave)
            .stdout(Stdio::null())
            .env("TERM", "xterm");
        let mut import = command.kill_on_drop(true).spawn().unwrap();
        drop(command);
        let mut user = std::fs::File::from(terminal.master);
        std::io::Write::write_all(&mut user, format!("{answer}\n").as_bytes()).unwrap();
        let screen = tokio::task::spawn_blocking(move || {
            let mut screen = Vec::new();
            // A terminal ends with an error once its other side has closed.
            let _ = std::io::Read::read_to_end(&mut user, &mut screen);
            String::from_utf8_lossy(&screen).into_owned()
        });
        assert_eq!(waybill_tests::within("the import", import.wait()).await.unwrap().code(), Some(code));
        let screen = screen.await.unwrap();
        assert!(
            screen.contains("would insert 3") && screen.contains("Go on? [y/N]") && screen.contains("\x1b["),
            "{screen}"
        );
        assert_eq!(rig.count("orders").await, rows);
    }
}

#[tokio::test]
async fn a_file_can_come_from_standard_input_and_its_text_never_controls_the_terminal() {
    let rig = with_orders(0).await;
    let file = std::fs::File::open(rig.file("piped", "no,quantity\na,1\nb,\x1b[2Jx\n")).unwrap();
    let output = Process::spawn(rig.command(&["import", "-", "--table", "orders"]).stdin(file)).output().await.exits(3);
    assert!(output.stdout.contains("[2Jx") && !output.stdout.contains('\x1b'), "{output:?}");
}

#[tokio::test]
async fn a_pipe_of_no_bytes_fails_and_an_empty_file_succeeds() {
    let rig = with_orders(0).await;
    let commands: [&[&str]; 4] = [
        &["import", "-", "--table", "orders"],
        &["import", "/dev/stdin", "--table", "orders"],
        &["check", "-", "--table", "orders"],
        &["submit", "table", "-"],
    ];
    for args in commands {
        let mut command = rig.command(args);
        let (reader, writer) = std::io::pipe().unwrap();
        let running = Process::spawn(command.stdin(reader));
        drop(writer);
        running.output().await.exits(1).says("is empty; the program that writes it may have failed");
    }
    assert_eq!(rig.count("waybill.sys_task").await, 0);
    rig.file("orders.csv", "");
    rig.cli(&IMPORT).await.exits(0).says("warning");
}

#[tokio::test]
async fn a_command_keeps_its_exit_code_when_its_reader_has_gone() {
    let rig = with_orders(100).await;
    rig.config("[kinds.broken]\ntable = 'nothing'");
    let cases: [(&[&str], i32); 9] = [
        (&["check", "orders.csv", "--table", "orders"], 3),
        (&["check", "orders.csv", "--table", "orders", "--json"], 3),
        (&["check", "orders.csv", "--table", "orders", "--errors", "-"], 3),
        (&["import", "orders.csv", "--table", "orders", "--errors", "-"], 3),
        (&["wait", "1"], 3),
        (&["doctor"], 1),
        (&["details", "1"], 0),
        (&["download", "1", "--output", "-"], 0),
        (&["completions", "bash"], 0),
    ];
    for (args, code) in cases {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = rig.command(args).stdout(writer).stderr(Stdio::null()).kill_on_drop(true).status();
        assert_eq!(waybill_tests::within("the command", status).await.unwrap().code(), Some(code), "{args:?}");
    }
}

#[tokio::test]
async fn doctor_and_a_waiting_task_say_that_no_worker_runs() {
    let rig = Rig::new().await;
    assert!(rig.cli(&["doctor"]).await.exits(1).stdout.contains("waybill migrate"));
    rig.service(scripted()).await;
    assert!(rig.cli(&["doctor"]).await.exits(1).stdout.contains("start `waybill worker`"));
    rig.file("a.txt", "ok");
    assert_eq!(rig.cli(&["submit", "lines", "a.txt", "--detach", "--json"]).await.exits(0).json()["status"], "queued");
    assert!(rig.cli(&["status", "1"]).await.exits(0).stdout.contains("waiting for a worker"));

    let worker = Process::spawn(rig.command(&["worker"]).env("WAYBILL_LOG_FORMAT", "json").env_remove("WAYBILL_LOG"));
    rig.cli(&["wait", "1"]).await.exits(0);
    until("a clean bill", async || rig.cli(&["doctor"]).await.code == 0).await;
    let bill = rig.cli(&["doctor"]).await.stdout;
    assert!(bill.lines().any(|line| line.starts_with("note") && line.contains("matching.enableFairness")), "{bill}");
    worker.signal(Signal::SIGTERM);
    let log = worker.output().await.exits(0).stderr;
    let lines: Vec<serde_json::Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["message"] == "started" && line["span"]["task"] == 1), "{log}");
}

#[tokio::test]
async fn version_and_completions_need_no_server() {
    let run = async |args: &[&str]| {
        let mut command = tokio::process::Command::new(waybill_tests::program());
        Process::spawn(command.env_clear().args(args)).output().await.exits(0).stdout
    };
    assert_eq!(run(&["--version"]).await.trim(), concat!("waybill ", env!("CARGO_PKG_VERSION")));
    assert!(run(&["completions", "bash"]).await.contains("--max-errors"));
}
