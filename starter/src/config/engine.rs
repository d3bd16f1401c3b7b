//! The sections `[engine]`, `[webhook]` and `[http]`.

use std::collections::BTreeMap;
use std::num::{NonZeroU8, NonZeroU16, NonZeroU32};
use std::time::Duration;

use serde::Deserialize;
use url::{Host, Url};
use waybill_activities::{Policy, Webhook};

use crate::settings::variable;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct EngineTable {
    task_limit: Option<NonZeroU32>,
    slots: Option<NonZeroU16>,
    lanes: Option<NonZeroU8>,
    lost_workers: Option<NonZeroU32>,
    #[serde(with = "humantime_serde")]
    confirm_within: Option<Duration>,
    #[serde(with = "humantime_serde")]
    keep_inputs: Option<Duration>,
    #[serde(with = "humantime_serde")]
    keep_results: Option<Duration>,
    #[serde(with = "humantime_serde")]
    sweep_every: Option<Duration>,
}

/// Two keep two cores busy while a third waits for its flush. More only compete, unless the database has the cores.
const LANES: u32 = 3;
/// As good as for ever, and within the range of PostgreSQL's timestamps.
const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WebhookTable {
    url: String,
    secret: Option<String>,
}

impl WebhookTable {
    pub(super) fn resolve(self) -> Result<Webhook, String> {
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("the webhook's `url` must start with http:// or https://")?;
        let secret = variable("WAYBILL_WEBHOOK_SECRET").or(self.secret).filter(|secret| secret.len() >= 16);
        let secret =
            secret.ok_or("the webhook needs a secret of 16 or more bytes: set WAYBILL_WEBHOOK_SECRET, or `secret`")?;
        Ok(Webhook { url, secret })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct HttpTable {
    /// The sites whose pages may call the API.
    origins: Vec<Origin>,
    /// Who may read other owners' tasks: owner ids, `role:NAME`, or `*`.
    pub readers: Vec<String>,
    pub jwt: Option<JwtTable>,
}

/// The identity provider whose tokens are taken.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct JwtTable {
    pub jwks_url: KeysUrl,
    pub issuer: String,
    pub audience: String,
    pub owner_claim: Option<String>,
    pub roles_claim: Option<String>,
    /// The claim that gives each value of the scope. Without these, it is the object in the claim `scope`.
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
        let is_local = |url: &Url| match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let url =
            Url::parse(&text).ok().filter(|url| url.scheme() == "https" || (url.scheme() == "http" && is_local(url)));
        url.map(Self).ok_or_else(|| format!("`jwks_url` must be an https URL, or http on loopback, and not {text:?}"))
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
