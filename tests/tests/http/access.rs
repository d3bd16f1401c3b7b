//! What a caller may use.

use serde_json::json;
use waybill::Status;

use crate::site::{CONFIG, Listening, STOCK, Site};

#[tokio::test]
async fn a_kind_is_open_to_the_owners_and_roles_that_it_names() {
    let site = Site::idle(CONFIG).await;
    for user in [&["boss"][..], &["cleo", "--role", "payroll"]] {
        let user = site.user(user).await;
        assert_eq!(user.get("/kinds").await.each("name"), ["echo", "lines", "payroll", "report", "stock"]);
        user.create(&[("kind", "PayRoll"), ("s.csv", STOCK)]).await.is(201);
    }
    let outsider = site.user(&["payroll", "--role", "boss"]).await;
    assert_eq!(outsider.get("/kinds").await.each("name"), ["echo", "lines", "report", "stock"]);
    outsider.create(&[("kind", "payroll"), ("s.csv", STOCK)]).await.is(403);
}

#[tokio::test]
async fn built_in_forbidden_and_unknown_kinds_get_one_answer_that_names_no_other() {
    let site = Site::idle(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    for kind in ["table", "export", "table_undo", "payroll", "batches", "nothing"] {
        let detail = format!("there is no kind \"{kind}\" that you may use; GET /kinds lists yours");
        let replies = [
            ann.create(&[("kind", kind)]).await,
            ann.create(&[("kind", kind), ("s.csv", STOCK)]).await,
            ann.create(&[("s.csv", STOCK), ("kind", kind)]).await,
            ann.get(&format!("/kinds/{kind}/template")).await,
        ];
        for reply in replies {
            assert_eq!(reply.refuses(403, kind).json()["detail"], detail);
        }
    }
    site.user(&["banned"]).await.create(&[("kind", "lines"), ("a.txt", "a")]).await.refuses(403, "banned");
    site.assert_nothing_is_kept().await;
}

#[tokio::test]
async fn a_request_cannot_say_where_rows_go_or_what_the_server_reads() {
    let site = Site::idle(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    for name in ["table", "mode", "key", "scope", "template", "path", "url"] {
        let params = json!({ name: "other" }).to_string();
        ann.create(&[("kind", "stock"), ("s.csv", STOCK), (name, "other")]).await.refuses(422, "there is no field");
        ann.create(&[("kind", "stock"), ("s.csv", STOCK), ("params", &params)]).await.refuses(422, "unknown parameter");
    }
    let path = site.rig.file("own.csv", STOCK);
    ann.create(&[("kind", "stock"), ("file", path.to_str().unwrap())]).await.refuses(422, "not a path");
    site.assert_nothing_is_kept().await;
}

#[tokio::test]
async fn a_job_runs_over_http_but_takes_no_part_of_a_path() {
    let jobs = r#"
        [jobs.nightly]
        steps = [{ kind = "payroll", file = "{name}.csv" }, { kind = "echo", params = { say = "{word}" } }]
        params.name = { default = "usual" }
        allow = ["ann"]

        [jobs.anywhere]
        steps = [{ kind = "stock", file = "{dir}/usual.csv" }]
        allow = ["ann"]
    "#;
    let site = Site::working(&format!("{CONFIG}{jobs}")).await;
    site.rig.file("usual.csv", "sku\nA\n");
    let ann = site.user(&["ann"]).await;
    let listed = ann.get("/kinds").await;
    assert_eq!(listed.each("name"), ["echo", "lines", "report", "stock", "nightly"]);
    assert_eq!(listed.json()[4]["params"].as_array().unwrap().len(), 1);

    ann.create(&[("kind", "nightly"), ("params", r#"{"word":"hi","name":"other"}"#)])
        .await
        .refuses(403, "`name` is part of a path");
    ann.create(&[("kind", "anywhere")]).await.refuses(403, "`dir` is part of a path");
    ann.create(&[("s.csv", STOCK), ("kind", "nightly")]).await.refuses(422, "takes no file");
    site.user(&["bob"]).await.create(&[("kind", "nightly")]).await.refuses(403, "no kind");
    site.assert_nothing_is_kept().await;

    let job = ann.run(&[("kind", "nightly"), ("params", r#"{"word":"hi"}"#)]).await;
    assert_eq!((job.is_job, job.status), (true, Status::Succeeded));
    assert_eq!(ann.get(&format!("/{}/steps", job.id)).await.each("step"), ["payroll", "echo"]);
    assert_eq!(ann.get("?is_job=true").await.each("id"), [job.id]);
}

#[tokio::test]
async fn a_kind_that_no_longer_allows_the_owner_lets_them_read_and_cancel_but_not_write() {
    let site = Site::working(CONFIG).await;
    let ann = site.user(&["ann"]).await;
    let done = ann.run(&[("kind", "stock"), ("undoable", "true"), ("s.csv", STOCK)]).await;
    let held = ann.run(&[("kind", "stock"), ("confirm", "true"), ("s.csv", STOCK)]).await;
    site.rig.sql("UPDATE stock SET count = 9 WHERE sku = 'A'").await;
    let undo = ann.settled(ann.apply(done.id, "undo").await.is(201).task().id).await;
    ann.settled(ann.apply(undo.id, "retry").await.is(201).task().id).await;

    site.rig.config(&CONFIG.replacen(r#"["*"]"#, "[]", 1));
    let server = Listening::start(&mut site.rig.command(&["serve"])).await;
    let ann = server.client(&ann.token);
    for (id, verb) in [(held.id, "confirm"), (done.id, "retry"), (done.id, "undo"), (undo.id, "retry")] {
        ann.apply(id, verb).await.refuses(403, "the kind stock does not allow you");
    }
    ann.get(&format!("/{}/result", done.id)).await.is(200);
    assert_eq!(ann.apply(held.id, "cancel").await.is(200).task().status, Status::Cancelled);
    ann.apply(held.id, "restart").await.refuses(403, "does not allow you");
}

#[tokio::test]
async fn a_request_can_tighten_a_kinds_limits_and_not_loosen_them() {
    let kind = "[kinds.slow]\ntable = 'stock'\nonly = '*'\nrate = 10\nmax_errors = 5\nconfirm = true\nallow = ['*']";
    let site = Site::idle(kind).await;
    let ann = site.user(&["ann"]).await;
    for option in [("rate", "11"), ("max_errors", "6"), ("max_errors", "1%")] {
        ann.create(&[("kind", "slow"), ("s.csv", STOCK), option]).await.refuses(422, "can only lower");
    }
    let tighter = [("kind", "slow"), ("s.csv", STOCK), ("rate", "9"), ("max_errors", "0"), ("confirm", "false")];
    let options = ann.create(&tighter).await.is(201).json()["options"].take();
    assert_eq!((&options["rate"], &options["max_errors"], &options["confirm"]), (&json!(9), &json!("0"), &json!(true)));
}
