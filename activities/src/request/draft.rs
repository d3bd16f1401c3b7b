//! Checks a request against its kind. This needs the target database, but no ledger.

use async_recursion::async_recursion as boxed;
use sqlx::PgPool;
use waybill_api::engine::{self, Facts, Implementation};
use waybill_api::{ErrorLimit, InputMode, Kind, Options, Owner};
use waybill_imports::{Subject, Validation};
use waybill_ledger::{NewTask, clip};
use waybill_messages::Message;

use super::params;
use super::params::check_text;
use super::submission::Submission;
use crate::error::{Result, ServiceError};
use crate::failure::{forbidden, refused};
use crate::registry::{KindConfig, Registry};

/// Stands in the `template` of a task that was queued by a process without its processor.
pub(crate) const AWAITS_PROCESSOR: &str = "awaits its processor";

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub submission: &'a Submission,
    pub owner: &'a Owner,
    /// The input that the caller brings.
    pub input: InputMode,
    /// The file's name, or the name that goes with the reference.
    pub name: &'a str,
}

impl Request<'_> {
    pub fn kind(&self) -> &str {
        &self.submission.kind
    }
}

/// A task that its kind has accepted, and that lacks only its input.
pub struct Draft {
    pub(crate) task: NewTask,
    pub max_bytes: u64,
    own_params: Vec<String>,
}

impl Draft {
    pub async fn new(registry: &Registry, db: &PgPool, request: Request<'_>) -> Result<Self> {
        Self::with_reference(registry, db, request, None).await
    }

    pub(crate) async fn with_reference(
        registry: &Registry,
        db: &PgPool,
        request: Request<'_>,
        reference: Option<&str>,
    ) -> Result<Self> {
        let config = registry.kind(&request.submission.kind)?;
        Self::of_kind(config, registry.implementation(&config.processor)?, db, request, reference).await
    }

    #[boxed]
    pub(crate) async fn of_kind<'a>(
        config: &'a KindConfig,
        code: &'a Implementation,
        db: &'a PgPool,
        request: Request<'a>,
        reference: Option<&'a str>,
    ) -> Result<Self> {
        let Request { submission, owner, input, name } = request;
        check_owner(owner)?;
        code.authorize(owner).await.map_err(forbidden)?;
        let name = if input == InputMode::File { base_name(name) } else { name };
        check_input(&config.name, &code.kind, input, name)?;
        let params = params::resolve(&config.params, config.open_params, &submission.params)?;
        let task = NewTask {
            processor: config.processor.clone(),
            is_handler: code.as_handler().is_some(),
            restartable: config.restartable,
            max_lanes: config.lanes,
            source_name: source_name(name, &config.name),
            input_mode: input,
            instance_key: submission.key(&config.params, &params)?,
            parent_id: submission.corrected(input == InputMode::File)?,
            is_read_only: code.traits().is_read_only,
            params,
            options: merge_options(&config.options, &submission.options, code)?,
            template: submission.template.clone().unwrap_or_else(|| config.template.clone()),
            ..blank_task(&config.name, owner)
        };
        let mut draft = Self { task, max_bytes: code.kind.max_bytes, own_params: config.own_params() };
        let mut facts = Facts { reference: reference.map(str::to_owned), ..draft.facts() };
        let validation = Validation::begin(&mut facts, Subject::Request);
        code.validate(&engine::source(facts, db.clone(), ())).await.map_err(refused)?;
        let found = std::mem::take(&mut *validation.findings());
        draft.task.target = found.target;
        if found.is_all_or_nothing {
            let options = &mut draft.task.options;
            if options.rate.is_some() || options.max_errors.is_some_and(|limit| limit != ErrorLimit::Count(0)) {
                return Err(ServiceError::invalid(message!(replace_takes_no_limit)));
            }
            (options.atomic, options.max_errors) = (true, Some(ErrorLimit::Count(0)));
        }
        draft.task.options.undoable |= found.offers_undo && !draft.task.options.no_undo;
        Ok(draft)
    }

    pub(crate) fn facts(&self) -> Facts {
        let NewTask { kind, source_name, created_by, scope, params, options, template, .. } = self.task.clone();
        let own_params = self.own_params.clone();
        Facts {
            own_params,
            kind,
            name: source_name,
            owner: created_by,
            scope,
            params,
            options,
            template,
            ..Facts::default()
        }
    }
}

