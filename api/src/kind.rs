use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, NaiveDate};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use waybill_messages::Message;

use crate::engine::Traits;
use crate::keywords::keywords;
use crate::{InputMode, Options};

/// What a processor or handler declares about itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kind {
    /// The stored name: letters, digits, `_`, `-` and `.`, matched without regard to case.
    pub name: String,
    /// The name shown to people.
    pub title: String,
    /// Free-form labels, which `GET /kinds` passes on.
    pub labels: BTreeMap<String, String>,
    /// What a task of this kind reads.
    pub input: InputMode,
    /// The file name endings accepted, without the dot. Empty accepts any.
    pub extensions: Vec<String>,
    /// The largest file accepted.
    pub max_bytes: u64,
    /// Items a transaction.
    pub batch_size: usize,
    /// How many slices of one task may run at once.
    pub lanes: u32,
    /// What follows an [`Error::retry`](crate::Error::retry).
    pub retry: RetryPolicy,
    /// The parameters. If any are declared, others are refused.
    pub params: Vec<Param>,
    /// The options of a task that does not set its own.
    pub options: Options,
    /// Whether a failed or cancelled task may be restarted.
    pub restartable: bool,
    /// Whether the processor sets values in its batches' context.
    pub keeps_context: bool,
    /// Who may use the kind over HTTP: owner ids, `role:NAME`, or `*`.
    pub allow: Vec<String>,
    /// The exit statuses that its tasks may end with.
    pub exit_statuses: Vec<String>,
    /// The most items that all its tasks together process in so much time.
    pub rate_limit: Option<(u32, Duration)>,
    /// How long one item may take.
    pub item_timeout: Option<Duration>,
    pub(crate) traits: Traits,
}

impl Kind {
    /// A kind that takes only parameters, and writes one item a transaction, in order.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        Self {
            title: name.clone(),
            name,
            labels: BTreeMap::new(),
            input: InputMode::None,
            extensions: Vec::new(),
            max_bytes: 2 << 30,
            batch_size: 1,
            lanes: 1,
            retry: RetryPolicy::default(),
            params: Vec::new(),
            options: Options::default(),
            restartable: true,
            keeps_context: false,
            allow: Vec::new(),
            exit_statuses: Vec::new(),
            rate_limit: None,
            item_timeout: None,
            traits: Traits::default(),
        }
    }

    /// Sets the name shown to people.
    #[must_use]
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = title.into();
        self
    }

    /// Adds a label.
    #[must_use]
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(name.into(), value.into());
        self
    }

    /// The input is an uploaded file with one of these extensions, or with any if none is named.
    #[must_use]
    pub fn file(mut self, extensions: &[&str]) -> Self {
        self.input = InputMode::File;
        self.extensions = extensions.iter().map(|ending| ending.trim_start_matches('.').to_lowercase()).collect();
        self
    }

    /// Sets the largest file accepted. The default is 2 GiB.
    #[must_use]
    pub fn max_bytes(mut self, max_bytes: u64) -> Self {
        self.max_bytes = max_bytes;
        self
    }

    /// The input is immutable data that business code has saved. Implement
    /// [`fingerprint`](crate::Processor::fingerprint) too.
    #[must_use]
    pub fn reference(mut self) -> Self {
        self.input = InputMode::Reference;
        self
    }

    /// Sets the items a transaction, from 1 to 100.
    #[must_use]
    pub fn batch_size(mut self, batch_size: usize) -> Self {
        self.batch_size = batch_size;
        self
    }

    /// Lets up to this many slices of a task (1 to 64) run at once, on any workers. More than one gives up item order.
    #[must_use]
    pub fn lanes(mut self, lanes: u32) -> Self {
        self.lanes = lanes;
        self
    }

    /// Sets what follows an [`Error::retry`](crate::Error::retry).
    #[must_use]
    pub fn retry(mut self, retry: RetryPolicy) -> Self {
        self.retry = retry;
        self
    }

    /// Lets all tasks of this kind together, on all workers, begin at most so many items in so much time.
    ///
    /// Items are spaced evenly, in any number of lanes, and a batch holds at most a quarter of a second's worth. Each
    /// attempt counts, and so does each run of a handler.
    #[must_use]
    pub fn rate_limit(mut self, items: u32, per: Duration) -> Self {
        self.rate_limit = Some((items, per));
        self
    }

    /// Makes an item that takes longer a passing fault, as [`Error::retry`](crate::Error::retry) does. Its future is
    /// dropped and its transaction rolled back. A batch has this time for each of its items.
    #[must_use]
    pub fn item_timeout(mut self, timeout: Duration) -> Self {
        self.item_timeout = Some(timeout);
        self
    }

    /// Declares the exit statuses that its tasks may end with, such as `no_data`. They are spelt like a kind's name.
    #[must_use]
    pub fn exit_statuses(mut self, statuses: &[&str]) -> Self {
        self.exit_statuses = statuses.iter().map(|status| (*status).to_owned()).collect();
        self
    }

    /// Declares a parameter.
    #[must_use]
    pub fn param(mut self, param: Param) -> Self {
        self.params.push(param);
        self
    }

    /// Sets the options of a task that does not set its own.
    #[must_use]
    pub fn options(mut self, options: Options) -> Self {
        self.options = options;
        self
    }

    /// Forbids restarts.
    #[must_use]
    pub fn no_restart(mut self) -> Self {
        self.restartable = false;
        self
    }

    /// The processor sets values in [`Batch::context`](crate::Batch::context). Its tasks then run in one lane.
    #[must_use]
    pub fn keeps_context(mut self) -> Self {
        self.keeps_context = true;
        self
    }

    /// Sets who may use the kind over HTTP: owner ids, `role:NAME`, or `*` for everyone. By default nobody may.
    #[must_use]
    pub fn allow(mut self, allow: &[&str]) -> Self {
        self.allow = allow.iter().map(|who| (*who).to_owned()).collect();
        self
    }
}

