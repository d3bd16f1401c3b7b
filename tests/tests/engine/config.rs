use waybill::{ErrorKind, Hold};
use waybill_tests::{Rig, scripted};

use crate::lab::{Lab, assert_refused, tally};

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
        ("[engine]\nslots = 0", "line 2"),
        ("[engine]\n\nkeep_inputs = 'a while'", "line 3"),
        ("[limits]\nrows = -1", "line 2"),
        ("\n[webhook]\nurl = 'ftp://127.0.0.1'", "line 2: the webhook's `url`"),
    ];
    for (toml, mistake) in cases {
        rig.config(toml);
        assert_refused(scripted().connect(rig.settings()).await, ErrorKind::Setup, &format!("waybill.toml, {mistake}"));
    }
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
