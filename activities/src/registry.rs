//! The kinds, jobs and listeners that a process knows.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use waybill_api::engine::{AnyHandler, AnyProcessor, Listeners};
use waybill_api::{Handler, InputMode, Kind, Options, Owner, Param, Processor, Source};

use crate::{ErrorKind, Job, Result, ServiceError};

/// Business code, and what it declares.
#[derive(Clone)]
pub struct Code {
    pub kind: Kind,
    body: Body,
}

#[derive(Clone)]
enum Body {
    Processor(Arc<dyn AnyProcessor>),
    Handler(Arc<dyn AnyHandler>),
}

impl Code {
    pub fn processor(processor: impl Processor) -> Self {
        Self::erased(processor.kind(), Arc::new(processor))
    }

    pub fn erased(kind: Kind, processor: Arc<dyn AnyProcessor>) -> Self {
        Self { kind, body: Body::Processor(processor) }
    }

    pub fn handler(handler: impl Handler) -> Self {
        Self { kind: handler.kind(), body: Body::Handler(Arc::new(handler)) }
    }

    pub fn as_processor(&self) -> Option<&Arc<dyn AnyProcessor>> {
        if let Body::Processor(processor) = &self.body { Some(processor) } else { None }
    }

    pub fn as_handler(&self) -> Option<&Arc<dyn AnyHandler>> {
        if let Body::Handler(handler) = &self.body { Some(handler) } else { None }
    }

    pub(crate) async fn authorize(&self, owner: &Owner) -> Result<()> {
        let verdict = match &self.body {
            Body::Processor(processor) => processor.authorize(owner).await,
            Body::Handler(handler) => handler.authorize(owner).await,
        };
        verdict.map_err(|error| ServiceError::from_processor(error, ErrorKind::Forbidden))
    }

    pub(crate) async fn validate(&self, source: &Source) -> Result<()> {
        let verdict = match &self.body {
            Body::Processor(processor) => processor.validate(source).await,
            Body::Handler(handler) => handler.validate(source).await,
        };
        verdict.map_err(|error| ServiceError::from_processor(error, ErrorKind::Invalid))
    }
}

/// A kind that can be submitted: a processor's own, or a template on top of one. A job stores those of its steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offer {
    pub name: String,
    pub title: String,
    pub processor: String,
    pub template: Value,
    pub params: Vec<Param>,
    /// Whether parameters that are not declared are passed on as they are.
    pub open_params: bool,
    pub options: Options,
    pub restartable: bool,
    pub allow: Vec<String>,
    /// How many slices of a task may run at once, instead of the processor's own number.
    #[serde(default)]
    pub lanes: Option<u32>,
}

impl From<&Kind> for Offer {
    fn from(kind: &Kind) -> Self {
        Self {
            name: kind.name.clone(),
            title: kind.title.clone(),
            processor: kind.name.clone(),
            template: Value::Null,
            params: kind.params.clone(),
            open_params: kind.params.is_empty(),
            options: kind.options.clone(),
            restartable: kind.restartable,
            allow: kind.allow.clone(),
            lanes: None,
        }
    }
}

/// Names are kept in lower case.
#[derive(Clone, Default)]
pub struct Registry {
    code: BTreeMap<String, Code>,
    offers: BTreeMap<String, Offer>,
    jobs: BTreeMap<String, Job>,
    pub listeners: Listeners,
}

impl Registry {
    pub fn add_code(&mut self, mut code: Code) -> Result<()> {
        let kind = &mut code.kind;
        kind.name = kind.name.to_lowercase();
        let mistake = if !(1..=100).contains(&kind.batch_size) {
            Some("its batch size must be from 1 to 100")
        } else if !(1..=64).contains(&kind.lanes) {
            Some("its lanes must be from 1 to 64")
        } else if kind.retry.attempts == 0 || kind.retry.breaker_faults == 0 {
            Some("its retry policy needs at least one attempt, and one fault for the breaker")
        } else if kind.input == InputMode::Reference && matches!(code.body, Body::Handler(_)) {
            Some("a handler cannot take a reference")
        } else {
            None
        };
        if let Some(mistake) = mistake {
            return Err(ServiceError::setup(format!("the kind {} cannot be registered: {mistake}", kind.name)));
        }
        self.add_offer(Offer::from(&code.kind))?;
        self.code.insert(code.kind.name.clone(), code);
        Ok(())
    }

    pub fn add_offer(&mut self, mut offer: Offer) -> Result<()> {
        offer.name = self.free_name(&offer.name)?;
        self.offers.insert(offer.name.clone(), offer);
        Ok(())
    }

    /// Add the kinds of its steps first.
    pub fn add_job(&mut self, mut job: Job) -> Result<()> {
        job.name = self.free_name(&job.name)?;
        job.check(self).map_err(|mistake| ServiceError::setup(format!("the job {}: {mistake}", job.name)))?;
        self.jobs.insert(job.name.clone(), job);
        Ok(())
    }

    /// The refusal names no other kind, since it can become a task's message.
    pub fn code(&self, processor: &str) -> Result<&Code> {
        let missing = || ServiceError::new(ErrorKind::UnknownKind, format!("this program has no kind {processor:?}"));
        self.code.get(processor).ok_or_else(missing)
    }

    pub fn offer(&self, name: &str) -> Result<&Offer> {
        self.offers.get(&name.to_lowercase()).ok_or_else(|| unknown("kind", name, self.offers.keys()))
    }

    pub fn offer_mut(&mut self, name: &str) -> Option<&mut Offer> {
        self.offers.get_mut(&name.to_lowercase())
    }

    pub fn job(&self, name: &str) -> Result<&Job> {
        self.jobs.get(&name.to_lowercase()).ok_or_else(|| unknown("job", name, self.jobs.keys()))
    }

    pub fn offers(&self) -> impl Iterator<Item = &Offer> {
        self.offers.values()
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.values()
    }

    pub fn processors(&self) -> Vec<String> {
        self.code.keys().cloned().collect()
    }

    fn free_name(&self, name: &str) -> Result<String> {
        let name = kind_name(name).map_err(ServiceError::setup)?;
        if self.offers.contains_key(&name) || self.jobs.contains_key(&name) {
            return Err(ServiceError::setup(format!("the name {name} is registered twice; names match in any case")));
        }
        Ok(name)
    }
}

/// The stored form of a kind's name, which also names a Temporal queue.
pub(crate) fn kind_name(name: &str) -> Result<String, String> {
    let is_allowed = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    if name.is_empty() || name.chars().count() > 64 || !name.chars().all(is_allowed) {
        return Err(format!("{name:?} cannot be a name: use 1 to 64 letters, digits, `_`, `-` and `.`"));
    }
    Ok(name.to_lowercase())
}

fn unknown<'a>(noun: &str, name: &str, known: impl Iterator<Item = &'a String>) -> ServiceError {
    let known = known.map(String::as_str).collect::<Vec<_>>().join(", ");
    let known = if known.is_empty() { "none is registered".into() } else { format!("there are: {known}") };
    ServiceError::new(ErrorKind::UnknownKind, format!("there is no {noun} {name:?}; {known}"))
}
