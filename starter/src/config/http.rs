//! The section `[http]`.

use std::collections::BTreeMap;

use serde::Deserialize;
use url::{Host, Url};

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
