//! What a task says about its values.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// How `03/04/2024` is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

/// Which mark stands before the decimals. The other one groups thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    Point,
    Comma,
}

/// A convention left unset is settled by each column's values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ValueOptions {
    pub date_order: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
    /// The zone of a `timestamptz` with no offset, as PostgreSQL takes it after a time. Unset, it is UTC.
    pub time_zone: Option<String>,
    /// The zone that the owner has named, into which a `timestamp` with an offset is moved.
    #[serde(default)]
    pub local_zone: Option<String>,
    #[serde(default)]
    pub date_format: Option<String>,
    #[serde(default)]
    pub round: bool,
    #[serde(default)]
    pub takes_any_currency: bool,
    #[serde(default)]
    pub takes_any_unit: bool,
    /// Set where the values go to a place that cannot hold all characters. Only a precheck needs it, so it is not saved.
    #[serde(skip)]
    pub repertoire: Option<Repertoire>,
}

/// The characters of a narrow encoding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Repertoire {
    pub encoding: &'static str,
    /// Those beyond ASCII, in order.
    pub held: &'static [char],
}

impl Repertoire {
    pub(super) fn lacks(self, text: &str) -> Option<char> {
        text.chars().find(|character| !character.is_ascii() && self.held.binary_search(character).is_err())
    }
}