/// How passing faults are tried again.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RetryPolicy {
    /// Attempts for each item, the first included.
    pub attempts: u32,
    /// The wait after the first fault. It doubles with each one, up to a minute.
    pub backoff: Duration,
    /// The number of passing faults in a row at which the breaker rests the task.
    pub breaker_faults: u32,
    /// The first rest. It doubles with each one in a row, up to 32 times as long.
    pub breaker_rest: Duration,
}

impl RetryPolicy {
    /// A policy of so many attempts for each item, with the default breaker.
    pub fn new(attempts: u32, backoff: Duration) -> Self {
        Self { attempts, backoff, breaker_faults: 5, breaker_rest: Duration::from_secs(30) }
    }

    /// Rests the task after so many passing faults in a row.
    #[must_use]
    pub fn breaker(mut self, faults: u32, rest: Duration) -> Self {
        self.breaker_faults = faults;
        self.breaker_rest = rest;
        self
    }
}

impl Default for RetryPolicy {
    /// Three attempts, 200 ms and 400 ms apart. Five faults in a row rest the task for 30 s.
    fn default() -> Self {
        Self::new(3, Duration::from_millis(200))
    }
}

/// A task's parameters, by name.
pub type Params = serde_json::Map<String, Value>;

keywords! {
    /// What a parameter holds. Text from a command line or a form is converted to it.
    #[derive(Default)]
    ParamType {
        /// A string.
        #[default]
        Text = "text",
        /// A 64-bit whole number.
        Integer = "integer",
        /// A finite floating-point number.
        Number = "number",
        /// `true` or `false`.
        Boolean = "boolean",
        /// A string such as `2024-01-31`.
        Date = "date",
        /// An RFC 3339 string such as `2024-01-31T09:00:00Z`.
        Timestamp = "timestamp",
    }
}

/// A parameter that a kind or a job takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Param {
    /// Its name.
    pub name: String,
    /// What it holds.
    #[serde(rename = "type")]
    pub value_type: ParamType,
    /// Whether a creation without it is refused.
    pub required: bool,
    /// The value when none is given.
    pub default: Option<Value>,
    /// Whether it is part of the instance key.
    pub identifying: bool,
    /// Whether it is one of the options that say how a file is read, which Waybill adds to an import.
    #[serde(default)]
    pub reading: bool,
}

impl Param {
    /// A required parameter.
    pub fn new(name: impl Into<String>, value_type: ParamType) -> Self {
        Self { name: name.into(), value_type, required: true, default: None, identifying: false, reading: false }
    }

    /// It may be left out.
    #[must_use]
    pub fn optional(mut self) -> Self {
        self.required = false;
        self
    }

    /// It has this value when left out.
    #[must_use]
    pub fn default_value(mut self, value: impl Into<Value>) -> Self {
        self.default = Some(value.into());
        self.optional()
    }

    /// Tasks of one owner and kind that agree in all identifying parameters are the same instance.
    #[must_use]
    pub fn identifying(mut self) -> Self {
        self.identifying = true;
        self
    }

    /// A reading option.
    #[doc(hidden)]
    pub fn reading(name: impl Into<String>) -> Self {
        Self { reading: true, ..Self::new(name, ParamType::Text).optional() }
    }

    /// The value in its one spelling, so that equal values make equal instance keys.
    #[doc(hidden)]
    pub fn coerce(&self, value: &Value) -> Result<Value, Message> {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ if self.reading => value.to_string(),
            _ => return Err(message!(parameter_not_single, name = self.name)),
        };
        let trimmed = text.trim();
        let (converted, expected) = match self.value_type {
            ParamType::Text => return Ok(text.into()),
            ParamType::Integer => (trimmed.parse::<i64>().ok().map(Value::from), message!(a_whole_number)),
            ParamType::Number => {
                (trimmed.parse::<f64>().ok().filter(|n| n.is_finite()).map(Value::from), message!(a_number))
            }
            ParamType::Boolean => {
                (trimmed.to_lowercase().parse::<bool>().ok().map(Value::from), message!(true_or_false))
            }
            ParamType::Date => {
                let date = trimmed.parse::<NaiveDate>().ok().filter(|_| trimmed.find('-') == Some(4));
                (date.map(|date| date.to_string().into()), message!(a_date))
            }
            ParamType::Timestamp => (
                DateTime::parse_from_rfc3339(trimmed).ok().map(|time| time.to_utc().to_rfc3339().into()),
                message!(a_time),
            ),
        };
        converted.ok_or_else(|| message!(parameter_type, name = self.name, expected, text = quoted(&text)))
    }
}
