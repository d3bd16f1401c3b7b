//! `waybill.toml`: kinds, jobs, feeds and limits. Each mistake is reported with its line.

mod calls;
mod engine;
mod feeds;
mod kinds;
mod schema;
mod variables;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use sqlx::PgPool;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};
use utoipa::ToSchema;
use waybill_activities::{Feed, Job, Policy, Registry, Step};
use waybill_api::{Owner, Scope};
use waybill_imports::calls::Endpoint;
use waybill_sheets::read::Limits;

use self::calls::{Surroundings, WebhookTable};
use self::engine::EngineTable;
pub(crate) use self::engine::{HttpTable, JwtTable};
use self::feeds::FeedTable;
use self::kinds::{KindTable, ParamSpelling, ParamsTable, json};
use self::schema::Scalar;
pub(crate) use self::schema::document as schema;
#[cfg(test)]
pub(crate) use self::schema::types;
use crate::settings::variable;
use crate::{Served, ServiceError, built_in};

/// As good as for ever, and within the range of PostgreSQL's timestamps.
const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

pub(crate) struct Config {
    pub policy: Policy,
    pub limits: Limits,
    /// How many slices of a table import run at once.
    pub lanes: u32,
    pub http: HttpTable,
    kinds: Vec<(Place, KindTable)>,
    /// By a kind's name, its [parts](KindTable::parts).
    parts: BTreeMap<String, Vec<(String, Place)>>,
    jobs: Vec<(Place, Job)>,
    feeds: Vec<(Place, Feed)>,
}

/// What is wrong with the templates, each with its place.
#[derive(Default)]
pub(crate) struct Review {
    pub mistakes: Vec<ServiceError>,
    /// About templates that work, though perhaps not as they were meant to.
    pub warnings: Vec<String>,
}

/// A file and a line in it, as `waybill.toml, line 12`.
type Place = String;

/// The sections that need no more than deserializing.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Sections {
    #[serde(default)]
    engine: EngineTable,
    #[serde(default)]
    limits: Limits,
    #[serde(default)]
    http: HttpTable,
    #[schema(value_type = WebhookTable)]
    webhook: Option<Spanned<WebhookTable>>,
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, JobTable>)]
    jobs: BTreeMap<Spanned<String>, JobTable>,
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, FeedTable>)]
    feeds: BTreeMap<Spanned<String>, FeedTable>,
    #[allow(dead_code, reason = "taken out before, and here to be listed among the known sections")]
    #[serde(default)]
    kinds: (),
}

/// A mistake, and the bytes of the file that it is about.
struct Mistake(String, Option<Range<usize>>);

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        Self(error.message().to_owned(), error.span())
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::of(EngineTable::default(), Limits::default(), HttpTable::default())
    }
}

impl Config {
    pub(crate) fn read(path: &Path) -> Served<Self> {
        let text = std::fs::read_to_string(path)
            .map_err(|error| ServiceError::setup(format!("cannot read {}: {error}", path.display())))?;
        let place = |span: Option<Range<usize>>| {
            let line = span.map(|span| text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1);
            line.map_or_else(|| path.display().to_string(), |line| format!("{}, line {line}", path.display()))
        };
        let path = std::path::absolute(path)?;
        Self::parse(&text, path.parent().unwrap_or(&path), &place)
            .map_err(|Mistake(message, span)| ServiceError::setup(format!("{}: {message}", place(span))))
    }

    fn of(engine: EngineTable, limits: Limits, http: HttpTable) -> Self {
        Self {
            lanes: engine.lanes(),
            policy: engine.policy(),
            limits,
            http,
            kinds: Vec::new(),
            parts: BTreeMap::new(),
            jobs: Vec::new(),
            feeds: Vec::new(),
        }
    }

