use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use waybill::{ErrorKind, Hold};
use waybill_tests::{Process, Rig, scripted, within};

use crate::lab::{Lab, assert_refused, script, tally, worker_ready};

#[tokio::test]
async fn a_mistake_in_the_file_is_reported_with_its_line() {
    let rig = Rig::new().await;
    let cases = [
        ("[kinds.a]\ntable = \n", "line 2"),
        ("\n[knids.a]", "line 2: unknown field `knids`"),
        ("[kinds.a]\ntable = 't'\n\nmdoe = 'upsert'", "line 4: unknown field `mdoe`"),
        ("[kinds.a]\ntable = 't'\nmode = 'merge'", "line 3: unknown variant `merge`"),
        ("[kinds.a]\ntable = 't'\nmax_errors = '120%'", "line 3: expected a number of items"),
        ("[kinds.a]\ntable = 't'\n[kinds.a.columns.x]\npattern = '('", "line 4"),
        ("\n\n[kinds.a]\nallow = ['*']", "line 3: the kind a is not in this program"),
        ("\n[kinds.LINES]\ntable = 't'", "line 2: the name lines is registered twice"),
        ("[kinds.table]\nallow = ['*']", "line 1: the built-in kind table takes no settings"),
        ("\n[kinds.a]\nquery = 'SELECT :since'", "line 2: the kind a: the query uses :since"),
        ("[kinds.a]\nexport = 't'\nparams.n = 'money'", "line 3: the parameter `n`"),
        ("\n[jobs.j]\nsteps = [{ kind = 'nothing' }]", "line 2: the job j: the step nothing"),
        ("[kinds.a]\ntable = 't'\nseparator = ''", "line 3: expected up to 16 characters"),
        ("[kinds.a]\ntable = 't'\nlanes = 0", "line 3: `lanes` must be from 1 to 64"),
        ("[kinds.lines]\nlanes = 65", "line 2: `lanes` must be from 1 to 64"),
        (
            "[kinds.a]\nwriter.command = ['cat']\nsql = 'SELECT :n'\nparams.n = 'text'",
            "line 1: the kind a: only an export",
        ),
        ("[engine]\nslots = 0", "line 2"),
        ("[engine]\n\nkeep_inputs = 'a while'", "line 3"),
        ("[limits]\nrows = -1", "line 2"),
        ("\n[webhook]\nurl = 'ftp://127.0.0.1'", "line 2: the webhook's `url`"),
        (
            "[kinds.a]\n\ntable = '${WAYBILL_NEVER_SET}'",
            "line 3: the environment variable WAYBILL_NEVER_SET is not set",
        ),
        ("[kinds.a]\ntable = 't'\nhook = { url = 'http://127.0.0.1' }", "line 3: the hook needs a secret"),
        ("[kinds.a]\ntable = 't'\nhook = { batch = 5 }", "line 3: the hook needs either a `url` or a `command`"),
        ("[kinds.a]\ntable = 't'\nhook = { comand = ['x'] }", "line 3: unknown field `comand`"),
        ("[kinds.a]\ntable = 't'\nhook = false", "line 3: expected a table"),
        ("[kinds.a]\nsql = 'SELECT'\nhook.command = ['x']", "line 1: the kind a: only a kind with a `table` or"),
        ("[kinds.a]\ntable = 't'\nwriter.command = ['x']", "line 1: the kind a: a `writer` saves the rows itself"),
        ("[kinds.a]\nwriter.command = ['x']", "line 1: a kind with a `writer` needs `columns`"),
        ("[kinds.a]\nwriter.command = ['x']\nmode = 'sync'", "line 3: a kind with a `writer` takes no `mode`"),
        ("[kinds.a]\nwriter.command = ['x']\ncolumns.n.type = 'money'", "line 3: unknown variant `money`"),
        ("[kinds.a]\nwriter.command = ['x']\ncolumns.n.lookup = 'a.b'", "line 3: columns.n: with no table"),
        ("[kinds.a]\nwriter.command = ['x']\ncolumns.n = { type = 'date', min = 5 }", "line 3: columns.n: min"),
    ];
    for (toml, mistake) in cases {
        rig.config(toml);
        assert_refused(scripted().connect(rig.settings()).await, ErrorKind::Setup, &format!("waybill.toml, {mistake}"));
    }
}

