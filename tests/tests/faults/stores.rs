//! A store that answers, and refuses.

use waybill::{Status, Submission};
use waybill_ledger::Store;
use waybill_tests::{Process, Rig, Worker};

use crate::stage::{Bucket, Health, Imports};

const DENIED: &str = "denies access (403): a right is missing, or else the file is, and the right to list the bucket (s3:ListBucket) is not granted";

#[tokio::test]
async fn a_task_names_the_refusal_that_it_waits_for_and_goes_on_once_that_is_fixed() {
    let bucket = Bucket::start().await;
    let imports = Imports::storing_in(&bucket, Rig::new().await, "").await;
    let id = imports.submit(100).await;
    bucket.set(Health::Lacks("GetObject"));
    let _worker = Worker::start(&imports.service);
    imports.until(id, "the task to wait", |task| task.waiting.as_ref().is_some_and(|why| why.contains("store"))).await;
    assert_eq!(imports.task(id).await.waiting.unwrap(), format!("waiting for the store, which {DENIED}"));
    bucket.set(Health::Up);
    assert_eq!(imports.verify(id).await.status, Status::PartialFailed);
}

#[tokio::test]
async fn a_steps_missing_file_fails_its_job_also_where_s3_calls_it_forbidden() {
    let bucket = Bucket::start().await;
    bucket.set(Health::Lacks("ListBucket"));
    let job = "[jobs.nightly]\nsteps = [{ kind = 'load', file = 's3://files/drop/missing.csv' }]";
    let Imports { rig, service, .. } = &Imports::storing_in(&bucket, Rig::new().await, job).await;
    let _worker = Worker::start(service);
    let job = rig.ended(service, service.run_job("nightly", &rig.owner).await.unwrap().task.id).await;
    assert_eq!(job.status, Status::Failed);
    let cause = format!("the step load cannot start: cannot read s3://files/drop/missing.csv: the store {DENIED}");
    assert_eq!(job.error_message, Some(cause));
}

#[tokio::test]
async fn doctor_names_each_right_that_the_store_withholds() {
    let bucket = Bucket::start().await;
    let rig = Imports::storing_in(&bucket, Rig::new().await, "").await.rig;
    let finding = async || {
        let mut doctor = rig.command(&["doctor", "--json"]);
        let bill =
            Process::spawn(doctor.env("WAYBILL_STORE", Bucket::URL).envs(bucket.options())).output().await.json();
        bill.as_array().unwrap().iter().find(|line| line["check"] == "store").unwrap().clone()
    };
    assert_eq!(finding().await["level"], "ok");
    for right in ["PutObject", "GetObject", "ListBucket", "DeleteObject"] {
        bucket.set(Health::Lacks(right));
        let found = finding().await;
        let names_it = found["message"].as_str().unwrap().contains(&format!("needs s3:{right}"));
        assert!(found["level"] == "failed" && names_it, "{found}");
    }
}

#[tokio::test]
async fn a_result_that_the_store_can_never_take_fails_its_task_with_the_cause() {
    let bucket = Bucket::start().await;
    bucket.set(Health::TooLarge);
    let Imports { rig, service, .. } = &Imports::storing_in(&bucket, Rig::new().await, "").await;
    let _worker = Worker::start(service);
    let export = Submission::new("echo").param("say", "x").param("file", "x.txt");
    let task = rig.ended(service, service.create(export, &rig.owner).await.unwrap().task.id).await;
    assert_eq!(task.error_message.as_deref(), Some("the store refuses the file (EntityTooLarge)"));
}

#[tokio::test]
async fn a_result_of_any_size_fits_in_ten_thousand_parts() {
    const SIZE: u64 = 60 << 30;
    let bucket = Bucket::start().await;
    // The refusal ends the upload after its first parts. The file has no blocks on disk.
    bucket.set(Health::TooLarge);
    let store = Store::open(
        Bucket::URL,
        &bucket.options().map(|(name, value)| (name.to_lowercase(), value)),
        &Default::default(),
    );
    let store = store.unwrap();
    let file = store.scratch_file().unwrap();
    std::fs::File::create(&file).unwrap().set_len(SIZE).unwrap();
    store.put_result(1, file, "huge.csv").await.unwrap_err();
    assert_eq!(SIZE.div_ceil(bucket.largest_write() as u64), 10_000);
}
