//! The values of `missing` and `present`.

use serde::{Deserialize, Serialize};
use waybill_messages::message;

const SET: &str = "set:";
const DELETE: &str = "delete";

/// `set:active=false,left_at={now}`: columns with their values, of which an empty one is NULL. `delete` has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Assignments(pub(crate) Vec<(String, String)>);

impl TryFrom<String> for Assignments {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pair = |pair: &str| pair.split_once('=').map(|(name, value)| (name.trim().into(), value.trim().into()));
        let pairs = match text.strip_prefix(SET) {
            Some(pairs) => pairs.split(',').map(pair).collect(),
            None => (text == DELETE).then(Vec::new),
        };
        pairs.map(Self).ok_or_else(|| message!(assignments_malformed, text = quoted(&text)).english())
    }
}

impl From<Assignments> for String {
    fn from(Assignments(pairs): Assignments) -> Self {
        let pairs: Vec<String> = pairs.iter().map(|(name, value)| format!("{name}={value}")).collect();
        if pairs.is_empty() { DELETE.into() } else { format!("{SET}{}", pairs.join(",")) }
    }
}
