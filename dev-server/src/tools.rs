//! Finds the servers' programs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::install::{self, Package};
use crate::process::Account;
use crate::{Context, Notice, Result, files};

const OLDEST_POSTGRES: u32 = 15;

/// The tools folder that every user can reach.
const SYSTEM_TOOLS: &str = "/var/cache/waybill/tools";

/// Conda writes the installation's path into binaries, where there is room for 255 bytes.
const LONGEST_TOOLS_PATH: usize = 200;

/// Where packages put programs outside `PATH`: a folder, how the names in it start, and the way on from each of them.
const PACKAGE_FOLDERS: &[(&str, &str, &str)] = &[
    ("/usr/lib/postgresql", "", "bin"),
    ("/usr", "pgsql-", "bin"),
    ("/usr/libexec", "postgresql", ""),
    ("/usr/local", "pgsql", "bin"),
    ("/usr/local/opt", "postgresql", "bin"),
    ("/opt/homebrew/opt", "postgresql", "bin"),
    ("/Applications/Postgres.app/Contents/Versions", "", "bin"),
];

/// Finds the servers' programs, and installs those that are missing.
#[derive(Clone, Debug)]
pub struct Tools {
    home: PathBuf,
    pub(crate) program: PathBuf,
}

impl Tools {
    /// Missing programs go under `home`. `program` is a binary that calls [`supervise_if_asked`](crate::supervise_if_asked).
    pub fn new(home: &Path, program: &Path) -> Result<Self> {
        let program = which::which(program).map_err(std::io::Error::other).doing("run", program.display())?;
        Ok(Self { home: files::absolute(home)?, program: files::absolute(&program)? })
    }

    /// The path of the `temporal` command.
    pub async fn temporal(&self) -> Result<PathBuf> {
        self.find_temporal(&log).await
    }

    /// The path of `psql`.
    pub async fn psql(&self) -> Result<PathBuf> {
        Ok(self.find_postgres(None, &log).await?.join("psql"))
    }

    pub(crate) async fn find_temporal(&self, notice: Notice<'_>) -> Result<PathBuf> {
        let find = || self.candidates("temporal").next();
        install::unless_found(Package::Temporal, find, &self.home.join("tools"), &self.program, notice).await
    }

    /// The folder of PostgreSQL's programs, of the given major version or else of any that Waybill supports.
    pub(crate) async fn find_postgres(&self, major: Option<u32>, notice: Notice<'_>) -> Result<PathBuf> {
        let account = Account::for_postgres();
        let reachable = |path: &PathBuf| account.is_none_or(|account| account.can_reach(path));
        let suits = |found: u32| major.map_or(found >= OLDEST_POSTGRES, |major| found == major);
        let find = || {
            let mut binaries =
                self.candidates("postgres").filter_map(|path| path.canonicalize().ok()).filter(reachable);
            let binary = binaries
                .find(|binary| binary.with_file_name("initdb").exists() && major_version(binary).is_some_and(suits))?;
            binary.parent().map(Path::to_owned)
        };
        let fits = |folder: &PathBuf| reachable(folder) && folder.as_os_str().len() <= LONGEST_TOOLS_PATH;
        let folder = self.tools_folders().find(fits).unwrap_or_else(|| SYSTEM_TOOLS.into());
        install::unless_found(Package::Postgres(major), find, &folder, &self.program, notice).await
    }

    fn tools_folders(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let cache = dirs::cache_dir().map(|cache| cache.join("waybill/tools"));
        [Some(self.home.join("tools")), cache, Some(SYSTEM_TOOLS.into())].into_iter().flatten()
    }

    /// Every executable of that name, the preferred one first.
    fn candidates(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        for tools in self.tools_folders() {
            folders.push(tools.join("bin"));
            let prefixes = newest_first(&tools, "").into_iter().filter(|prefix| !install::is_unfinished(prefix));
            folders.extend(prefixes.map(|prefix| prefix.join("bin")));
        }
        for (parent, start, rest) in PACKAGE_FOLDERS {
            folders.extend(newest_first(parent.as_ref(), start).into_iter().map(|prefix| prefix.join(rest)));
        }
        folders.extend(dirs::home_dir().map(|home| home.join(".temporalio/bin")));
        folders.into_iter().filter_map(move |folder| which::which(files::absolute(&folder).ok()?.join(name)).ok())
    }
}

/// The notice of callers that have no user to tell.
pub(crate) fn log(line: &str) {
    tracing::info!("{line}");
}

/// The entries of `parent` whose names begin with `start`. Their names end in versions, so the last is the newest.
fn newest_first(parent: &Path, start: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(start))
        .map(|entry| entry.path())
        .collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

/// Reads 15 from `postgres (PostgreSQL) 15.4`.
fn major_version(binary: &Path) -> Option<u32> {
    let output = Command::new(binary).arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    text.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
}
