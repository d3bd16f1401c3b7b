//! Feeds from a folder of this machine. `sources/` has the other places.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use waybill::http::axum::response::IntoResponse;
use waybill_tests::{Application, Rig, scripted, until};

const INSERT: &str = "table = 'payments'";
const UPSERT: &str = "table = 'prices'\nmode = 'upsert'";

/// The feed `f` of the kind `k`, from the folder `in`. No worker keeps its schedule, so it moves only when it is run.
struct Feed {
    rig: Rig,
    webhook: Application,
}

impl std::ops::Deref for Feed {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl Feed {
    async fn new(kind: &str, feed: &str) -> Self {
        let (rig, webhook) = (Rig::new().await, Application::start(|_, _| async { ().into_response() }).await);
        rig.sql("CREATE TABLE payments (id serial, n int); CREATE TABLE prices (sku text PRIMARY KEY, n int)").await;
        std::fs::create_dir(rig.folder().join("in")).unwrap();
        rig.config(&format!("[kinds.k]\n{kind}"));
        let kinds_only = std::fs::read_to_string(rig.folder().join("waybill.toml")).unwrap();
        rig.start(scripted()).await;
        let from = if feed.contains("from =") { "" } else { "from = 'in/*.csv'" };
        let target = if feed.contains("job =") { "" } else { "kind = 'k'" };
        rig.config(&format!("webhook = {}\n{kinds_only}\n[feeds.f]\n{from}\n{target}\n{feed}", webhook.endpoint("")));
        Self { rig, webhook }
    }

