//! The files that users name by a path or a URL, and the servers that have them.

mod bucket;
mod connection;
mod disk;
mod sftp;
mod ssh;
mod web;

use std::fmt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use url::{Position, Url};

pub use self::connection::Connection;
pub use self::web::is_private;
use crate::error::{Result, ServiceError};

/// A file or a folder. It prints with no secret.
#[derive(Clone)]
pub struct Location {
    site: Site,
    path: PathBuf,
}

#[derive(Clone)]
enum Site {
    /// With the folder where a relative path starts.
    Disk(PathBuf),
    Bucket(Url),
    Sftp(Url),
    /// The whole URL, whose query may be secret.
    Web(Url),
}

impl Location {
    /// A relative path starts at `base`.
    pub fn of(written: &Path, base: &Path) -> Result<Self> {
        let on_disk = |path: &Path| Ok(Self { site: Site::Disk(base.into()), path: path.into() });
        let Some((text, scheme)) = written.to_str().and_then(|text| Some((text, scheme_of(text)?))) else {
            return on_disk(written);
        };
        let is_web = matches!(&*scheme, "http" | "https");
        // In a key or a path, `#` and `?` are letters like any other.
        let url = if is_web { Url::parse(text) } else { Url::parse(&text.replace('#', "%23").replace('?', "%3F")) };
        let url = url.map_err(|cause| ServiceError::invalid(message!(location_malformed, scheme, cause)))?;
        let path = PathBuf::from(&*percent_decode_str(url.path()).decode_utf8_lossy());
        let refusal = match &*scheme {
            _ if url.password().is_some() || (is_web && !url.username().is_empty()) => {
                message!(location_with_password, variable = secret_variable(&url))
            }
            "file" => match url.to_file_path() {
                Ok(path) => return on_disk(&path),
                Err(()) => message!(location_without_path, written = text),
            },
            // The parser has dropped them, and so would reach another file.
            _ if !is_web && text.split('/').any(|it| matches!(it, "." | "..")) => {
                message!(location_with_dots, written = text)
            }
            "s3" | "az" | "gs" => return Ok(Self { site: Site::Bucket(url), path }),
            "sftp" => return Ok(Self { site: Site::Sftp(url), path }),
            _ if web::is_private(&url) => return Ok(Self { site: Site::Web(url), path }),
            _ => message!(location_scheme, scheme),
        };
        Err(ServiceError::invalid(refusal))
    }

    /// Its path, if it is on this machine.
    pub fn on_disk(&self) -> Option<PathBuf> {
        if let Site::Disk(base) = &self.site { Some(base.join(&self.path)) } else { None }
    }

    pub fn is_web(&self) -> bool {
        matches!(self.site, Site::Web(_))
    }

    pub(crate) fn is_bucket(&self) -> bool {
        matches!(self.site, Site::Bucket(_))
    }

    /// Whether the times of its files come from a clock that may be set anyhow.
    pub(crate) fn has_foreign_clock(&self) -> bool {
        matches!(self.site, Site::Sftp(_))
    }

    pub fn name(&self) -> String {
        match (self.path.file_name(), &self.site) {
            (Some(name), _) => name.to_string_lossy().into_owned(),
            (None, Site::Disk(_)) => self.path.to_string_lossy().into_owned(),
            (None, Site::Bucket(url) | Site::Sftp(url) | Site::Web(url)) => url.host_str().unwrap_or_default().into(),
        }
    }

    pub(crate) fn is_pattern(&self) -> bool {
        !self.is_web() && self.name().contains('*')
    }

    pub(crate) fn folder(&self) -> Self {
        Self { site: self.site.clone(), path: self.path.parent().unwrap_or(&self.path).into() }
    }

    #[must_use]
    pub fn join(&self, name: &str) -> Self {
        Self { site: self.site.clone(), path: self.path.join(name) }
    }

    /// Whether a file of this name is meant. As in a shell, `*` matches no leading dot, with which uploads under way
    /// tend to be hidden.
    pub(crate) fn matcher(&self) -> impl Fn(&str) -> bool + use<> {
        let pattern = self.name();
        move |name| {
            let mut pieces = pattern.split('*');
            let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back().unwrap_or_default());
            let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
            let found =
                middle.and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1)));
            found.is_some() && (first.starts_with('.') || !name.starts_with('.'))
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.site {
            Site::Disk(_) => self.path.display().fmt(out),
            Site::Bucket(url) | Site::Sftp(url) | Site::Web(url) => {
                write!(out, "{}{}", &url[..Position::BeforePath], self.path.display())
            }
        }
    }
}

/// A name such as `notes:old.csv` is a path.
fn scheme_of(text: &str) -> Option<String> {
    let (scheme, rest) = text.split_once(':')?;
    let is_word =
        scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && scheme.chars().all(|c| c.is_ascii_alphanumeric());
    (is_word && (rest.starts_with("//") || (scheme == "file" && rest.starts_with('/')))).then(|| scheme.to_lowercase())
}

/// A web address in two: up to its query, and that query with its `?`.
pub(crate) fn split_query(written: &str) -> Option<(&str, &str)> {
    scheme_of(written).filter(|scheme| scheme.starts_with("http"))?;
    Some(written.split_at(written.find('?')?))
}

/// The variable is named after the account, so that a server is not sent another's secret. Accounts whose names differ
/// only in case or punctuation share one.
fn secret_variable(url: &Url) -> String {
    let (host, user) = (url.host_str().unwrap_or_default(), percent_decode_str(url.username()).decode_utf8_lossy());
    let name = match url.scheme() {
        "http" | "https" => format!("authorization_{host}"),
        _ if user.is_empty() => format!("password_{host}"),
        _ => format!("password_{user}_{host}"),
    };
    format!("WAYBILL_{}", name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(written: &str) -> String {
        Location::of(Path::new(written), Path::new("/base")).map_or_else(|error| error.to_string(), |it| it.to_string())
    }

    #[test]
    fn no_secret_of_a_url_is_shown() {
        assert_eq!(shown("https://example.com/a%20b.csv?token=hush#x"), "https://example.com/a b.csv");
        for written in
            ["sftp://ann:hush@x.example/a", "https://hush@example.com/a", "ftp://a:hush@b/c", "sftp://a:hu#sh/@b"]
        {
            assert!(!shown(written).contains("hu"), "{}", shown(written));
        }
        assert!(shown("sftp://ann:hush@x-1.example/a").contains("WAYBILL_PASSWORD_ANN_X_1_EXAMPLE"));
    }

    #[test]
    fn only_a_known_scheme_makes_a_url() {
        assert_eq!(shown("notes:old.csv"), "notes:old.csv");
        assert_eq!(shown("az://drop/what?#.csv"), "az://drop/what?#.csv");
        assert_eq!(shown("http://127.0.0.1:8/a.csv"), "http://127.0.0.1:8/a.csv");
        assert!(shown("http://example.com/a.csv").starts_with("http:// cannot be used"));
    }
}
