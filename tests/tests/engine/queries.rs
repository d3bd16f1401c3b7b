use waybill::{DetailQuery, DetailStatus, ErrorKind, Owner, Phase, ResultFile, Stage};
use waybill_tests::{Rig, scripted};

use crate::lab::{Lab, assert_refused, script};

#[tokio::test]
async fn another_owners_task_is_not_found() {
    let lab = Lab::idle().await;
    let owner = Owner::new("clerk").scoped("tenant", "1");
    let id = lab.service.create_file("lines", "a.txt", &b"ok"[..], &owner).await.unwrap().task.id;
    let service = &lab.service;
    for other in [&Owner::new("another"), &Owner::new("clerk").scoped("tenant", "2")] {
        let answers = [
            service.get(id, other).await.map(drop),
            service.details(id, other, DetailQuery::default()).await.map(drop),
            service.executions(id, other).await.map(drop),
            service.steps(id, other).await.map(drop),
            service.download(id, other, ResultFile::default()).await.map(drop),
            service.cancel(id, other).await.map(drop),
            service.confirm(id, other).await.map(drop),
            service.pause(id, other).await.map(drop),
            service.resume(id, other).await.map(drop),
            service.restart(id, other).await.map(drop),
            service.retry(id, other).await.map(drop),
            service.undo(id, other).await.map(drop),
        ];
        answers.into_iter().for_each(|answer| assert_refused(answer, ErrorKind::NotFound, "was not found"));
        assert_eq!(service.recent(other, &[]).await.unwrap(), []);
    }
    assert_eq!(service.get(id, &owner).await.unwrap().status, waybill::Status::Queued);
}

#[tokio::test]
async fn recent_tasks_come_newest_first_and_older_phases_can_be_read() {
    let lab = Lab::idle().await;
    for kind in ["lines", "batches", "lines"] {
        lab.submit(kind, "ok").await;
    }
    lab.sql("UPDATE waybill.sys_task SET phase = (ARRAY['waiting', 'preparing', 'finished'])[id]").await;
    let recent = async |kinds| {
        lab.service.recent(&lab.owner, kinds).await.unwrap().iter().map(|t| (t.id, t.phase)).collect::<Vec<_>>()
    };
    assert_eq!(recent(&[]).await, [(3, Phase::Finished), (2, Phase::Preparing), (1, Phase::Waiting)]);
    assert_eq!(recent(&["LINES"]).await, [(3, Phase::Finished), (1, Phase::Waiting)]);
}

#[tokio::test]
async fn every_page_of_every_filter_agrees_with_the_view() {
    let lab = Lab::new().await;
    let special =
        [(1, "bad"), (100, "reject"), (101, "bad"), (102, "filter"), (250, "reject"), (385, "abort"), (420, "bad")];
    let task = lab.run("batches", &script(430, &special)).await;
    for stage in [None, Some(Stage::Validating), Some(Stage::Processing)] {
        for status in [None, Some(DetailStatus::Pending), Some(DetailStatus::Succeeded), Some(DetailStatus::Failed)] {
            let query = status
                .into_iter()
                .fold(stage.into_iter().fold(DetailQuery::default(), DetailQuery::stage), DetailQuery::status);
            let (stage, status) = (stage.map_or("%", Stage::as_str), status.map_or("%", DetailStatus::as_str));
            let view = format!("waybill.sys_task_detail WHERE stage LIKE '{stage}' AND status LIKE '{status}'");
            let expected = lab.rows(&format!("SELECT item_no, stage FROM {view} ORDER BY item_no, stage DESC")).await;
            let mut found = Vec::new();
            for number in 1..=expected.len() as u64 / 73 + 2 {
                let page = lab.service.details(task.id, &lab.owner, query.page(number, 73)).await.unwrap();
                assert_eq!(page.total, expected.len() as u64);
                found.extend(page.details.iter().map(|detail| format!("{}|{}", detail.item_no, detail.stage)));
            }
            assert_eq!(found, expected, "{stage} {status}");
        }
    }
    assert_eq!(lab.details(&task, DetailQuery::default().page(u64::MAX, 1000)).await, []);
    let no_page = lab.service.details(task.id, &lab.owner, DetailQuery::default().page(0, 10)).await;
    assert_refused(no_page, ErrorKind::Invalid, "from 1");
}

#[tokio::test]
async fn a_worker_leaves_another_deployments_tasks_alone() {
    let lab = Lab::new().await;
    let other = scripted().connect(lab.settings().deployment("other")).await.unwrap();
    let theirs = other.create_file("lines", "a.txt", &b"ok"[..], &lab.owner).await.unwrap().task;
    assert!(theirs.workflow_id.starts_with("other."));
    lab.run("lines", "ok").await;
    let waiting = lab.get(&theirs).await.waiting.unwrap();
    assert_eq!(waiting, "waiting for a worker of the deployment other that runs lines");
}

#[tokio::test]
async fn the_ledger_stays_in_its_own_schema() {
    let rig = Rig::new().await;
    rig.service(scripted()).await;
    let schemas = "SELECT DISTINCT relnamespace::regnamespace::text FROM pg_class WHERE oid >= 16384 ORDER BY 1";
    assert_eq!(rig.rows(schemas).await, ["pg_toast", "script", "waybill"]);
}