    /// A file that was finished some minutes ago.
    fn put(&self, name: &str, content: &str) {
        let file = File::options().write(true).open(self.file(&format!("in/{name}"), content)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(600)).unwrap();
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let files = self.folder().join(folder).read_dir().unwrap().map(Result::unwrap);
        let mut names: Vec<_> =
            files.filter(|it| it.path().is_file()).map(|it| it.file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Each file's name and outcome.
    async fn run(&self, code: i32) -> Vec<String> {
        let look = self.cli(&["feed", "run", "f", "--json"]).await.exits(code).json();
        look["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {}", text(&it["name"]), text(&it["outcome"])))
            .collect()
    }

    async fn status(&self) -> Value {
        self.cli(&["feed", "status", "f", "--json"]).await.exits(0).json()
    }

    async fn payments(&self) -> String {
        self.row("SELECT string_agg(n::text, ' ' ORDER BY id) FROM payments").await
    }

    /// Those since the last call.
    fn alerts(&self) -> Vec<String> {
        let line = |it: &Value| [&it["type"], &it["obstacle"]["code"], &it["obstacle"]["file"]].map(text).join(" ");
        self.webhook.take_calls().iter().map(|call| line(call).trim().to_owned()).collect()
    }

    async fn let_a_day_pass(&self) {
        self.sql(
            "UPDATE waybill.sys_feed SET checked_at = checked_at - interval '24h', due_from = due_from - interval '24h';
             UPDATE waybill.sys_feed_file SET came_at = came_at - interval '24h';
             UPDATE waybill.sys_feed_entry SET came_at = came_at - interval '24h'",
        )
        .await;
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[tokio::test]
async fn each_file_loads_once_and_in_order_though_it_is_renamed_touched_or_purged() {
    let feed = Feed::new(INSERT, "").await;
    for n in [10, 9, 1] {
        feed.put(&format!("pay-{n}.csv"), &format!("n\n{n}\n"));
    }
    feed.put(".pay-0.csv", "n\n0\n");
    assert_eq!(feed.run(0).await, ["pay-1.csv loaded", "pay-9.csv loaded", "pay-10.csv loaded"]);

    let turn = feed.row("SELECT turn FROM waybill.sys_feed").await;
    assert_eq!((feed.run(0).await, feed.row("SELECT turn FROM waybill.sys_feed").await), (vec![], turn));
    feed.ownerless_command().args(["purge", "--older-than", "0s"]).output().await.unwrap();
    assert_eq!(feed.count("waybill.sys_task").await, 0);
    feed.put("pay-9.csv", "n\n9\n");
    feed.put("pay-12.csv", "n\n10\n");
    std::fs::rename(feed.folder().join("in/pay-1.csv"), feed.folder().join("in/pay-11.csv")).unwrap();
    feed.put("pay-2.csv", "n\n2\n");
    assert_eq!(feed.run(0).await, ["pay-2.csv loaded", "pay-11.csv renamed", "pay-12.csv repeated"]);
    assert_eq!((feed.payments().await, feed.stored("batch").len()), ("1 9 10 2".into(), 1));

    feed.put("pay-9.csv", "n\n9\n99\n");
    assert_eq!(
        (feed.run(4).await, feed.alerts()),
        (vec!["pay-9.csv held".into()], vec!["feed.stuck changed pay-9.csv".into()])
    );
    assert_eq!(feed.payments().await, "1 9 10 2");
}

#[tokio::test]
async fn a_file_that_is_being_written_holds_the_later_ones_and_one_that_has_grown_adds_only_its_new_rows() {
    let feed = Feed::new(INSERT, "settle = '5m'").await;
    feed.file("in/1.csv", "n\n1\n");
    feed.put("2.csv", "n\n3\n");
    assert_eq!((feed.run(0).await, &feed.status().await["waiting"]), (vec![], &json!(["1.csv", "2.csv"])));
    feed.put("1.csv", "n\n1\n2\n");
    assert_eq!(feed.run(0).await, ["1.csv loaded", "2.csv loaded"]);
    feed.put("2.csv", "n\n3\n4\n");
    assert_eq!((feed.run(0).await, feed.payments().await), (vec!["2.csv loaded".into()], "1 2 3 4".into()));
}

#[tokio::test]
async fn a_bad_file_writes_nothing_and_holds_the_others_until_it_is_replaced_or_skipped() {
    let feed = Feed::new(INSERT, "move_to = 'done/'").await;
    for (name, content) in [("1.csv", "n\n1\nx\n"), ("2.csv", "n\n3\n"), ("it's 3.csv", ""), ("z.csv", "n\n4\n")] {
        feed.put(name, content);
    }
    for alerts in [&["feed.stuck failed 1.csv"][..], &[]] {
        assert_eq!((feed.run(4).await.len(), feed.payments().await), (0, String::new()));
        assert_eq!(feed.alerts(), alerts);
    }
    feed.put("1.csv", "n\n1\n2\n");
    let stuck = feed.cli(&["feed", "run", "f"]).await.exits(4);
    assert!(stuck.stdout.contains(r"`waybill feed skip f 'it'\''s 3.csv'`"), "{}", stuck.stdout);
    feed.cli(&["restart", "1", "--owner", "feed:f"]).await;
    feed.cli(&["feed", "skip", "f", "1.csv"]).await.exits(1).says("has no file \"1.csv\" that has failed");
    for _ in 0..2 {
        feed.cli(&["feed", "skip", "f", "it's 3.csv"]).await.exits(0);
    }
    assert_eq!((feed.run(0).await, feed.payments().await), (vec!["z.csv loaded".into()], "1 2 3 4".into()));
    assert_eq!([feed.names_in("in"), feed.names_in("in/done")], [&["it's 3.csv"][..], &["1.csv", "2.csv", "z.csv"]]);
}

#[tokio::test]
async fn a_file_that_the_write_refuses_in_part_is_replaced_with_no_row_doubled() {
    for (kind, table) in [(INSERT, "payments"), (UPSERT, "prices")] {
        let feed = Feed::new(kind, "").await;
        feed.sql(&format!(
            "ALTER TABLE payments ADD sku text;
             CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
             CREATE TRIGGER refuse AFTER INSERT ON {table} FOR EACH ROW WHEN (NEW.n < 0) EXECUTE FUNCTION refuse()"
        ))
        .await;
        let rows = (1..=300).fold("sku,n\n".to_owned(), |rows, n| format!("{rows}A{n},{n}\n"));
        feed.put("1.csv", &format!("{rows}B,-1\n"));
        feed.run(4).await;
        assert!(feed.count(table).await > 0);
        feed.put("1.csv", &format!("{rows}B,0\n"));
        assert_eq!(feed.run(0).await, ["1.csv loaded"]);
        feed.cli(&["retry", "1", "--owner", "feed:f"]).await;
        assert_eq!(feed.row(&format!("SELECT count(*), count(DISTINCT sku) FROM {table}")).await, "301|301");
    }
}

#[tokio::test]
async fn a_kind_s_own_error_limit_lets_a_file_count_as_loaded() {
    let feed = Feed::new(&format!("{INSERT}\nmax_errors = 1"), "").await;
    feed.put("1.csv", "n\n1\nx\n");
    feed.put("2.csv", "n\n2\nx\ny\n");
    assert_eq!((feed.run(4).await, feed.payments().await), (vec!["1.csv loaded".into()], "1".into()));
}

#[tokio::test]
async fn an_upsert_holds_a_late_file_alone_and_takes_old_bytes_that_are_sent_anew() {
    let feed = Feed::new(UPSERT, "").await;
    feed.put("1.csv", "sku,n\nA,1\n");
    feed.put("3.csv", "sku,n\nA,3\n");
    feed.run(0).await;
    feed.put("2.csv", "sku,n\nA,2\n");
    std::fs::rename(feed.folder().join("in/1.csv"), feed.folder().join("in/4.csv")).unwrap();
    assert_eq!(feed.run(4).await, ["2.csv held", "4.csv renamed"]);
    assert_eq!(feed.row("SELECT n FROM prices").await, "3");
    feed.put("5.csv", "sku,n\nA,1\n");
    assert_eq!((feed.run(4).await, feed.row("SELECT n FROM prices").await), (vec!["5.csv loaded".into()], "1".into()));
    assert_eq!(feed.alerts(), ["feed.stuck out_of_order 2.csv"]);
    std::fs::remove_file(feed.folder().join("in/2.csv")).unwrap();
    feed.run(0).await;
}

#[tokio::test]
async fn a_move_that_fails_is_tried_again_and_overwrites_nothing() {
    let feed = Feed::new(INSERT, "from = 'in/daily.csv'\nmove_to = '../done'").await;
    let blocker = feed.file("done", "a file where the folder should be");
    feed.put("daily.csv", "n\n1\n");
    assert_eq!(
        (feed.run(4).await, feed.alerts()),
        (vec!["daily.csv loaded".into()], vec!["feed.stuck trouble".into()])
    );
    std::fs::remove_file(blocker).unwrap();
    assert_eq!((feed.run(0).await, feed.names_in("in")), (vec![], vec![]));
    feed.put("daily.csv", "n\n2\n1\n");
    assert_eq!((feed.run(0).await, feed.payments().await), (vec!["daily.csv loaded".into()], "1 2 1".into()));
    assert_eq!(feed.names_in("done"), ["2-daily.csv", "daily.csv"]);
}

#[tokio::test]
async fn each_missed_time_is_told_once_even_if_the_folder_has_gone() {
    let hour = (chrono::Timelike::hour(&chrono::Utc::now()) + 12) % 24;
    let feed = Feed::new(INSERT, &format!("expect = '0 {hour} * * *'")).await;
    feed.put("1.csv", "n\n1\n");
    feed.run(0).await;
    for (code, alerts) in [(0, &[][..]), (3, &["feed.late"]), (3, &["feed.late"])] {
        feed.let_a_day_pass().await;
        feed.run(code).await;
        feed.run(code).await;
        assert_eq!(feed.alerts(), alerts);
    }
    std::fs::rename(feed.folder().join("in/1.csv"), feed.folder().join("in/2.csv")).unwrap();
    feed.run(3).await;
    feed.put("3.csv", "n\n3\n");
    feed.run(0).await;

    std::fs::remove_dir_all(feed.folder().join("in")).unwrap();
    for _ in 0..2 {
        feed.let_a_day_pass().await;
        feed.run(4).await;
    }
    assert_eq!(feed.alerts(), ["feed.stuck trouble", "feed.late"]);
}

#[tokio::test]
async fn a_job_gets_each_file_and_delivers_its_export_once_that_can_be_written() {
    let kinds = format!(
        "{UPSERT}
         [kinds.report]
         query = 'SELECT sum(n) AS total FROM prices'
         [jobs.j]
         once = true
         steps = [{{ kind = 'k', file = '{{upload}}' }}, {{ kind = 'report', output = 'out/sum-{{today}}.csv' }}]"
    );
    let feed = Feed::new(&kinds, "job = 'j'").await;
    for (name, n) in [("1.csv", 1), ("2.csv", 2), ("3.csv", 1)] {
        feed.put(name, &format!("sku,n\nA,{n}\n"));
    }
    feed.run(4).await;
    assert!(
        text(&feed.status().await["obstacles"][0]["message"])
            .contains("report cannot be delivered: cannot write out/sum-2")
    );
    std::fs::create_dir(feed.folder().join("out")).unwrap();
    feed.cli(&["job", "restart", "1", "--owner", "feed:f"]).await.exits(0);
    assert_eq!(feed.count("waybill.sys_task WHERE kind = 'report'").await, 1);
    assert_eq!(feed.run(0).await, ["1.csv loaded", "2.csv loaded", "3.csv loaded"]);
    let name = format!("sum-{}.csv", feed.row("SELECT params ->> 'today' FROM waybill.sys_task WHERE id = 1").await);
    assert_eq!(feed.names_in("out"), [name.as_str()]);
    assert_eq!(std::fs::read_to_string(feed.folder().join("out").join(name)).unwrap(), "total\n1\n");
}

#[tokio::test]
async fn workers_keep_the_schedule_and_a_run_beside_them_doubles_nothing() {
    let feed = Feed::new(INSERT, "every = '1s'\nmove_to = 'done'").await;
    (1..=6).for_each(|n| feed.put(&format!("{n}.csv"), &format!("n\n{n}\n")));
    tokio::join!(feed.start(scripted()), feed.start(scripted()), feed.run(0), feed.run(0));
    feed.put("7.csv", "n\n7\n");
    until("the last file to be moved", async || feed.folder().join("in/done/7.csv").exists()).await;
    assert_eq!((feed.payments().await, feed.count("waybill.sys_task").await), ("1 2 3 4 5 6 7".into(), 7));
    assert_eq!(feed.alerts().iter().filter(|alert| alert.starts_with("feed")).count(), 0);
}

#[tokio::test]
async fn a_run_says_that_its_file_waits_for_a_worker() {
    let feed = Feed::new(INSERT, "").await;
    feed.put("1.csv", "n\n1\n");
    let (mut run, notes) = (feed.command(&["feed", "run", "f"]), feed.file("notes.txt", ""));
    run.env("WAYBILL_DEPLOYMENT", "idle").stderr(File::create(&notes).unwrap());
    let _running = run.kill_on_drop(true).spawn().unwrap();
    let is_told = async || std::fs::read_to_string(&notes).unwrap().contains("start one with `waybill worker`");
    until("the run to say why it waits", is_told).await;
}

#[tokio::test]
async fn a_mistake_in_a_feed_is_told_with_its_line_and_no_secret() {
    let rig = Rig::new().await;
    for (keys, mistake) in [
        ("from = 'a', kind = 'nothing'", "no kind \"nothing\""),
        ("from = 'a', kind = 'report'", "report takes no file"),
        ("from = 'a', kind = 'k', job = 'k'", "either `kind` or `job`"),
        ("from = '*/a', kind = 'k'", "only the file's name may have a *"),
        ("from = 'a', kind = 'k', expect = '0 25 * * *'", "five fields"),
        ("from = 'a', kind = 'k', expect = '@daily', time_zone = 'Mars'", "no time zone"),
        ("from = 'a', kind = 'k', move_to = './'", "another folder"),
        ("from = 'a', kind = 'k', every = '0s'", "at least a second"),
        ("from = 'https://example.com/a?key=hush', kind = 'k', move_to = 'done'", "cannot be moved"),
        ("from = 'sftp://ann:hush@example.com/a', kind = 'k'", "WAYBILL_PASSWORD_ANN_EXAMPLE_COM"),
    ] {
        rig.config(&format!("kinds.k.table = 't'\nkinds.report.query = 'SELECT 1'\nfeeds.f = {{ {keys} }}"));
        let refusal = rig.cli(&["config", "check"]).await.exits(1).says("line 3: the feed f: ").says(mistake);
        assert!(!refusal.stderr.contains("hush"));
    }
}

#[tokio::test]
async fn a_file_whose_name_is_not_utf_8_holds_the_feed_until_it_is_skipped() {
    let feed = Feed::new(INSERT, "").await;
    feed.put("a.csv", "n\n1\n");
    feed.put("z.csv", "n\n2\n");
    let folder = feed.folder().join("in");
    std::fs::rename(folder.join("a.csv"), folder.join(OsStr::from_bytes(b"M\xfcller.csv"))).unwrap();
    assert!(feed.cli(&["feed", "run", "f"]).await.exits(4).stdout.contains("UTF-8"));
    feed.cli(&["feed", "skip", "f", "M\u{fffd}ller.csv"]).await.exits(0);
    assert_eq!(feed.run(0).await, ["z.csv loaded"]);
}

#[tokio::test]
async fn a_file_that_is_replaced_while_it_waits_its_turn_comes_once() {
    let feed = Feed::new(INSERT, "").await;
    feed.put("1.csv", "n\n1\n");
    feed.put("2.csv", "n\n2\n");
    let gate = feed.gate_rows("payments", "true").await;
    let look = feed.spawn(&["feed", "run", "f"]);
    gate.reached().await;
    feed.put("2.csv", "n\n22\n");
    gate.open().await;
    look.output().await.exits(0);
    assert_eq!((feed.run(0).await, feed.payments().await), (vec![], "1 22".into()));
    assert_eq!(feed.count("waybill.sys_feed_file").await, 2);
}
