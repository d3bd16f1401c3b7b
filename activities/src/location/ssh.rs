//! OpenSSH's own client as the channel to an SFTP server. Keys, agents, certificates and `known_hosts` then mean what
//! they mean to `sftp`.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use percent_encoding::percent_decode_str;
use tempfile::TempPath;
use tokio::process::{Child, Command};
use url::Url;

use super::connection::outage;
use super::{secret_variable, variable};
use crate::error::{Result, ServiceError};

/// Of two values for an option the first counts, so no configuration file loosens these.
const OPTIONS: [&str; 14] = [
    "StrictHostKeyChecking=yes",
    "NoHostAuthenticationForLocalhost=no",
    "VerifyHostKeyDNS=no",
    "UpdateHostKeys=no",
    "ControlPath=none",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "RemoteCommand=none",
    "RequestTTY=no",
    "NumberOfPasswordPrompts=1",
    "ConnectTimeout=20",
    "ServerAliveInterval=15",
    "LogLevel=ERROR",
];

pub(super) struct Ssh {
    pub process: Child,
    password_variable: String,
    _askpass: Option<TempPath>,
}

impl Ssh {
    pub fn start(url: &Url) -> Result<Self> {
        let (mut ssh, password_variable) = (Command::new("ssh"), secret_variable(url));
        ssh.args(OPTIONS.map(|option| format!("-o{option}")));
        ssh.args(variable("WAYBILL_SSH_KNOWN_HOSTS").map(|file| format!("-oUserKnownHostsFile=\"{file}\"")));
        ssh.args(variable("WAYBILL_SSH_KEY").map(|file| format!("-i{file}")));
        ssh.args(url.port().map(|port| format!("-p{port}")));
        if !url.username().is_empty() {
            ssh.arg(format!("-l{}", percent_decode_str(url.username()).decode_utf8_lossy()));
        }
        let askpass = variable(&password_variable).map(|_| askpass(&password_variable)).transpose()?;
        match &askpass {
            Some(program) => ssh
                .args(["-oBatchMode=no", "-oPreferredAuthentications=password,keyboard-interactive"])
                .env("SSH_ASKPASS", program)
                .env("SSH_ASKPASS_REQUIRE", "force"),
            None => ssh.arg("-oBatchMode=yes"),
        };
        ssh.args(["-s", "--", url.host_str().unwrap_or_default().trim_matches(['[', ']']), "sftp"]);
        ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let process = ssh.spawn().map_err(|cause| ServiceError::invalid(message!(ssh_missing, cause)))?;
        Ok(Self { process, password_variable, _askpass: askpass })
    }

    /// Why no session came about.
    pub async fn failure(mut self) -> ServiceError {
        let _ = self.process.start_kill();
        let said = self.process.wait_with_output().await.map(|output| output.stderr).unwrap_or_default();
        let said = String::from_utf8_lossy(&said);
        let last_line = said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("no answer").trim();
        match () {
            _ if said.contains("IDENTIFICATION HAS CHANGED") => ServiceError::invalid(message!(ssh_host_changed)),
            _ if said.contains("Host key verification failed") => ServiceError::invalid(message!(ssh_host_unknown)),
            _ if said.contains("Permission denied") || said.contains("authentication failures") => {
                ServiceError::invalid(message!(ssh_denied, variable = self.password_variable))
            }
            _ => outage(last_line.to_owned()),
        }
    }
}

/// `ssh` takes a password only from a terminal or a program. This one holds none, and prints the variable.
fn askpass(variable: &str) -> std::io::Result<TempPath> {
    let mut script =
        tempfile::Builder::new().prefix("waybill-").permissions(PermissionsExt::from_mode(0o700)).tempfile()?;
    writeln!(script, "#!/bin/sh\nprintf '%s\\n' \"${variable}\"")?;
    Ok(script.into_temp_path())
}
