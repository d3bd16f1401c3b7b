//! The sections `[engine]` and `[http]`.

use std::collections::BTreeMap;
use std::num::{NonZeroU8, NonZeroU16, NonZeroU32};
use std::time::Duration;

use serde::Deserialize;
use url::Url;
use utoipa::ToSchema;
use waybill_activities::{Policy, is_private};

use super::CENTURY;

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct EngineTable {
    /// How many unfinished tasks one owner may have. A job counts as one, and its steps do not count. The default is
    /// `20`.
    #[schema(value_type = u32, minimum = 1)]
    task_limit: Option<NonZeroU32>,
    /// How many slices and prechecks a worker runs at once, for each processor. All table imports share one processor.
    /// The default is `8`.
    #[schema(value_type = u16, minimum = 1)]
    slots: Option<NonZeroU16>,
    /// How many lanes a table import writes in. The default is `3`.
    #[schema(value_type = u8, minimum = 1)]
    lanes: Option<NonZeroU8>,
    /// A task fails once so many workers in a row have died on it with no progress. The default is `5`.
    #[schema(value_type = u32, minimum = 1)]
    lost_workers: Option<NonZeroU32>,
    /// A preview that nobody answers in this time is cancelled. The default is `"7d"`.
    #[serde(with = "humantime_serde")]
    #[schema(value_type = String)]
    confirm_within: Option<Duration>,
    /// How long the file, the spool and the old values of a task are kept after it has ended. The default is `"7d"`.
    #[serde(with = "humantime_serde")]
    #[schema(value_type = String)]
    keep_inputs: Option<Duration>,
    /// How long its result file is kept. The default is `"30d"`.
    #[serde(with = "humantime_serde")]
    #[schema(value_type = String)]
    keep_results: Option<Duration>,
    /// How often what has expired is deleted. The default is `"1h"`.
    #[serde(with = "humantime_serde")]
    #[schema(value_type = String)]
    sweep_every: Option<Duration>,
}

/// Two keep two cores busy while a third waits for its flush. More only compete, unless the database has the cores.
const LANES: u32 = 3;

impl EngineTable {
    pub(super) fn lanes(&self) -> u32 {
        self.lanes.map_or(LANES, |lanes| lanes.get().into())
    }

    pub(super) fn policy(&self) -> Policy {
        let default = Policy::default();
        Policy {
            task_limit: self.task_limit.map_or(default.task_limit, NonZeroU32::get),
            slots: self.slots.map_or(default.slots, |slots| slots.get().into()),
            lost_workers: self.lost_workers.map_or(default.lost_workers, NonZeroU32::get),
            confirm_within: self.confirm_within.unwrap_or(default.confirm_within).min(CENTURY),
            keep_inputs: self.keep_inputs.unwrap_or(default.keep_inputs).min(CENTURY),
            keep_results: self.keep_results.unwrap_or(default.keep_results).min(CENTURY),
            sweep_every: self.sweep_every.unwrap_or(default.sweep_every).clamp(Duration::from_secs(1), CENTURY),
            ..default
        }
    }
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct HttpTable {
    /// The sites whose pages may call the API, such as `https://app.example.com`.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    origins: Vec<Origin>,
    /// Who may read other owners' tasks within their own scope: a list of owners' ids, `role:NAME` and `*`. By default:
    /// nobody.
    #[serde(default)]
    pub readers: Vec<String>,
    /// The section `[http.jwt]`, which takes an identity provider's tokens.
    pub jwt: Option<JwtTable>,
}

/// The identity provider whose tokens are taken.
#[derive(Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct JwtTable {
    /// Where the provider's keys are. It must be an https URL, or http on loopback. It is required.
    #[schema(value_type = String)]
    pub jwks_url: KeysUrl,
    /// What the claim `iss` must say.
    pub issuer: String,
    /// What the claim `aud` must say.
    pub audience: String,
    /// The claim that gives the caller's id. Dots lead into nested objects. The default is `sub`.
    pub owner_claim: Option<String>,
    /// The claim that gives the roles, as a list or separated by spaces. The default is `roles`.
    pub roles_claim: Option<String>,
    /// For each name in the scope, the claim that gives its value. A token that lacks one is refused. By default: the
    /// object in the claim `scope`, if there is one.
    #[serde(default)]
    pub scope_claims: BTreeMap<String, String>,
}

/// Whoever can change the keys on their way can be any caller.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct KeysUrl(pub Url);

impl TryFrom<String> for KeysUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Url::parse(&text)
            .ok()
            .filter(is_private)
            .map(Self)
            .ok_or_else(|| format!("`jwks_url` must be an https URL, or http on loopback, and not {text:?}"))
    }
}

impl HttpTable {
    pub(crate) fn trusts(&self, origin: &[u8]) -> bool {
        self.origins.iter().any(|trusted| trusted.0.as_bytes() == origin)
    }
}

/// An origin as browsers spell it.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Origin(String);

impl TryFrom<String> for Origin {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_origin =
            |url: &Url| matches!(url.scheme(), "http" | "https") && url.path() == "/" && !text.contains('*');
        let url = Url::parse(&text).ok().filter(is_origin);
        let url = url.ok_or_else(|| format!("{text:?} is not an origin such as \"https://app.example.com\""))?;
        Ok(Self(url.origin().ascii_serialization()))
    }
}
