//! The store on a real S3 server: SeaweedFS, on loopback, with static keys.

use std::net::TcpListener;
use std::path::PathBuf;

use futures::TryStreamExt;
use tokio::process::Command;
use waybill::{ResultFile, Submission};
use waybill_tests::{Process, Rig, Worker, scripted, until};

use crate::lab::{Lab, script, tally};

struct S3 {
    endpoint: String,
    /// The same objects over plain HTTP, for the test to look at and tamper with.
    files: String,
    _server: Process,
}

/// SeaweedFS from `PATH`, or else from conda-forge, installed once in the user's cache.
fn weed() -> PathBuf {
    let prefix = dirs::cache_dir().unwrap().join("waybill/seaweedfs");
    let weed = which::which("weed").unwrap_or_else(|_| prefix.join("bin/weed"));
    if !weed.exists() {
        let conda = ["micromamba", "mamba", "conda"].into_iter().find_map(|name| which::which(name).ok());
        let mut install = std::process::Command::new(conda.expect("put SeaweedFS's `weed`, or micromamba, on PATH"));
        install.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
        assert!(install.arg(prefix).arg("seaweedfs").status().unwrap().success(), "SeaweedFS cannot be installed");
    }
    weed
}

impl S3 {
    async fn start(rig: &Rig) -> Self {
        let listeners: Vec<_> = (0..8).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let ports: Vec<_> = listeners.into_iter().map(|listener| listener.local_addr().unwrap().port()).collect();
        let identities = r#"{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
                             "credentials": [{"accessKey": "test-key", "secretKey": "test-secret"}]}]}"#;
        rig.file("s3.json", identities);
        std::fs::create_dir(rig.folder().join("s3")).unwrap();
        let mut command = Command::new(weed());
        command.current_dir(rig.folder()).args([
            "server",
            "-dir=s3",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3",
            "-s3.config=s3.json",
        ]);
        command.args([
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=20",
            "-master.peers=none",
            "-s3.port.iceberg=0",
        ]);
        let flags = ["s3", "filer", "master", "volume"]
            .into_iter()
            .flat_map(|part| [format!("-{part}.port"), format!("-{part}.port.grpc")]);
        command.args(flags.zip(&ports).map(|(flag, port)| format!("{flag}={port}")));
        let (endpoint, files) =
            (format!("http://127.0.0.1:{}", ports[0]), format!("http://127.0.0.1:{}/buckets/bucket", ports[2]));
        let s3 = Self { endpoint, files, _server: Process::spawn(&mut command) };
        until("SeaweedFS to take a file", async || s3.curl(&["-F", "file=ready"], "ready").await.is_some()).await;
        until("its S3 gateway", async || tokio::net::TcpStream::connect(("127.0.0.1", ports[0])).await.is_ok()).await;
        s3
    }

    async fn curl(&self, options: &[&str], key: &str) -> Option<String> {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--fail", "--noproxy", "*"]).args(options).arg(format!("{}/{key}", self.files));
        Some(Process::spawn(&mut curl).output().await).filter(|output| output.code == 0).map(|output| output.stdout)
    }

    fn options(&self) -> [(&'static str, &str); 5] {
        [
            ("AWS_ENDPOINT", &self.endpoint),
            ("AWS_ALLOW_HTTP", "true"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_ACCESS_KEY_ID", "test-key"),
            ("AWS_SECRET_ACCESS_KEY", "test-secret"),
        ]
    }
}

#[tokio::test]
async fn uploads_spools_results_and_retention_work_on_s3() {
    let rig = Rig::new().await;
    rig.config("engine.sweep_every = '1s'");
    let s3 = S3::start(&rig).await;
    let settings = rig.settings().store("s3://bucket/waybill");
    let settings = s3
        .options()
        .into_iter()
        .fold(settings, |settings, (name, value)| settings.store_option(name.to_lowercase(), value));
    let lab = Lab { service: scripted().connect(settings).await.unwrap(), rig };
    let _worker = Worker::start(&lab.service);

    // Three parts of a multipart upload.
    let large = format!("{}\n", "x".repeat(100_000)).repeat(120) + "bad";
    let task = lab.run("batches", &large).await;
    assert_eq!(tally(&task), "partial_failed 121 120 1");
    let key = format!("waybill/{}", task.source_key.as_ref().unwrap());
    assert!(s3.curl(&[], &key).await == Some(large));
    assert_eq!(tally(&lab.end(&lab.service.retry(task.id, &lab.owner).await.unwrap().task).await), "failed 1 0 1");

    let export = Submission::new("echo").param("say", "hello").param("file", "a.txt");
    let export = lab.end(&lab.service.create(export, &lab.owner).await.unwrap().task).await;
    let file = lab.service.download(export.id, &lab.owner, ResultFile::default()).await.unwrap();
    assert_eq!(file.bytes.try_collect::<Vec<_>>().await.unwrap().concat(), b"hello");

    let gate = lab.gate().await;
    let tampered = lab.submit("batches", &script(30, &[(5, "gate"), (6, "reject")])).await;
    gate.reached().await;
    s3.curl(&["-F", "file=other"], &format!("waybill/{}", tampered.source_key.as_ref().unwrap())).await.unwrap();
    gate.open().await;
    let tampered = lab.end(&tampered).await;
    assert_eq!(tally(&tampered), "failed 30 0 0");
    assert!(tampered.error_message.unwrap().contains("changed"));

    s3.curl(&["-F", "file=n\n1\n2"], "drop/t.csv").await.unwrap();
    lab.sql("CREATE TABLE t (n integer)").await;
    let mut import = lab.command(&["import", "s3://bucket/drop/t.csv", "--table", "t"]);
    Process::spawn(import.env("WAYBILL_STORE", "s3://bucket/waybill").envs(s3.options())).output().await.exits(0);
    assert_eq!(lab.count("t").await, 2);

    let on_s3 = async |args: &[&str]| {
        let mut command = lab.command(args);
        Process::spawn(command.env("WAYBILL_STORE", "s3://bucket/waybill").envs(s3.options())).output().await
    };
    on_s3(&["export", "--query", "SELECT n + 10 AS n FROM t", "--output", "s3://bucket/out/t 1.csv"]).await.exits(0);
    assert_eq!(s3.curl(&[], "out/t%201.csv").await.unwrap().lines().collect::<Vec<_>>(), ["n", "11", "12"]);
    on_s3(&["import", "s3://bucket/out/t*.csv", "--table", "t"]).await.exits(0);
    on_s3(&["load", "s3://bucket/drop", "--accept=same_file"]).await.exits(0);
    assert_eq!(lab.row("SELECT count(*), max(n) FROM t").await, "6|12");
    on_s3(&["export", "--query", "SELECT 1 AS n", "--output", "s3://bucket/out/no #1?.csv"]).await.exits(0);
    assert_eq!(s3.curl(&[], "out/no%20%231%3F.csv").await.unwrap(), "n\n1\n");

    lab.sql("UPDATE waybill.sys_task SET finished_at = now() - interval '8 days'").await;
    until("retention", async || s3.curl(&["--head"], &key).await.is_none()).await;
    assert!(lab.stored("").is_empty());
}
