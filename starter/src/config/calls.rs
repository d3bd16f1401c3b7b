//! A kind's `hook` and `writer`, and the section `[webhook]`.

use std::num::{NonZeroU8, NonZeroU16};
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use url::Url;
use utoipa::ToSchema;
use waybill_imports::calls::{Address, Endpoint, Role, SignedUrl};

use crate::settings::variable;

const HOOK_BATCH: usize = 500;
const WRITER_BATCH: usize = 100;
const CONCURRENCY: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Where each ending of a task or a job is posted.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WebhookTable {
    /// Where each ending of a task or a job is posted.
    url: String,
    /// The secret that signs the calls. `WAYBILL_WEBHOOK_SECRET` overrides it.
    pub secret: Option<String>,
}

/// Your own code, which gets the rows over HTTP or as a command.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EndpointTable {
    /// Where the rows are posted.
    url: Option<String>,
    /// A program with its arguments, in place of `url`.
    command: Option<Vec<String>>,
    /// The secret that signs the calls to a `url`. By default: the webhook's.
    secret: Option<String>,
    /// The most rows in one call. The default is 500 for a hook, and 100 for a writer.
    #[schema(value_type = Option<u16>, minimum = 1)]
    batch: Option<NonZeroU16>,
    /// The most calls that one worker makes at once, from 1 to 64. The default is `4`.
    #[schema(value_type = Option<u8>, minimum = 1, maximum = 64)]
    concurrency: Option<NonZeroU8>,
    /// How long a call may take. The default is `"60s"`.
    #[serde(default, with = "humantime_serde")]
    #[schema(value_type = Option<String>)]
    timeout: Option<Duration>,
}

/// What the rest of the file gives each endpoint.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    pub folder: &'a Path,
    pub webhook_secret: Option<&'a str>,
}

pub(super) fn webhook_secret(webhook: Option<&WebhookTable>) -> Option<String> {
    variable("WAYBILL_WEBHOOK_SECRET").or_else(|| webhook?.secret.clone())
}

impl WebhookTable {
    pub(super) fn resolve(&self) -> Result<SignedUrl, String> {
        signed_url("webhook", &self.url, webhook_secret(Some(self)))
    }
}

impl EndpointTable {
    pub(super) fn resolve(self, role: Role, around: Surroundings<'_>) -> Result<Endpoint, String> {
        let (name, batch) = if role == Role::Hook { ("hook", HOOK_BATCH) } else { ("writer", WRITER_BATCH) };
        let address = match (self.url, self.command.filter(|words| !words.is_empty())) {
            (Some(url), None) => {
                Address::Url(signed_url(name, &url, self.secret.or(around.webhook_secret.map(Into::into)))?)
            }
            (None, Some(words)) => Address::Command(words, around.folder.to_owned()),
            _ => return Err(format!("the {name} needs either a `url` or a `command`")),
        };
        let concurrency = self.concurrency.map_or(CONCURRENCY, |it| it.get().into());
        let timeout = self.timeout.unwrap_or(TIMEOUT);
        if concurrency > 64 {
            return Err(format!("the {name}'s `concurrency` must be from 1 to 64"));
        } else if timeout.is_zero() {
            return Err(format!("the {name}'s `timeout` must be more than 0"));
        }
        Ok(Endpoint::new(role, address, self.batch.map_or(batch, |it| it.get().into()), concurrency, timeout))
    }
}

fn signed_url(name: &str, url: &str, secret: Option<String>) -> Result<SignedUrl, String> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| format!("the {name}'s `url` must start with http:// or https://"))?;
    let unsigned = || format!("the {name} needs a secret of 16 or more bytes: set WAYBILL_WEBHOOK_SECRET, or `secret`");
    Ok(SignedUrl::new(url, secret.filter(|secret| secret.len() >= 16).ok_or_else(unsigned)?))
}