impl KindConfig {
    pub(crate) fn own_params(&self) -> Vec<String> {
        self.params.iter().filter(|param| !param.reading).map(|param| param.name.clone()).collect()
    }

    /// Asks the processor, with no owner and no parameters, whether the template can work. Returns its warnings.
    ///
    /// `scopes` are the names that callers' scopes are known to have.
    #[boxed]
    pub async fn validate_template(&self, registry: &Registry, db: &PgPool, scopes: &[String]) -> Result<Vec<String>> {
        let (kind, template, options) = (self.name.clone(), self.template.clone(), self.options.clone());
        let (scope, is_offered) = (scopes.iter().map(|name| (name.clone(), String::new())), registry.is_offered(self));
        let mut facts = Facts { kind, template, options, scope: scope.collect(), ..Facts::default() };
        let validation = Validation::begin(&mut facts, Subject::Template { is_offered });
        let source = engine::source(facts, db.clone(), ());
        registry.implementation(&self.processor)?.validate(&source).await.map_err(refused)?;
        Ok(validation.findings().warnings.iter().map(Message::english).collect())
    }
}

/// A task of this kind and owner, with no input and no parameters.
pub(crate) fn blank_task(kind: &str, owner: &Owner) -> NewTask {
    NewTask {
        kind: kind.to_owned(),
        processor: kind.to_owned(),
        restartable: true,
        source_name: kind.to_owned(),
        created_by: owner.id.clone(),
        scope: owner.scope.clone(),
        ..NewTask::default()
    }
}

/// An upload's name without the folders that its sender, on any system, has left in it.
pub(crate) fn base_name(name: &str) -> &str {
    name.rsplit(['/', '\\']).next().unwrap_or(name)
}

pub(crate) fn source_name(name: &str, kind: &str) -> String {
    if name.is_empty() { kind.to_owned() } else { clip(name, 255).replace(char::is_control, "\u{fffd}") }
}

pub(crate) fn merge_options(kind: &Options, given: &Options, code: &Implementation) -> Result<Options> {
    let mut options = given.clone();
    options.max_errors = given.max_errors.or(kind.max_errors);
    options.confirm |= kind.confirm;
    options.undoable |= kind.undoable;
    options.no_undo = (given.no_undo || kind.no_undo) && !options.undoable;
    options.atomic |= kind.atomic;
    options.rate = given.rate.or(kind.rate);
    options.language = given.language.or(kind.language);
    if options.undoable && code.traits().undone_by.is_none() {
        return Err(ServiceError::invalid(message!(only_imports_undo, kind_name = code.kind.name)));
    }
    if options.atomic {
        if code.traits().undone_by.is_none() {
            return Err(ServiceError::invalid(message!(only_imports_atomic, kind_name = code.kind.name)));
        } else if options.rate.is_some() {
            return Err(ServiceError::invalid(message!(atomic_takes_no_rate)));
        }
        options.max_errors.get_or_insert(ErrorLimit::Count(0));
    }
    Ok(options)
}

pub(crate) fn check_owner(owner: &Owner) -> Result<()> {
    check_text(message!(owner_id), &owner.id, 255)?;
    owner.scope.iter().try_for_each(|(name, value)| {
        check_text(message!(scope_name), name, 255).and_then(|()| check_text(message!(scope_value), value, 1024))
    })
}

fn check_input(kind_name: &str, kind: &Kind, given: InputMode, name: &str) -> Result<()> {
    let has_ending = |ending: &String| name.to_lowercase().ends_with(&format!(".{ending}"));
    let needs = match kind.input {
        InputMode::File if given == InputMode::File => {
            if kind.extensions.is_empty() || kind.extensions.iter().any(has_ending) {
                return Ok(());
            }
            message!(kind_takes_extensions, extensions = kind.extensions.join(", ."), name = quoted(&name))
        }
        input if input == given => return Ok(()),
        InputMode::File => message!(kind_needs_file),
        InputMode::Reference => message!(kind_takes_reference),
        InputMode::Receipts => message!(kind_is_undo),
        _ => message!(kind_takes_parameters),
    };
    Err(ServiceError::invalid(message!(kind_input_unfit, kind_name, needs)))
}
