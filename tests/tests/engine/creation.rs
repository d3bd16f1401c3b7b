use std::io;

use futures::future::join_all;
use sha2::{Digest, Sha256};
use tokio_util::io::StreamReader;
use waybill::{ErrorKind, InputMode, Kind, Owner, Param, ParamType, Status, Submission, Waybill};
use waybill_tests::{Rig, Script, Worker, scripted};

use crate::lab::{Lab, assert_refused, tally};

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

#[tokio::test]
async fn a_managed_file_is_stored_privately_under_its_month_with_its_hash() {
    use std::os::unix::fs::PermissionsExt;
    let lab = Lab::idle().await;
    let task = lab.submit("LINES", "ok\n").await;
    assert_eq!((task.kind.as_str(), task.status, task.input_mode), ("lines", Status::Queued, InputMode::File));
    assert_eq!(task.input_fingerprint, Some(sha256("ok\n")));
    let key = task.source_key.unwrap();
    assert!(key.starts_with(&task.created_at.format("batch/%Y%m/").to_string()), "{key}");
    assert_eq!(std::fs::read_to_string(lab.store().join(key)).unwrap(), "ok\n");
    assert_eq!(lab.store().metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[tokio::test]
async fn thirty_concurrent_creations_leave_twenty_tasks_and_twenty_files() {
    let lab = Lab::idle().await;
    let create = |_| lab.service.create_file("lines", "a.txt", &b"ok"[..], &lab.owner);
    let (created, refused): (Vec<_>, Vec<_>) = join_all((0..30).map(create)).await.into_iter().partition(Result::is_ok);
    assert_eq!(created.len(), 20);
    refused.into_iter().for_each(|refusal| assert_refused(refusal, ErrorKind::TooManyTasks, "20 unfinished tasks"));
    assert_eq!((lab.count("waybill.sys_task").await, lab.stored("batch").len()), (20, 20));

    lab.service.create_file("lines", "a.txt", &b"ok"[..], &Owner::new("another")).await.unwrap();
    lab.service.cancel(created[0].as_ref().unwrap().task.id, &lab.owner).await.unwrap();
    create(0).await.unwrap();
}

#[tokio::test]
async fn a_refused_creation_leaves_no_task_and_no_file() {
    let rig = Rig::new().await;
    let service = rig.service(scripted().processor(Script(Kind::new("small").file(&[]).max_bytes(4)))).await;
    let create = async |kind, name, owner| service.create_file(kind, name, &b"12345"[..], &Owner::new(owner)).await;
    assert_refused(create("nothing", "a.txt", "x").await, ErrorKind::UnknownKind, "nothing");
    assert_refused(create("lines", "a.txt", "banned").await, ErrorKind::Forbidden, "this owner is banned");
    assert_refused(create("lines", "a.csv", "x").await, ErrorKind::Invalid, "end in .txt");
    assert_refused(create("small", "a.txt", "x").await, ErrorKind::TooLarge, "4 bytes");
    assert_refused(create("manifest", "a.txt", "x").await, ErrorKind::Invalid, "takes a reference");
    assert_refused(create("lines", "a.txt", "").await, ErrorKind::Invalid, "owner");
    assert_refused(service.create("lines", &rig.owner).await, ErrorKind::Invalid, "needs a file");

    // Large enough to have become a multipart upload before it breaks.
    let parts = [Ok(io::Cursor::new(vec![b'x'; 12 << 20])), Err(io::Error::other("the line dropped"))];
    let broken = service.create_file("lines", "a.txt", StreamReader::new(futures::stream::iter(parts)), &rig.owner);
    assert_refused(broken.await, ErrorKind::Invalid, "could not be read to its end");
    assert_eq!((rig.count("waybill.sys_task").await, rig.stored("")), (0, vec![]));
}

#[tokio::test]
async fn a_reference_runs_only_if_the_business_transaction_commits() {
    let lab = Lab::new().await;
    let mut tasks = Vec::new();
    for commits in [false, true] {
        let mut tx = lab.db.begin().await.unwrap();
        sqlx::query("INSERT INTO script.manifests VALUES ('m', 'ok\nok')").execute(&mut *tx).await.unwrap();
        tasks.push(lab.service.create_reference(&mut tx, "manifest", "May", "m", &lab.owner).await.unwrap().task);
        if commits { tx.commit().await.unwrap() } else { tx.rollback().await.unwrap() }
    }
    let task = lab.end(&tasks[1]).await;
    assert_eq!(tally(&task), "succeeded 2 2 0");
    assert_eq!((task.source_key.as_deref(), task.input_fingerprint), (Some("m"), Some(sha256("ok\nok"))));
    assert_eq!((lab.count("waybill.sys_task").await, lab.stored("batch").len()), (1, 0));
    lab.temporal(&["workflow", "describe", "-w", &tasks[0].workflow_id]).await.exits(1).says("not found");
}

#[tokio::test]
async fn a_queued_reference_runs_when_its_processor_is_deployed_later() {
    let lab = Lab::of(Waybill::new(), "engine.task_limit = 2").await;
    lab.sql("INSERT INTO script.manifests VALUES ('m', 'ok')").await;
    let queue = async |fingerprint: &str| {
        let mut tx = lab.db.begin().await.unwrap();
        let created =
            lab.service.create_queued_reference(&mut tx, "Manifest", "May", "m", fingerprint, &lab.owner).await;
        tx.commit().await.unwrap();
        created.map(|created| created.task)
    };
    assert_refused(queue("abc").await, ErrorKind::Invalid, "64 hex digits");
    let (kept, dropped) = (queue(&sha256("ok")).await.unwrap(), queue(&sha256("ok")).await.unwrap());
    assert_refused(queue(&sha256("ok")).await, ErrorKind::TooManyTasks, "2 unfinished");
    assert_eq!(lab.service.cancel(dropped.id, &lab.owner).await.unwrap().status, Status::Cancelled);

    // A later task that has run shows that the worker has had its chance at the queued one.
    lab.sql("CREATE TABLE t (n integer)").await;
    lab.cli(&["import", lab.file("t.csv", "n\n1\n").to_str().unwrap(), "--table", "t"]).await.exits(0);
    let waiting = lab.get(&kept).await;
    assert_eq!(waiting.status, Status::Queued);
    assert!(waiting.waiting.unwrap().contains("waiting for a worker"));

    let _worker = Worker::start(&lab.rig.service(scripted()).await);
    assert_eq!(tally(&lab.end(&kept).await), "succeeded 1 1 0");
}

#[tokio::test]
async fn a_queued_reference_is_still_checked_where_its_processor_is_installed() {
    let lab = Lab::idle().await;
    lab.sql("INSERT INTO script.manifests VALUES ('m', 'ok')").await;
    let mut tx = lab.db.begin().await.unwrap();
    let mut queue = async |kind: &str, fingerprint: &str, owner: &str| {
        lab.service.create_queued_reference(&mut tx, kind, "May", "m", &sha256(fingerprint), &Owner::new(owner)).await
    };
    assert_refused(queue("manifest", "ok", "banned").await, ErrorKind::Forbidden, "banned");
    assert_refused(queue("lines", "ok", "x").await, ErrorKind::Invalid, "needs a file");
    assert_refused(queue("manifest", "other", "x").await, ErrorKind::Invalid, "fingerprint");
    queue("manifest", "ok", "x").await.unwrap();
}

#[tokio::test]
async fn mistakes_in_a_registration_are_refused_at_start_up() {
    let rig = Rig::new().await;
    let cases = [
        (Kind::new("LINES"), "registered twice"),
        (Kind::new("table"), "registered twice"),
        (Kind::new("two words"), "cannot be a name"),
        (Kind::new("big").batch_size(101), "1 to 100"),
        (Kind::new("none").lanes(0), "1 to 64"),
    ];
    for (kind, message) in cases {
        assert_refused(scripted().processor(Script(kind)).connect(rig.settings()).await, ErrorKind::Setup, message);
    }
}

#[tokio::test]
async fn parameters_are_converted_and_wrong_ones_refuse_the_creation() {
    let rig = Rig::new().await;
    let day = Param::new("day", ParamType::Date).identifying();
    let kind = Kind::new("daily").file(&[]).param(day).param(Param::new("n", ParamType::Integer).default_value(5));
    let service = rig.service(Waybill::new().processor(Script(kind))).await;
    let create = async |params: &[(&str, &str)]| {
        let submission = params.iter().fold(Submission::new("daily"), |it, (name, value)| it.param(*name, *value));
        service.create_file(submission, "a", &b"ok"[..], &rig.owner).await
    };
    assert_refused(create(&[]).await, ErrorKind::Invalid, "`day` is missing");
    assert_refused(create(&[("day", "soon")]).await, ErrorKind::Invalid, "must be a date");
    assert_refused(create(&[("day", "2024-01-31"), ("m", "1")]).await, ErrorKind::Invalid, "no parameter `m`");

    let first = create(&[("day", "2024-01-31")]).await.unwrap().task;
    assert_eq!(serde_json::json!(first.params), serde_json::json!({ "day": "2024-01-31", "n": 5 }));
    let again = create(&[("day", " 2024-1-31"), ("n", "6")]).await.unwrap();
    assert_eq!((again.task.id, again.existing), (first.id, true));
    assert!(!create(&[("day", "2024-02-01")]).await.unwrap().existing);
}

#[tokio::test]
async fn a_task_of_parameters_alone_commits_or_vanishes_with_the_callers_transaction() {
    let lab = Lab::new().await;
    let mut created = Vec::new();
    for (say, commits) in [("never", false), ("once", true)] {
        let mut tx = lab.db.begin().await.unwrap();
        let submission = waybill::Submission::new("echo").param("say", say);
        created.push(lab.service.create_in(&mut tx, submission, &lab.owner).await.unwrap().task);
        if commits { tx.commit().await } else { tx.rollback().await }.unwrap();
    }
    assert_eq!(lab.end(&created[1]).await.status, waybill::Status::Succeeded);
    assert_eq!(lab.row("SELECT count(*), min(line) FROM waybill.sys_task, script.sink").await, "1|once");
}
