//! The step between `fork` and a server's `exec`. It is a run of the program itself, since `pre_exec` is unsafe.

use std::{
    convert::Infallible,
    env,
    ffi::OsString,
    fs::File,
    io::ErrorKind,
    os::{fd::AsRawFd, unix::process::CommandExt},
    path::PathBuf,
    process::Command,
};

use nix::{
    fcntl::{FcntlArg, FdFlag, fcntl},
    sys::stat::{Mode, umask},
    unistd,
};
use serde::{Deserialize, Serialize};

use crate::{
    ROLE,
    account::Account,
    error::{Context, Result},
};

/// An argument that starts with this is a path in the server's folder, which the launcher spells so that the server can
/// reach it.
pub(crate) const IN_FOLDER: &str = "{folder}/";

/// What the launcher is told, as the value of [`ROLE`]. Its arguments are the command, and it starts in the folder.
#[derive(Deserialize, Serialize)]
pub(crate) struct Orders {
    pub parent: i32,
    pub death_signal: i32,
    pub account: Option<Account>,
}

pub(crate) fn run(orders: &str) -> Result<Infallible> {
    let orders: Orders = serde_json::from_str(orders).doing("understand", ROLE)?;
    unistd::setsid().doing("leave", "the terminal's session")?;
    // What root installs must be readable by PostgreSQL's user.
    umask(Mode::from_bits_truncate(0o022));

    // The server and its children inherit this lock, so it is free exactly when all of them are gone.
    let mut path = env::current_dir().doing("find", "the server's folder")?;
    let folder = File::open(".").doing("open", path.display())?;
    folder.lock().doing("lock", path.display())?;
    fcntl(&folder, FcntlArg::F_SETFD(FdFlag::empty())).doing("pass on", path.display())?;

    let mut arguments = env::args_os().skip(1);
    let binary = PathBuf::from(arguments.next().unwrap_or_default());
    let mut command = Command::new(&binary);
    if let Some(account) = orders.account {
        if cfg!(target_os = "linux") {
            // A path through a descriptor needs no permission on the folders above it.
            path = format!("/proc/self/fd/{}", folder.as_raw_fd()).into();
        }
        command.current_dir("/");
        become_user(account).doing("become the user", account.uid)?;
    }
    command.env_remove(ROLE).args(arguments.map(|argument| {
        let name = argument.to_str().and_then(|text| text.strip_prefix(IN_FOLDER));
        name.map(|name| OsString::from(path.join(name))).unwrap_or(argument)
    }));

    // Only now, as a change of user clears it.
    #[cfg(target_os = "linux")]
    nix::sys::signal::Signal::try_from(orders.death_signal)
        .and_then(nix::sys::prctl::set_pdeathsig)
        .doing("set", "the parent-death signal")?;
    let parent_lives = unistd::getppid().as_raw() == orders.parent;
    Err(if parent_lives { command.exec() } else { ErrorKind::Interrupted.into() }).doing("run", binary.display())
}

fn become_user(account: Account) -> nix::Result<()> {
    #[cfg(not(target_vendor = "apple"))]
    unistd::setgroups(&[])?;
    unistd::setgid(account.gid.into())?;
    unistd::setuid(account.uid.into())
}
