//! The process's variables, and the home that they name.

use std::path::PathBuf;

use crate::{Served, ServiceError};

/// Where the local servers and the default store keep their data.
pub(crate) fn home() -> Served<PathBuf> {
    let home = path_variable("WAYBILL_HOME").or_else(|| Some(dirs::data_dir()?.join("waybill")));
    Ok(std::path::absolute(home.ok_or_else(|| ServiceError::setup("this user has no data folder; set WAYBILL_HOME"))?)?)
}

/// An empty variable counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    path_variable(name).map(|value| value.to_string_lossy().into_owned())
}

pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