#[tokio::test]
async fn init_writes_a_template_that_works_and_a_check_of_the_file_needs_no_database() {
    let rig = Rig::working().await;
    rig.sql(r#"CREATE TABLE teams (id int PRIMARY KEY);
               CREATE TABLE "Crew" (id serial PRIMARY KEY, "e""mail" text UNIQUE, team int REFERENCES teams, at date DEFAULT now())"#)
        .await;
    rig.config("engine.slots = 2 # no line's end");
    rig.cli(&["init", "--table", "nowhere"]).await.exits(1).says("nowhere");
    rig.cli(&["init", "--table", "public.\"Crew\""]).await.exits(0);
    rig.cli(&["init", "--table", "Crew"]).await.exits(1).says("--kind");
    let written = std::fs::read_to_string(rig.folder().join("waybill.toml")).unwrap();
    assert!(written.contains(r#"key = ["e\"mail"]"#) && written.contains(r#"only = ["e\"mail", "team""#), "{written}");
    rig.file("a.csv", "\"e\"\"mail\",team\na@x,\n");
    rig.cli(&["submit", "crew", "a.csv"]).await.exits(0);

    let check = async |toml: &str| {
        rig.config(toml);
        let mut command = rig.command(&["config", "check", "--json"]);
        Process::spawn(command.env("DATABASE_URL", "").env("NAME", "a\"\nb")).output().await
    };
    assert_eq!(check(&written).await.exits(0).json()["kinds"], serde_json::json!(["crew"]));
    check("[kinds.a]\ntable = 't'\nallow = ['${NAME}']").await.exits(1).says("line 1: the kind a is offered over HTTP");
    check("[kinds.a]\ntable = 't'\nmode = '${NAME}'").await.exits(1).says("line 3: unknown variant `a\"");
}

#[tokio::test]
async fn a_template_that_does_not_fit_the_database_is_reported_with_its_line() {
    let rig = Rig::working().await;
    rig.config("\n[kinds.orders]\ntable = 'orders'");
    rig.file("a.csv", "n\n1");
    rig.cli(&["submit", "orders", "a.csv"]).await.exits(1).says("waybill.toml, line 2").says("orders");
    assert!(rig.cli(&["doctor"]).await.exits(1).stdout.contains("waybill.toml, line 2"));
}

#[tokio::test]
async fn a_template_that_lacks_a_line_is_warned_of_with_its_place_and_that_line() {
    let rig = Rig::working().await;
    rig.sql("CREATE TABLE people (name text, tenant int)").await;
    rig.cli(&["user", "add", "clerk", "--scope", "tenant=7"]).await.exits(0);
    rig.config(
        "kinds.any = { table = 'people', scope = [], quiet = ['other_sheets'] }
         kinds.limited = { table = 'people', scope = ['tenant'], allow = ['*'], only = ['name'] }
         kinds.shared = { table = 'people', scope = [] }
         kinds.wide = { table = 'people', allow = ['*'], only = '*' }",
    );
    worker_ready(&rig).await;
    let bill = rig.cli(&["doctor", "--json"]).await.exits(0).json();
    let warnings = bill.as_array().unwrap().iter().filter(|line| line["level"] == "warning");
    let warnings: Vec<_> = warnings.map(|line| line["message"].as_str().unwrap()).collect();
    let [any, wide] = warnings[..] else { panic!("{bill}") };
    assert!(
        any.starts_with("waybill.toml, line 1: the kind any: ") && any.contains(r#"`accept = ["other_sheets"]`"#),
        "{any}"
    );
    assert!(
        wide.starts_with("waybill.toml, line 4: the kind wide: ") && wide.contains(r#"`scope = ["tenant"]`"#),
        "{wide}"
    );
    assert_eq!(
        rig.cli(&["doctor"]).await.exits(0).stdout.lines().filter(|line| line.starts_with("warning")).count(),
        2
    );

    for service in ["worker", "serve", "dev"] {
        let mut command = rig.command(&[service, "--listen", "127.0.0.1:0"]);
        command.env_remove("WAYBILL_LOG").stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut process = command.spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        for warning in [any, wide] {
            let expected = format!("WARN {warning}");
            while !within("the warning", log.next_line()).await.unwrap().unwrap().ends_with(&expected) {}
        }
    }
}

#[tokio::test]
async fn the_file_sets_the_lanes_of_any_kind() {
    let lab = Lab::of(scripted(), "kinds.batches.lanes = 3\nkinds.load = { table = 't', lanes = 1 }").await;
    let gate = lab.gate().await;
    let task = lab.submit("batches", &script(300, &[(1, "gate"), (101, "gate"), (201, "gate")])).await;
    gate.reached_by(3).await;
    gate.open().await;
    assert_eq!(tally(&lab.end(&task).await), "succeeded 300 300 0");

    lab.sql("CREATE TABLE t (n integer)").await;
    lab.file("t.csv", format!("n\n{}", "1\n".repeat(1000)));
    lab.cli(&["submit", "load", "t.csv"]).await.exits(0);
    assert_eq!(lab.count("waybill.sys_lane WHERE task_id = 2").await, 1);
}

#[tokio::test]
async fn the_file_sets_options_on_a_kind_written_in_rust() {
    let lab = Lab::of(scripted(), "[kinds.lines]\nconfirm = true\nmax_errors = 1").await;
    let task = lab.submit("lines", "ok\nbad").await;
    assert_eq!(lab.service.wait(task.id, &lab.owner).await.unwrap().hold, Some(Hold::Confirmation));
    assert_eq!(tally(&lab.run("lines", "ok\nbad\nbad").await), "failed 3 0 2");
}

#[tokio::test]
async fn editing_a_template_does_not_change_a_task_that_exists() {
    let rig = Rig::new().await;
    rig.sql("CREATE TABLE a (n integer); CREATE TABLE b (n integer)").await;
    rig.config("[kinds.load]\ntable = 'a'");
    let task = rig.service(scripted()).await.create_file("load", "n.csv", &b"n\n1"[..], &rig.owner).await.unwrap().task;
    rig.config("[kinds.load]\ntable = 'b'");
    rig.ended(&rig.start(scripted()).await, task.id).await;
    assert_eq!((rig.count("a").await, rig.count("b").await), (1, 0));
}

/// The refusal of an unknown key lists those that are known.
#[tokio::test]
async fn the_manual_has_every_key_of_the_configuration() {
    let (rig, manual) = (Rig::new().await, include_str!("../../../docs/reference/configuration.md"));
    for section in [
        "",
        "[engine]",
        "[limits]",
        "[http]",
        "[http.jwt]",
        "[webhook]",
        "[feeds.f]",
        "[jobs.j]",
        "[[jobs.j.steps]]",
        "[jobs.j.params.p]",
        "[kinds.k]\ntable = 't'",
        "[kinds.k]\ntable = 't'\n[kinds.k.columns.c]",
        "[kinds.k]\nexport = 't'",
        "[kinds.k]\nsql = 'SELECT'",
    ] {
        rig.config(&format!("{section}\nunheard_of = 1"));
        let refusal = scripted().connect(rig.settings()).await.err().unwrap().to_string();
        let known: Vec<&str> = refusal.split_once("unheard_of`").unwrap().1.split('`').skip(1).step_by(2).collect();
        assert!(!known.is_empty(), "{refusal}");
        // That one is only how `export --kind` passes its template on.
        for key in known.into_iter().filter(|key| *key != "of_import") {
            let is_named = ["`KEY`", "`[KEY]`", "`[KEY."].iter().any(|form| manual.contains(&form.replace("KEY", key)));
            assert!(is_named, "the manual lacks the key {key} of {section}");
        }
    }
}
