//! Azure Blob Storage, as Azurite serves it.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tokio::process::Command;
use waybill_tests::{Process, Rig};

use super::{free_port, listens, run, try_folder, variables};

/// Which is its own spelling in Base64.
const KEY: &str = "hushhushhushhush";

/// Installed once in the user's cache. Later versions send telemetry, or need a later Node.js.
fn azurite() -> PathBuf {
    let prefix = dirs::cache_dir().unwrap().join("waybill/azurite");
    let program = prefix.join("node_modules/.bin/azurite-blob");
    if !program.exists() {
        let mut install = std::process::Command::new("npm");
        install.args(["install", "--silent", "--ignore-scripts", "azurite@3.33.0", "--prefix"]).arg(prefix);
        assert!(install.status().expect("put npm on PATH").success(), "Azurite cannot be installed");
    }
    program
}

async fn create_container(endpoint: &str, name: &str) {
    let date = chrono::Utc::now().format("%a, %d %b %Y %T GMT").to_string();
    let request = format!(
        "PUT{}x-ms-date:{date}\nx-ms-version:2021-12-02\n/test/test/{name}\nrestype:container",
        "\n".repeat(12)
    );
    let mac = Hmac::<Sha256>::new_from_slice(&BASE64_STANDARD.decode(KEY).unwrap()).unwrap().chain_update(request);
    let signature = BASE64_STANDARD.encode(mac.finalize().into_bytes());
    let headers = [
        format!("x-ms-date: {date}"),
        "x-ms-version: 2021-12-02".into(),
        format!("Authorization: SharedKey test:{signature}"),
    ];
    let mut curl = Command::new("curl");
    curl.args([
        "--silent",
        "--fail-with-body",
        "--noproxy",
        "*",
        "-XPUT",
        &format!("{endpoint}/{name}?restype=container"),
    ]);
    Process::spawn(curl.args(headers.map(|header| format!("-H{header}")))).output().await.exits(0);
}

#[tokio::test]
async fn a_container_is_a_source_a_destination_and_the_store() {
    let (rig, port) = (Rig::new().await, free_port());
    let mut server = Command::new(azurite());
    server.args([
        "--blobHost",
        "127.0.0.1",
        "--blobPort",
        &port.to_string(),
        "--inMemoryPersistence",
        "--skipApiVersionCheck",
        "--silent",
    ]);
    let _server = Process::spawn(server.env("AZURITE_ACCOUNTS", format!("test:{KEY}")).current_dir(rig.folder()));
    listens(port).await;
    let endpoint = format!("http://127.0.0.1:{port}/test");
    create_container(&endpoint, "drop").await;
    let with = |key: (&str, &str)| {
        let account = ("AZURE_STORAGE_ACCOUNT_NAME", "test");
        variables([
            key,
            account,
            ("AZURE_ENDPOINT", &endpoint),
            ("AZURE_ALLOW_HTTP", "true"),
            ("WAYBILL_STORE", "az://drop/store"),
        ])
    };
    try_folder(&rig, &with(("AZURE_STORAGE_ACCOUNT_KEY", KEY)), "az://drop/partner/", true).await;
    assert!(rig.stored("").is_empty());

    let wrong = with(("AZURE_STORAGE_SAS_KEY", "sv=2021-12-02&sp=rl&sr=c&se=2099-01-01&sig=hush"));
    run(&rig, &wrong, &["feed", "run", "f"]).await.exits(4);
    run(&rig, &wrong, &["import", "az://drop/partner/numbers.csv", "--table", "numbers"])
        .await
        .exits(1)
        .says("the store ");
}
