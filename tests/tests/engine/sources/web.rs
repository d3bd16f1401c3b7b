//! One file on a web server.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::process::Command;
use waybill_tests::{Process, Rig};

use super::{free_port, listens, run, variables};

/// Serves these bytes to a request that has both secrets, and returns the URL.
async fn serve(answer: Arc<Mutex<&'static str>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1/prices.csv?key=hush/*", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut request = Vec::new();
            while !request.ends_with(b"\r\n\r\n") && client.read_buf(&mut request).await.is_ok_and(|read| read > 0) {}
            let request = String::from_utf8_lossy(&request);
            let is_allowed = request.contains("?key=hush/* ") && request.contains("Bearer hush-too");
            let answer = if is_allowed { *answer.lock().unwrap() } else { "403 Forbidden\r\n\r\n" };
            let _ = client.write_all(format!("HTTP/1.0 {answer}").as_bytes()).await;
        }
    });
    url
}

#[tokio::test]
async fn a_url_is_read_by_commands_jobs_and_feeds_and_its_secrets_stay_out_of_the_ledger() {
    let (rig, answer) = (Rig::new().await, Arc::new(Mutex::new("200 OK\r\n\r\nsku,n\nA,1\n")));
    let (url, header) =
        (serve(answer.clone()).await, variables([("WAYBILL_AUTHORIZATION_127_0_0_1", "Bearer hush-too")]));
    rig.sql("CREATE TABLE prices (sku text PRIMARY KEY, n int)").await;
    rig.config(&format!(
        "kinds.k = {{ table = 'prices', mode = 'upsert' }}\njobs.j.steps = [{{ kind = 'k', file = '{url}' }}]"
    ));
    let waybill = async |args: &[&str]| run(&rig, &header, args).await;
    waybill(&["migrate"]).await.exits(0);
    let kinds = rig.file("kinds.toml", std::fs::read(rig.folder().join("waybill.toml")).unwrap());
    let _worker = Process::spawn(rig.command(&["worker"]).envs(header.clone()).env("WAYBILL_CONFIG", &kinds));
    assert_eq!(waybill(&["submit", "k", &url, "--json"]).await.exits(0).task().source_name, "prices.csv");
    waybill(&["job", "run", "j"]).await.exits(0);
    run(&rig, &Vec::new(), &["submit", "k", &url])
        .await
        .exits(1)
        .says("403 Forbidden")
        .says("WAYBILL_AUTHORIZATION_127_0_0_1");
    waybill(&["export", "--table", "prices", "--format", "csv", "--output", &url]).await.exits(1).says("only be read");

    rig.config(&format!("{}\nfeeds.f = {{ from = '{url}', kind = 'k' }}", std::fs::read_to_string(kinds).unwrap()));
    for (next, code, loads, n) in [
        ("200 OK\r\n\r\nsku,n\nA,2\n", 0, 1, "2"),
        ("200 OK\r\n\r\nsku,n\nA,2\n", 0, 1, "2"),
        ("200 OK\r\nContent-Length: 11\r\n\r\nsku,n\nA,3", 4, 1, "2"),
        ("503 Service Unavailable\r\n\r\n", 4, 1, "2"),
        ("302 Found\r\nLocation: ftp://127.0.0.1/\r\n\r\n", 4, 1, "2"),
        ("404 Not Found\r\n\r\n", 0, 1, "2"),
        ("503 Service Unavailable\r\n\r\n", 1, 1, "2"),
        ("200 OK\r\nETag: \"b\"\r\n\r\nsku,n\nA,3\n", 0, 2, "3"),
        ("200 OK\r\nETag: \"b\"\r\n\r\nnot read again", 0, 2, "3"),
        ("200 OK\r\nETag: \"c\"\r\n\r\nsku,n\nA,2\n", 0, 3, "2"),
    ] {
        *answer.lock().unwrap() = next;
        waybill(&["feed", "run", "f"]).await.exits(code);
        assert_eq!(
            (rig.count("waybill.sys_feed_file").await, &*rig.row("SELECT n FROM prices").await),
            (loads, n),
            "{next}"
        );
        assert_eq!(rig.count("waybill.sys_feed f WHERE f::text LIKE '%hush%'").await, 0);
    }
    assert_eq!(rig.count("waybill.sys_task t WHERE t::text LIKE '%hush%'").await, 0);
}

#[tokio::test]
async fn the_server_s_certificate_is_checked() {
    let (rig, port) = (Rig::new().await, free_port());
    let openssl =
        |arguments: &str| Process::spawn(Command::new("openssl").args(arguments.split(' ')).current_dir(rig.folder()));
    for name in ["server", "stranger"] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.pem -subj /CN={name} \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        );
        openssl(&request).output().await.exits(0);
    }
    let _server = openssl(&format!("s_server -WWW -accept 127.0.0.1:{port} -cert server.pem -key server.key"));
    listens(port).await;
    rig.file("t.csv", "price\n1\n");
    let url = format!("https://127.0.0.1:{port}/t.csv");
    let schema = async |root| {
        run(&rig, &variables([("SSL_CERT_FILE", root), ("SSL_CERT_DIR", "none")]), &["schema", &url]).await
    };
    assert!(schema("server.pem").await.exits(0).stdout.contains("price"));
    schema("stranger.pem").await.exits(1).says("certificate");
}