    fn parse(text: &str, folder: &Path, place: &dyn Fn(Option<Range<usize>>) -> Place) -> Result<Self, Mistake> {
        let mut root = DeTable::parse(text)?;
        variables::expand(root.get_mut(), &variable)?;
        let kinds = root.get_mut().remove("kinds");
        let sections = Sections::deserialize(toml::Deserializer::from(root))?;
        let mut config = Self::of(sections.engine, sections.limits, sections.http);
        let secret = calls::webhook_secret(sections.webhook.as_ref().map(Spanned::get_ref));
        let around = Surroundings { folder, webhook_secret: secret.as_deref() };
        if let Some(webhook) = sections.webhook {
            let resolved = webhook.get_ref().resolve();
            config.policy.webhook = Some(resolved.map_err(|message| Mistake(message, Some(webhook.span())))?);
        }
        for (name, kind) in kinds.map(table).transpose()?.into_iter().flat_map(Spanned::into_inner) {
            let table = table(kind)?;
            let parts = KindTable::parts(table.get_ref()).into_iter().map(|(part, span)| (part, place(Some(span))));
            config.parts.insert(name.get_ref().to_lowercase(), parts.collect());
            config.kinds.push((place(Some(name.span())), KindTable::parse(name.get_ref(), table, around)?));
        }
        for (name, job) in sections.jobs {
            config.jobs.push((place(Some(name.span())), job.into_job(name.get_ref())));
        }
        for (name, feed) in sections.feeds {
            let feed = feed.into_feed(name.get_ref(), folder).map_err(|message| Mistake(message, Some(name.span())))?;
            config.feeds.push((place(Some(name.span())), feed));
        }
        Ok(config)
    }

