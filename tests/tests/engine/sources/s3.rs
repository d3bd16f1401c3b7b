//! S3, as SeaweedFS serves it.

use std::net::TcpListener;
use std::path::PathBuf;

use futures::TryStreamExt;
use tokio::process::Command;
use waybill::{ResultFile, Submission};
use waybill_tests::{Process, Rig, Worker, scripted, until};

use super::sftp::make_key;
use super::{free_port, listens, run, try_folder, variables};
use crate::lab::{Lab, script, tally};

struct S3 {
    endpoint: String,
    /// The same objects over plain HTTP, for the test to look at and tamper with.
    files: String,
    filer: String,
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
        let identity = r#"{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
                           "credentials": [{"accessKey": "test-key", "secretKey": "test-secret"}]}"#;
        rig.file("s3.json", format!(r#"{{"identities": [{identity}]}}"#));
        Self::with_access(rig, "-s3.config=s3.json").await
    }

    async fn with_access(rig: &Rig, access: &str) -> Self {
        let listeners: Vec<_> = (0..8).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let ports: Vec<_> = listeners.into_iter().map(|listener| listener.local_addr().unwrap().port()).collect();

        std::fs::create_dir(rig.folder().join("s3")).unwrap();
        let mut command = Command::new(weed());
        command.current_dir(rig.folder()).args([
            "server",
            "-dir=s3",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3",
            access,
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
        let s3 = Self {
            endpoint,
            files,
            filer: format!("127.0.0.1:{}.{}", ports[2], ports[3]),
            _server: Process::spawn(&mut command),
        };
        until("SeaweedFS to take a file", async || s3.curl(&["-F", "file=ready"], "ready").await.is_some()).await;
        listens(ports[0]).await;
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
    assert_eq!(tally(&lab.retry(&task).await), "failed 1 0 1");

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
    let on_s3 = async |args: &[&str]| {
        let mut command = lab.command(args);
        Process::spawn(command.env("WAYBILL_STORE", "s3://bucket/waybill").envs(s3.options())).output().await
    };
    on_s3(&["import", "s3://bucket/drop/t.csv", "--table", "t"]).await.exits(0);
    assert_eq!(lab.count("t").await, 2);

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

#[tokio::test]
async fn a_bucket_is_a_source_and_a_destination() {
    let rig = Rig::new().await;
    let s3 = S3::start(&rig).await;
    try_folder(&rig, &variables(s3.options()), "s3://bucket/partner/", true).await;
}

/// Google's XML interface is S3's in all but its copies, which this server therefore cannot make.
#[tokio::test]
async fn the_client_of_google_s_buckets_lists_reads_and_writes() {
    let rig = Rig::new().await;
    let s3 = S3::with_access(&rig, "-s3.iam=false").await;
    let account = r#"{"private_key": "", "private_key_id": "", "client_email": "", "disable_oauth": true}"#;
    let google = variables([
        ("GOOGLE_BASE_URL", &s3.endpoint),
        ("GOOGLE_SERVICE_ACCOUNT_KEY", account),
        ("GOOGLE_SKIP_SIGNATURE", "true"),
        ("GOOGLE_ALLOW_HTTP", "true"),
        ("WAYBILL_STORE", "gs://bucket/store"),
    ]);
    try_folder(&rig, &google, "gs://bucket/partner/", false).await;
    assert!(rig.stored("").is_empty());
}

/// OpenSSH knows only the passwords of the machine's own accounts, so this is SeaweedFS's SFTP server.
#[tokio::test]
async fn sftp_takes_the_password_of_that_account_from_the_environment() {
    let (rig, port) = (Rig::new().await, free_port());
    let (s3, (key, public)) = (S3::start(&rig).await, make_key(&rig, "host").await);
    s3.curl(&["-F", "file=price\n1"], "t.csv").await.unwrap();
    rig.file(
        "users.json",
        r#"[{"Username": "ann", "Password": "hush '$x", "HomeDir": "/buckets/bucket", "Permissions": {"/": ["*"]}}]"#,
    );
    let mut server = Command::new(weed());
    server.args([
        "sftp",
        "-ip.bind=127.0.0.1",
        "-userStoreFile=users.json",
        "-localSocket=sftp.sock",
        "-authMethods=password",
    ]);
    server.args([format!("-port={port}"), format!("-filer={}", s3.filer), format!("-sshPrivateKey={}", key.display())]);
    let _server = Process::spawn(server.current_dir(rig.folder()));
    listens(port).await;
    rig.file("known_hosts", format!("[127.0.0.1]:{port} {public}"));
    let schema = async |name, password| {
        let client = variables([("WAYBILL_SSH_KNOWN_HOSTS", "known_hosts"), (name, password)]);
        run(&rig, &client, &["schema", &format!("sftp://ann@127.0.0.1:{port}/~/t.csv")]).await
    };
    assert!(schema("WAYBILL_PASSWORD_ANN_127_0_0_1", "hush '$x").await.exits(0).stdout.contains("price"));
    schema("WAYBILL_PASSWORD_ANN_127_0_0_1", "hush").await.exits(1).says("refuses the login");
    schema("WAYBILL_PASSWORD_BOB_127_0_0_1", "hush '$x").await.exits(1).says("WAYBILL_PASSWORD_ANN_127_0_0_1");
}
