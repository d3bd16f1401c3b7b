//! SFTP, as OpenSSH serves it to the user who runs the tests.

use std::path::PathBuf;

use tokio::process::Command;
use waybill_tests::{Process, Rig, until};

use super::{Variables, free_port, listens, run, try_folder, variables};

/// Makes a key with no passphrase, and returns its file and its public half.
pub(super) async fn make_key(rig: &Rig, name: &str) -> (PathBuf, String) {
    let key = rig.folder().join(name);
    Process::spawn(Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(&key))
        .output()
        .await
        .exits(0);
    (key.clone(), std::fs::read_to_string(key.with_extension("pub")).unwrap())
}

/// Returns the server, the URL of an empty folder, and what a client needs.
async fn serve(rig: &Rig) -> (Process, String, Variables) {
    let (port, (host_key, host), (key, public)) =
        (free_port(), make_key(rig, "host").await, make_key(rig, "client").await);
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {}\nAuthorizedKeysFile {}\nStrictModes no\nPidFile none
         PasswordAuthentication no\nKbdInteractiveAuthentication no\nSubsystem sftp internal-sftp\nForceCommand internal-sftp",
        host_key.display(),
        rig.file("authorized_keys", public).display(),
    );
    // Only a server that root runs needs this.
    let _ = std::fs::create_dir("/run/sshd");
    assert!(std::path::Path::new("/usr/sbin/sshd").exists(), "install OpenSSH's server");
    let server =
        Process::spawn(Command::new("/usr/sbin/sshd").args(["-D", "-e", "-f"]).arg(rig.file("sshd_config", config)));
    listens(port).await;
    std::fs::create_dir(rig.folder().join("partner")).unwrap();
    let known_hosts = rig.file("known hosts", format!("[127.0.0.1]:{port} {host}"));
    let client =
        [("WAYBILL_SSH_KEY", key.to_str().unwrap()), ("WAYBILL_SSH_KNOWN_HOSTS", known_hosts.to_str().unwrap())];
    (server, format!("sftp://127.0.0.1:{port}{}/partner/", rig.folder().display()), variables(client))
}

#[tokio::test]
async fn a_folder_is_a_source_and_a_destination() {
    let rig = Rig::new().await;
    let (_server, folder, client) = serve(&rig).await;
    try_folder(&rig, &client, &folder, true).await;
    let mut left: Vec<_> = rig.folder().join("partner").read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["done", "numbers.csv"]);
}

#[tokio::test]
async fn the_host_s_key_is_always_checked_and_an_agent_can_log_in() {
    let rig = Rig::new().await;
    let (server, folder, client) = serve(&rig).await;
    rig.file("partner/t.csv", "n\n1\n");
    let schema = async |client: &Variables| run(&rig, client, &["schema", &format!("{folder}t.csv")]).await;
    schema(&client).await.exits(0);

    let (hosts_only, socket) = (client[1..].to_vec(), rig.folder().join("agent"));
    schema(&hosts_only).await.exits(1).says("refuses the login");
    let _agent = Process::spawn(Command::new("ssh-agent").args(["-D", "-a"]).arg(&socket));
    until("the agent", async || socket.exists()).await;
    Process::spawn(Command::new("ssh-add").arg(&client[0].1).env("SSH_AUTH_SOCK", &socket)).output().await.exits(0);
    schema(&[hosts_only, variables([("SSH_AUTH_SOCK", socket.to_str().unwrap())])].concat()).await.exits(0);

    let known = std::fs::read_to_string(&client[1].1).unwrap();
    rig.file("known hosts", format!("{} {}", known.split(' ').next().unwrap(), make_key(&rig, "other").await.1));
    schema(&client).await.exits(1).says("is not the one in known_hosts");
    rig.file("known hosts", "");
    schema(&client).await.exits(1).says("is not in known_hosts");
    assert_eq!(std::fs::read_to_string(&client[1].1).unwrap(), "");
    server.signal(nix::sys::signal::Signal::SIGTERM);
    server.output().await;
    schema(&client).await.exits(1).says("Connection refused");
}
