//! The section `[http]`.

use serde::Deserialize;
use url::Url;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct HttpTable {
    /// The sites whose pages may call the API.
    origins: Vec<Origin>,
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
