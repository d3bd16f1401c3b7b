//! PgBouncer in transaction mode, and TLS. `.ci/servers` installs the programs.

use std::net::TcpListener;

use nix::sys::signal::Signal;
use tempfile::TempDir;
use tokio::process::Command;
use url::Url;
use waybill_tests::{Process, Rig, until};

use crate::stage::{Crew, Imports, Point, Servers};
use crate::zones;

struct PgBouncer {
    url: String,
    _process: Process,
}

impl PgBouncer {
    /// With few connections to PostgreSQL, so that each one serves many clients.
    async fn start(program: &str, rig: &Rig, settings: &str) -> Self {
        let mut url = Url::parse(&rig.database_url).unwrap();
        let (server_port, password) = (url.port().unwrap(), url.password().unwrap());
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let users = rig.file("users.txt", format!("\"postgres\" \"{password}\"\n"));
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={server_port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = {}\n\
             pool_mode = transaction\ndefault_pool_size = 4\n{settings}",
            users.display()
        );
        let mut command = Command::new(which::which(program).expect("PgBouncer is missing: `.ci/servers` installs it"));
        if nix::unistd::Uid::effective().is_root() {
            command.args(["--user", "nobody"]);
        }
        let process = Process::spawn(command.arg("--quiet").arg(rig.file("pgbouncer.ini", config)));
        until("PgBouncer", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;
        url.set_port(Some(port)).unwrap();
        Self { url: url.into(), _process: process }
    }
}

#[tokio::test]
async fn everything_works_through_pgbouncer_in_transaction_mode() {
    let mut rig = Rig::new().await;
    // Each transaction gets another connection than the one before.
    let pooler = PgBouncer::start("pgbouncer", &rig, "max_prepared_statements = 200\nserver_round_robin = 1").await;
    rig.database_url.clone_from(&pooler.url);
    let (imports, mut crew) = (Imports::new(rig, "lanes = 2").await, Crew::default());
    let rig = &imports.rig;

    let caught = crew.catch(&imports, 1000, Point::Copy).await;
    let frozen = crew.take(&caught).unwrap();
    frozen.signal(Signal::SIGSTOP);
    crew.fill(rig, 2).await;
    for id in futures::future::join_all((0..4).map(|_| imports.submit(800))).await {
        imports.verify(id).await;
    }
    let id = imports.verify(caught.task).await.id;
    frozen.signal(Signal::SIGCONT);
    drop(caught);
    frozen.stop().await;
    imports.verify(id).await;

    rig.sql(
        "CREATE TYPE colour AS ENUM ('red', 'blue');
         CREATE TABLE parts (id integer PRIMARY KEY, colour colour, made timestamptz, weight float8);
         INSERT INTO parts VALUES (1, 'red')",
    )
    .await;
    rig.file("parts.csv", "id,colour,made,weight\n1,blue,2024-01-31 10:00,0.30000000000000004\n2,red,,\n");
    rig.cli(&["check", "parts.csv", "--table", "parts", "--mode", "upsert"]).await.exits(0);
    let upsert = ["import", "parts.csv", "--table", "parts", "--mode", "upsert", "--undoable", "--json"];
    let task = rig.cli(&upsert).await.exits(0).task();
    assert_eq!((task.inserted, task.updated), (1, 1));
    rig.cli(&["export", "--table", "parts", "--output", "out.csv", "--raw"]).await.exits(0);
    assert!(std::fs::read_to_string(rig.folder().join("out.csv")).unwrap().contains("0.30000000000000004"));
    rig.cli(&["undo", &task.id.to_string()]).await.exits(0);
    assert_eq!(rig.rows("SELECT * FROM parts").await, ["1|red||"]);
    rig.cli(&["blank", "--kind", "load", "--output", "blank.xlsx"]).await.exits(0);
}

#[tokio::test]
async fn the_servers_time_zone_holds_behind_pgbouncer() {
    let mut servers = Servers::start().await;
    servers.postgres.stop().await;
    servers.postgres.set("timezone", "Asia/Shanghai").start().await.unwrap();
    let mut rig = servers.rig().await;
    zones::prepare(&rig).await;
    let pooler = PgBouncer::start("pgbouncer", &rig, "max_prepared_statements = 200\nserver_round_robin = 1").await;
    rig.database_url.clone_from(&pooler.url);
    let _worker = rig.spawn(&["worker"]);
    for _ in 0..3 {
        assert_eq!(zones::imported_noon(&rig).await, "04:00");
    }
}

#[tokio::test]
async fn a_pooler_that_mixes_up_prepared_statements_is_refused_by_name() {
    for (program, settings) in [("pgbouncer-1.18", ""), ("pgbouncer", "max_prepared_statements = 0")] {
        let mut rig = Rig::new().await;
        let pooler = PgBouncer::start(program, &rig, settings).await;
        rig.database_url.clone_from(&pooler.url);
        for command in ["migrate", "worker"] {
            rig.cli(&[command]).await.exits(1).says("PgBouncer 1.21 or later with max_prepared_statements");
        }
    }
}

#[tokio::test]
async fn an_old_pgbouncer_works_in_session_mode() {
    let mut rig = Rig::new().await;
    let pooler = PgBouncer::start("pgbouncer-1.18", &rig, "pool_mode = session\ndefault_pool_size = 40").await;
    rig.database_url.clone_from(&pooler.url);
    let (imports, mut crew) = (Imports::new(rig, "").await, Crew::default());
    crew.fill(&imports.rig, 1).await;
    imports.verify(imports.submit(300).await).await;
}

/// Makes `NAME.crt`, which has signed a certificate for 127.0.0.1 in `server.crt`.
async fn issue_certificate(folder: &TempDir, authority: &str) {
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    for arguments in [
        format!("{new} -subj /CN={authority} -keyout {authority}.key -out {authority}.crt"),
        format!(
            "{new} -subj /CN=server -keyout server.key -out server.crt -CA {authority}.crt -CAkey {authority}.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        ),
    ] {
        let mut openssl = Command::new("openssl");
        Process::spawn(openssl.args(arguments.split(' ')).current_dir(folder)).output().await.exits(0);
    }
}

#[tokio::test]
async fn tls_to_postgresql_carries_an_import_and_verifies_the_certificate() {
    let (mut servers, folder) = (Servers::start().await, TempDir::new().unwrap());
    issue_certificate(&folder, "stranger").await;
    issue_certificate(&folder, "trusted").await;
    let postgres = &mut servers.postgres;
    postgres.stop().await;
    for name in ["server.crt", "server.key"] {
        postgres.write_file(name, &std::fs::read(folder.path().join(name)).unwrap()).unwrap();
    }
    postgres.write_file("pg_hba.conf", b"hostssl all all 127.0.0.1/32 scram-sha-256\n").unwrap();
    postgres.set("ssl", "on").start().await.unwrap();
    let plain = postgres.url();
    let trusting = |name| format!("{plain}?sslmode=verify-full&sslrootcert={}/{name}.crt", folder.path().display());

    let imports = Imports::new(Rig::on(&trusting("trusted"), &servers.temporal.address()).await, "").await;
    let _worker = imports.rig.spawn(&["worker"]);
    imports.verify(imports.submit(5000).await).await;
    for (url, cause) in [(trusting("stranger"), "certificate"), (format!("{plain}?sslmode=disable"), "no encryption")] {
        let refused = Process::spawn(imports.rig.command(&["list"]).env("DATABASE_URL", url)).output().await;
        refused.exits(1).says("cannot connect to PostgreSQL").says(cause);
    }

    // The system trusts the server's authority, which counts only where the URL names no other.
    let stranger = folder.path().join("stranger.crt");
    for (query, code) in [
        ("sslrootcert=system".to_owned(), 0),
        ("sslmode=verify-full".to_owned(), 0),
        (format!("sslmode=require&sslrootcert={}", stranger.display()), 1),
        (format!("sslmode=verify-ca&sslrootcert={}", stranger.display()), 1),
        ("sslmode=require&channel_binding=require".to_owned(), 1),
    ] {
        let mut list = imports.rig.command(&["list"]);
        list.env("DATABASE_URL", format!("{plain}?{query}")).env("SSL_CERT_FILE", folder.path().join("trusted.crt"));
        Process::spawn(&mut list).output().await.exits(code);
    }
}

#[tokio::test]
async fn the_servers_time_zone_holds_with_a_client_certificate_and_on_a_unix_socket() {
    let (mut servers, folder, sockets) = (Servers::start().await, TempDir::new().unwrap(), TempDir::new().unwrap());
    issue_certificate(&folder, "trusted").await;
    let mut rig = servers.rig().await;
    zones::prepare(&rig).await;
    let postgres = &mut servers.postgres;
    postgres.stop().await;
    for name in ["server.crt", "server.key", "trusted.crt"] {
        postgres.write_file(name, &std::fs::read(folder.path().join(name)).unwrap()).unwrap();
    }
    let rules = "hostssl all app 127.0.0.1/32 scram-sha-256 clientcert=verify-ca
                 local all app scram-sha-256
                 host all postgres 127.0.0.1/32 scram-sha-256";
    postgres.write_file("pg_hba.conf", rules.as_bytes()).unwrap();
    std::fs::set_permissions(&sockets, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    let (files, sockets) = (folder.path().display(), sockets.path().to_str().unwrap());
    postgres.set("ssl", "on").set("ssl_ca_file", "trusted.crt").set("unix_socket_directories", sockets);
    postgres.set("timezone", "Asia/Shanghai").start().await.unwrap();

    // The server's own certificate serves as the client's too.
    let certificates = format!("sslrootcert={files}/trusted.crt&sslcert={files}/server.crt&sslkey={files}/server.key");
    for (host, query) in [
        ("127.0.0.1", format!("sslmode=verify-full&{certificates}")),
        ("localhost", format!("sslmode=verify-ca&hostaddr=127.0.0.1&{certificates}")),
        ("127.0.0.1", format!("sslmode=require&{certificates}")),
        ("localhost", format!("host={sockets}")),
    ] {
        rig.database_url = format!("postgres://app:a%20p%40ss@{host}:{}/postgres?{query}", postgres.port());
        let worker = rig.spawn(&["worker"]);
        assert_eq!(zones::imported_noon(&rig).await, "04:00", "{query}");
        worker.signal(Signal::SIGTERM);
        worker.output().await.exits(0);
    }
}