    /// By their sections.
    pub(crate) fn names(&self) -> [(&'static str, Vec<&str>); 3] {
        [
            ("kinds", self.kinds.iter().map(|(_, it)| &*it.name).collect()),
            ("jobs", self.jobs.iter().map(|(_, it)| &*it.name).collect()),
            ("feeds", self.feeds.iter().map(|(_, it)| &*it.name).collect()),
        ]
    }

    /// By their kinds' names.
    pub(crate) fn hooks(&self) -> BTreeMap<String, Arc<Endpoint>> {
        self.kinds.iter().filter_map(|(_, kind)| Some((kind.name.clone(), kind.hook.clone()?))).collect()
    }

    /// Refuses what would keep a server from starting.
    pub(crate) fn check_offers(&self, registry: &Registry) -> Served<()> {
        for (place, KindTable { name, .. }) in &self.kinds {
            let kind = registry.kind(name)?;
            if registry.is_offered(kind) && built_in::lacks_only(kind) {
                let advice = "so it needs `only`, with the columns that a file may set";
                return Err(ServiceError::setup(format!("{place}: the kind {name} is offered over HTTP, {advice}")));
            }
        }
        Ok(())
    }

    pub(crate) fn register(&self, registry: &mut Registry) -> Served<()> {
        for (place, kind) in &self.kinds {
            kind.register(registry, self.limits)
                .map_err(|error| at(self.place_of(&error, kind).unwrap_or(place), &error))?;
        }
        self.jobs.iter().try_for_each(|(place, job)| registry.add_job(job.clone()).map_err(|error| at(place, &error)))
    }

    /// A feed may name a job of the program's too.
    pub(crate) fn register_feeds(&self, registry: &mut Registry) -> Served<()> {
        self.feeds
            .iter()
            .try_for_each(|(place, feed)| registry.add_feed(feed.clone()).map_err(|error| at(place, &error)))
    }

    /// What the database holds against the templates, such as a missing table or column.
    pub(crate) async fn check_templates(&self, registry: &Registry, db: &PgPool) -> Review {
        let mut review = Review::default();
        let mut scopes = waybill_ledger::scope_names(db).await;
        scopes.extend(self.http.jwt.iter().flat_map(|jwt| jwt.scope_claims.keys().cloned()));
        for (place, kind) in self.kinds.iter().filter(|(_, kind)| kind.is_template()) {
            let subject = format!("the kind {}", kind.name);
            match async { registry.kind(&kind.name)?.validate_template(registry, db, &scopes).await }.await {
                Ok(warnings) => {
                    review.warnings.extend(warnings.iter().map(|text| format!("{place}: {subject}: {text}")))
                }
                Err(error) => {
                    review.mistakes.push(at(self.place_of(&error, kind).unwrap_or(place), &error.about(&subject)))
                }
            }
        }
        for (place, job) in &self.jobs {
            let is_partial =
                |(_, kind): &(_, &str)| registry.kind(kind).is_ok_and(|kind| !kind.mode().removes_missing());
            review.warnings.extend(job.steps_of_one_match().filter(is_partial).map(|(step, _)| {
                format!(
                    "{place}: the job {}: the step {step} fails where several files match its *: \
                     to take the newest, add `newest = true`",
                    job.name
                )
            }));
        }
        review
    }

    /// The same for one kind, which a command is about to use.
    pub(crate) async fn check_template(&self, name: &str, registry: &Registry, db: &PgPool) -> Served<()> {
        let found = self.kinds.iter().find(|(_, kind)| kind.is_template() && kind.name == name.to_lowercase());
        let Some((place, kind)) = found else { return Ok(()) };
        let checked = registry.kind(name)?.validate_template(registry, db, &[]).await;
        checked.map(drop).map_err(|error| {
            let place = self.place_of(&error, kind).unwrap_or(place);
            error.about(place)
        })
    }

    /// Where the column or the child stands that a mistake is about.
    fn place_of(&self, mistake: &ServiceError, kind: &KindTable) -> Option<&Place> {
        let message = mistake.to_string();
        let is_meant = |part: &str| message.strip_prefix(part).is_some_and(|rest| rest.starts_with([':', '.']));
        self.parts.get(&kind.name)?.iter().find(|(part, _)| is_meant(part)).map(|(_, place)| place)
    }
}

fn scope(values: BTreeMap<String, toml::Value>) -> Scope {
    let text = |value: toml::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    values.into_iter().map(|(name, value)| (name, text(value))).collect()
}

fn at(place: &str, error: &ServiceError) -> ServiceError {
    ServiceError::setup(format!("{place}: {error}"))
}

fn table(value: Spanned<DeValue<'_>>) -> Result<Spanned<DeTable<'_>>, Mistake> {
    let span = value.span();
    match value.into_inner() {
        DeValue::Table(table) => Ok(Spanned::new(span, table)),
        _ => Err(Mistake("expected a table, such as [kinds.orders] or { key = value }".into(), Some(span))),
    }
}

fn deserialize<'de, T: Deserialize<'de>>(table: Spanned<DeTable<'de>>) -> Result<T, Mistake> {
    let span = table.span();
    Ok(T::deserialize(ValueDeserializer::from(Spanned::new(span, DeValue::Table(table.into_inner()))))?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct JobTable {
    /// The steps, in order. It is required.
    steps: Vec<StepTable>,
    /// The name that people see.
    title: Option<String>,
    /// The job's parameters. A placeholder that is not declared is a required text.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, ParamSpelling>)]
    params: ParamsTable,
    /// Who may run the job over HTTP: owners' ids, `role:NAME` and `*`.
    #[serde(default)]
    allow: Vec<String>,
    /// Whether the job runs only once for the same parameters. The default is `false`.
    #[serde(default)]
    once: bool,
    /// Whether it can be restarted. The default is `true`.
    restartable: Option<bool>,
    /// A cron expression of five fields.
    schedule: Option<String>,
    /// The zone of the schedule, and of `{today}` and `{yesterday}`. The default is `UTC`.
    time_zone: Option<String>,
    /// The owner of the scheduled runs. The default is `schedule`.
    owner: Option<String>,
    /// The values of their scope.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, Scalar>)]
    scope: BTreeMap<String, toml::Value>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct StepTable {
    /// The kind to run. It may be any that takes a file or only parameters.
    kind: String,
    /// The step's name. It is needed only where a job runs one kind twice.
    name: Option<String>,
    /// A path or a URL, or `{upload}` for the file that the job was started with.
    file: Option<String>,
    /// Whether the step takes the newest of several files that match a `*`. A sync always does.
    #[serde(default)]
    newest: bool,
    /// A path or a URL, to which the step's file is delivered.
    output: Option<String>,
    /// The step's parameters. Those of the job are passed on where the kind declares the same name.
    #[serde(default)]
    #[schema(value_type = Object)]
    params: toml::Table,
    /// What follows each ending or exit status: the name of a step, `next`, `end` or `fail`.
    #[serde(default)]
    on: BTreeMap<String, String>,
}

impl JobTable {
    fn into_job(self, name: &str) -> Job {
        let mut job = self.steps.into_iter().map(StepTable::into_step).fold(Job::new(name), Job::step);
        (job.title, job.params, job.allow) = (self.title.unwrap_or(job.title), self.params.0, self.allow);
        (job.once, job.restartable) = (self.once, self.restartable.unwrap_or(true));
        job.time_zone = self.time_zone.unwrap_or(job.time_zone);
        let Some(cron) = self.schedule else { return job };
        let mut owner = Owner::new(self.owner.unwrap_or_else(|| "schedule".into()));
        owner.scope = scope(self.scope);
        let zone = job.time_zone.clone();
        job.schedule(cron, zone, owner)
    }
}

impl StepTable {
    fn into_step(self) -> Step {
        let step = self.name.into_iter().fold(Step::new(self.kind), Step::named);
        let step = self.file.into_iter().fold(step, Step::file);
        let step = self.output.into_iter().fold(step, Step::output);
        let step = if self.newest { step.newest() } else { step };
        let step = self.params.into_iter().fold(step, |step, (name, value)| step.param(name, json(value)));
        self.on.into_iter().fold(step, |step, (ending, then)| step.on_exit(ending, then))
    }
}
