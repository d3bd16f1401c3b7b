//! How a case fails. It is a value and not a panic, so that the case can be shrunk.

use std::fmt::{self, Debug, Display};

pub type Checked<T = ()> = Result<T, Mismatch>;

#[derive(Debug)]
pub struct Mismatch {
    /// A smaller case shows the same fault only if this is the same.
    pub about: &'static str,
    pub detail: String,
}

impl Mismatch {
    pub fn new(about: &'static str, detail: impl Display) -> Self {
        Self { about, detail: detail.to_string() }
    }
}

impl Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.about, self.detail)
    }
}

impl From<waybill::ServiceError> for Mismatch {
    fn from(error: waybill::ServiceError) -> Self {
        Self::new("a refusal", error)
    }
}

impl From<sqlx::Error> for Mismatch {
    fn from(error: sqlx::Error) -> Self {
        Self::new("the test's own SQL", error)
    }
}

pub fn agree<T: PartialEq + Debug>(about: &'static str, got: T, expected: T) -> Checked {
    require(got == expected, about, || format!("Waybill has {got:?}, and should have {expected:?}"))
}

pub fn require(holds: bool, about: &'static str, detail: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(Mismatch::new(about, detail())) }
}
