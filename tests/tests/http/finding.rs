//! Searching the list, and what a task says of those that are linked to it.

use serde_json::json;
use waybill::Status;
use waybill_tests::until;

use crate::site::{CONFIG, STOCK, Site};

const JOB: &str = r#"
    [kinds.check]
    sql = "INSERT INTO gate VALUES (1)"

    [jobs.close]
    steps = [{ kind = "report", params = { least = 0 } }, { kind = "check" }, { kind = "echo", params = { say = "done" } }]
    allow = ["*"]
"#;

#[tokio::test]
async fn the_list_is_searched_by_name_sort_status_and_date() {
    let site = Site::working(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    let march = ann.run(&[("kind", "stock"), ("March 100% MA\u{308}RZ.csv", STOCK)]).await;
    let april = ann.run(&[("kind", "stock"), ("April 1000.csv", "sku,count\nA,1\n")]).await;
    let report = ann.run(&[("kind", "report"), ("params", r#"{"least": 0}"#)]).await;
    let moment = april.created_at.format("%FT%T%.6fZ");
    for (query, expected) in [
        ("search=mARCH".into(), vec![march.id]),
        ("search=m%C3%A4rz".into(), vec![march.id]),
        ("search=M.rch".into(), vec![]),
        (format!("search=%23{}", april.id), vec![april.id]),
        ("search=report.xls".into(), vec![report.id]),
        ("search=100%25".into(), vec![march.id]),
        ("has_input=true&limit=1".into(), vec![april.id]),
        ("has_input=false".into(), vec![report.id]),
        ("status=partial_failed,failed".into(), vec![march.id]),
        (format!("since={moment}"), vec![report.id, april.id]),
        (format!("until={moment}&kind=stock"), vec![march.id]),
    ] {
        assert_eq!(ann.get(&format!("?{query}")).await.is(200).each("id"), expected, "{query}");
    }
    ann.get("?status=done").await.refuses(422, "status");
}

#[tokio::test]
async fn an_export_is_found_by_its_title_and_runs_again_once_its_file_has_expired() {
    let kind = "[kinds.m]\ntitle = 'Übersicht'\nquery = 'SELECT :n::text'\nallow = ['*']\nparams.n = { type = 'text', identifying = true }";
    let site = Site::working(&format!("engine.sweep_every = '1s'\n{CONFIG}{kind}")).await;
    let (ann, form) = (site.user(&["ann"]).await, [("kind", "m"), ("params", r#"{"n": "1"}"#)]);
    let first = ann.run(&form).await;
    assert_eq!(ann.get("?search=%C3%BCber").await.each("id"), [first.id]);
    assert_eq!(ann.create(&form).await.is(200).task().id, first.id);
    site.rig.sql("UPDATE waybill.sys_task SET finished_at = now() - interval '1 year'").await;
    until("retention", async || ann.settled(first.id).await.result_name.is_none()).await;
    assert!(ann.run(&form).await.result_name.is_some());
}

#[tokio::test]
async fn an_import_says_which_task_has_undone_it_and_how_far() {
    let site = Site::working(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    let import = ann.run(&[("kind", "stock"), ("undoable", "true"), ("s.csv", STOCK)]).await;
    site.rig.sql("UPDATE stock SET count = 9 WHERE sku = 'A'").await;
    let undo = ann.settled(ann.apply(import.id, "undo").await.is(201).task().id).await;
    let undone = async || ann.settled(import.id).await;
    assert_eq!((undone().await.undo_id, undone().await.undone), (Some(undo.id), 1));
    site.rig.sql("UPDATE stock SET count = 1").await;
    ann.revised(undo.id, json!({})).await;
    assert_eq!(undone().await.undone, 2);
}

#[tokio::test]
async fn a_jobs_flow_has_each_step_once_with_its_tries() {
    let site = Site::with_tables(&format!("{CONFIG}{JOB}"), "CREATE TABLE gate (n integer CHECK (n > 1))").await;
    let ann = site.user(&["ann"]).await;
    let job = ann.run(&[("kind", "close")]).await;
    let tries = async || {
        let flow = ann.get(&format!("/{}/flow", job.id)).await.is(200);
        assert_eq!(flow.each("name"), ["report", "check", "echo"]);
        flow.each("tries").iter().map(|tries| tries.as_array().unwrap().len()).collect::<Vec<_>>()
    };
    assert_eq!(tries().await, [1, 1, 0]);
    site.rig.sql("ALTER TABLE gate DROP CONSTRAINT gate_n_check").await;
    ann.apply(job.id, "restart").await.is(200);
    until("the job", async || ann.settled(job.id).await.status == Status::Succeeded).await;
    assert_eq!(tries().await, [1, 2, 1]);
}
