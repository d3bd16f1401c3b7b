//! The sections `[kinds.NAME]`: the template of an import, an export or a statement, the columns of a writer, or settings
//! for a kind written in Rust.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;
use toml::de::DeTable;
use utoipa::ToSchema;
use waybill_activities::{KindConfig, Registry, days_ago};
use waybill_api::{ErrorLimit, Param, ParamType};
use waybill_imports::calls::{Endpoint, Role};
use waybill_sheets::ReadOptions;
use waybill_sheets::read::Limits;
use waybill_tables::export::{ExportTemplate, FORMAT_PARAMS};
use waybill_tables::import::Template;
use waybill_tables::statement::StatementTemplate;
use waybill_tables::writer::{DeclaredColumn, ValueType, WriterImport};

use super::calls::{EndpointTable, Surroundings};
use super::{Mistake, deserialize, table};
use crate::run_options::RunOptions;
use crate::{Served, ServiceError, built_in};

const COMMON_KEYS: [&str; 5] = ["title", "allow", "lanes", "restartable", "params"];

pub(super) struct KindTable {
    pub name: String,
    common: Common,
    options: RunOptions,
    /// The built-in processor, and its template.
    base: Option<(&'static str, Value)>,
    pub hook: Option<Arc<Endpoint>>,
    writer: Option<WriterImport>,
}

/// The keys that any kind takes.
#[derive(Deserialize, ToSchema)]
pub(super) struct Common {
    /// The name that people see. By default: the kind's name.
    title: Option<String>,
    /// Who may use the kind over HTTP: a list of owners' ids, `role:NAME` and `*`. By default: nobody.
    allow: Option<Vec<String>>,
    /// How many lanes a task writes in, from 1 to 64. By default: that of `[engine]`, or of the Rust code.
    #[schema(value_type = Option<u8>, minimum = 1, maximum = 64)]
    lanes: Option<Lanes>,
    /// Whether a task can be restarted. The default is `true`.
    restartable: Option<bool>,
    /// The parameters that an export or a statement uses as `:name`.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, ParamSpelling>)]
    params: ParamsTable,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "i64")]
struct Lanes(u32);

impl TryFrom<i64> for Lanes {
    type Error = &'static str;

    fn try_from(lanes: i64) -> Result<Self, Self::Error> {
        u32::try_from(lanes)
            .ok()
            .filter(|lanes| (1..=64).contains(lanes))
            .map(Self)
            .ok_or("`lanes` must be from 1 to 64")
    }
}

impl KindTable {
    pub(super) fn parse(name: &str, mut own: Spanned<DeTable<'_>>, around: Surroundings<'_>) -> Result<Self, Mistake> {
        let span = own.span();
        let mistake = |message: String| Mistake(format!("the kind {name}: {message}"), Some(span.clone()));
        let mut take = |keys: &[&str]| {
            Spanned::new(span.clone(), keys.iter().filter_map(|key| own.get_mut().remove_entry(*key)).collect())
        };
        let (mut common, options): (Common, _) =
            (deserialize(take(&COMMON_KEYS))?, deserialize(take(&RunOptions::NAMES))?);
        if let Some(Param { name, .. }) = common.params.0.iter().find(|param| days_ago(param).is_some()) {
            return Err(mistake(format!("only a job has a day of its own: give `{name}` that default there")));
        }
        let imports = ["table", "writer"].map(|key| own.get_ref().contains_key(key));
        let mut endpoint = |key: &str, role| {
            let Some(value) = own.get_mut().remove(key) else { return Ok(None) };
            let (span, written) = (value.span(), deserialize::<EndpointTable>(table(value)?)?);
            written.resolve(role, around).map(|it| Some(Arc::new(it))).map_err(|message| Mistake(message, Some(span)))
        };
        let (hook, writer) = (endpoint("hook", Role::Hook)?, endpoint("writer", Role::Writer)?);
        let takes_no_params = || mistake("only an export, a statement or a job declares `params` here".into());
        if imports == [true; 2] {
            return Err(mistake("a `writer` saves the rows itself, so the kind can have no `table`".into()));
        } else if hook.is_some() && imports == [false; 2] {
            return Err(mistake("only a kind with a `table` or a `writer` takes a `hook`".into()));
        } else if writer.is_some() && !common.params.0.is_empty() {
            return Err(takes_no_params());
        } else if let Some(writer) = writer {
            let (name, (columns, reading)) = (name.to_lowercase(), declared_columns(own)?);
            let writer = WriterImport { name: name.clone(), columns, reading, limits: Limits::default(), hook, writer };
            return Ok(Self { name, common, options, base: None, hook: None, writer: Some(writer) });
        }
        let has = |key: &str| own.get_ref().contains_key(key);
        let base = if has("export") || has("query") {
            let template: ExportTemplate = deserialize(own).map_err(|mistake| with_keys(mistake, &[]))?;
            check_declared(template.parameters(), &common.params.0).map_err(mistake)?;
            let params = &mut common.params.0;
            for (name, value_type) in FORMAT_PARAMS {
                if params.iter().any(|param| param.name == name) {
                    return Err(mistake(format!("`{name}` is a parameter of every export; choose another name")));
                }
                params.push(Param::new(name, value_type).optional());
            }
            Some((built_in::EXPORT, serde_json::to_value(template)))
        } else if has("sql") {
            let template: StatementTemplate = deserialize(own).map_err(|mistake| with_keys(mistake, &[]))?;
            check_declared(template.parameters(), &common.params.0).map_err(mistake)?;
            Some((built_in::STATEMENT, serde_json::to_value(template)))
        } else if !common.params.0.is_empty() {
            return Err(takes_no_params());
        } else if own.get_ref().is_empty() {
            None
        } else {
            let mut template = import_template(own)?;
            template.hook = hook.is_some();
            Some((built_in::IMPORT, template.to_json()))
        };
        let base = base.map(|(processor, template)| template.map(|template| (processor, template))).transpose();
        let base = base.map_err(|error| mistake(error.to_string()))?;
        Ok(Self { name: name.to_lowercase(), common, options, base, hook, writer: None })
    }

    /// The keys of its columns and its children, as the mistakes in them begin, each with its place in the file.
    pub(super) fn parts(table: &DeTable<'_>) -> Vec<(String, Range<usize>)> {
        let mut parts = Vec::new();
        for section in ["columns", "children"] {
            for (name, value) in table.get(section).and_then(|it| it.get_ref().as_table()).into_iter().flatten() {
                let subject = format!("{section}.{}", name.get_ref());
                let inner = value.get_ref().as_table().map(Self::parts).unwrap_or_default();
                parts.extend(inner.into_iter().map(|(part, span)| (format!("{subject}: {part}"), span)));
                parts.push((subject, name.span()));
            }
        }
        parts
    }

    pub(super) fn is_template(&self) -> bool {
        self.base.is_some()
    }

    pub(super) fn register(&self, registry: &mut Registry, limits: Limits) -> Served<()> {
        let name = &self.name;
        if let Some(writer) = self.writer.clone() {
            let code = WriterImport { limits, ..writer }.into_implementation();
            registry.add_implementation(code.map_err(ServiceError::setup)?)?;
        } else if let Some((processor, template)) = &self.base {
            let params = self.common.params.0.clone();
            registry.add_kind(KindConfig {
                name: name.clone(),
                title: name.clone(),
                template: template.clone(),
                open_params: params.is_empty(),
                params,
                ..KindConfig::from(&registry.implementation(processor)?.kind)
            })?;
        } else if built_in::NAMES.contains(&name.as_str()) {
            return Err(ServiceError::setup(format!(
                "the built-in kind {name} takes no settings; give a template a name of its own"
            )));
        }
        let unknown = || {
            ServiceError::setup(format!(
                "the kind {name} is not in this program, and has no `table`, `writer`, `export`, `query` or `sql`"
            ))
        };
        let (config, common) = (registry.kind_mut(name).ok_or_else(unknown)?, &self.common);
        config.title = common.title.clone().unwrap_or_else(|| config.title.clone());
        config.allow = common.allow.clone().unwrap_or_else(|| config.allow.clone());
        config.restartable &= common.restartable.unwrap_or(true);
        config.lanes = common.lanes.map(|Lanes(lanes)| lanes);
        let options = &mut config.options;
        self.options.lay_over(options);
        if options.undoable && config.processor != built_in::IMPORT {
            return Err(ServiceError::setup(format!("the kind {name} cannot be `undoable`: only table imports can")));
        } else if options.atomic && (config.processor != built_in::IMPORT || options.rate.is_some()) {
            return Err(ServiceError::setup(format!(
                "the kind {name} cannot be `atomic`: only table imports with no `rate` can"
            )));
        } else if options.atomic {
            // So that no caller over HTTP can loosen it.
            options.max_errors.get_or_insert(ErrorLimit::Count(0));
        }
        Ok(())
    }
}

/// Completes the list of valid keys that comes with an unknown one of the kind's own, since they are read in parts.
fn with_keys(Mistake(mut message, span): Mistake, more: &[String]) -> Mistake {
    // Only the kind's own keys include a scope.
    if message.starts_with("unknown field")
        && message.rsplit("expected").next().is_some_and(|keys| keys.contains("`scope`"))
    {
        let keys = COMMON_KEYS.into_iter().chain(RunOptions::NAMES);
        message.extend(keys.chain(more.iter().map(String::as_str)).map(|key| format!(", `{key}`")));
    }
    Mistake(message, span)
}

fn check_declared(used: Vec<String>, declared: &[Param]) -> Result<(), String> {
    match used.into_iter().find(|name| !declared.iter().any(|param| param.name == *name)) {
        Some(name) => Err(format!("the query uses :{name}; declare it, as in params.{name} = \"text\"")),
        None => Ok(()),
    }
}

/// Each half is read from the TOML itself, so that a mistake keeps its line.
fn split_reading(table: Spanned<DeTable<'_>>) -> [Spanned<DeTable<'_>>; 2] {
    let (span, mut own, mut reading) = (table.span(), DeTable::new(), DeTable::new());
    for (key, value) in table.into_inner() {
        match Template::reading_option(key.get_ref()).map(str::to_owned) {
            Some(option) => reading.insert(Spanned::new(key.span(), option.into()), value),
            None => own.insert(key, value),
        };
    }
    [own, reading].map(|half| Spanned::new(span.clone(), half))
}

fn import_template(table: Spanned<DeTable<'_>>) -> Result<Template, Mistake> {
    let [own, reading] = split_reading(table);
    let mut template: Template = deserialize(own).map_err(|mistake| with_keys(mistake, &Template::reading_keys()))?;
    template.reading = deserialize(reading)?;
    Ok(template)
}

/// The columns of a kind with a writer, in the order of the file, and how its files are read.
fn declared_columns(kind: Spanned<DeTable<'_>>) -> Result<(Vec<DeclaredColumn>, ReadOptions), Mistake> {
    #[derive(Deserialize)]
    struct Typed {
        #[serde(default, rename = "type")]
        value_type: ValueType,
    }

    let [mut own, reading] = split_reading(kind);
    let written = own.get_mut().remove("columns").map(table).transpose()?;
    if let Some(key) = own.get_ref().keys().next() {
        return Err(Mistake(format!("a kind with a `writer` takes no `{}`", key.get_ref()), Some(key.span())));
    }
    let mut written: Vec<_> = written.into_iter().flat_map(Spanned::into_inner).collect();
    written.sort_by_key(|(name, _)| name.span().start);
    let mut columns = Vec::new();
    for (name, value) in written {
        let mut rules = table(value)?;
        let Typed { value_type } = deserialize(rules.clone())?;
        rules.get_mut().remove("type");
        columns.push(DeclaredColumn { name: name.into_inner().into(), value_type, rules: deserialize(rules)? });
    }
    Ok((columns, deserialize(reading)?))
}

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, toml::Value>")]
pub(super) struct ParamsTable(pub Vec<Param>);

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ParamTable {
    /// `text`, `integer`, `number`, `boolean`, `date` or `timestamp`. The default is `text`.
    #[serde(rename = "type")]
    value_type: ParamType,
    /// Whether a task must give it. An optional one that is left out is NULL. The default is `true`, unless it has a
    /// default.
    required: Option<bool>,
    /// Its value when a task gives none. A date of a job can default to `{today}` or `{yesterday}`.
    #[schema(value_type = Value)]
    default: Option<toml::Value>,
    /// Makes the value part of the task's instance key. The default is `false`.
    identifying: bool,
}

/// A required parameter by its type alone, or a table.
#[derive(ToSchema)]
#[serde(untagged)]
#[allow(dead_code, reason = "it only describes what `param` reads")]
pub(super) enum ParamSpelling {
    Short(ParamType),
    Long(ParamTable),
}

impl TryFrom<BTreeMap<String, toml::Value>> for ParamsTable {
    type Error = String;

    fn try_from(params: BTreeMap<String, toml::Value>) -> Result<Self, String> {
        params.into_iter().map(|(name, declared)| param(&name, declared)).collect::<Result<_, _>>().map(Self)
    }
}

fn param(name: &str, declared: toml::Value) -> Result<Param, String> {
    let table = match declared {
        toml::Value::String(word) => word.parse().map(|value_type| ParamTable { value_type, ..ParamTable::default() }),
        other => other.try_into().map_err(|error: toml::de::Error| error.message().to_owned()),
    };
    let table = table.map_err(|mistake| format!("the parameter `{name}`: {mistake}"))?;
    let mut param = Param::new(name, table.value_type);
    param.identifying = table.identifying;
    param.default = table.default.map(json);
    if days_ago(&param).is_none() {
        param.default =
            param.default.as_ref().map(|default| param.coerce(default)).transpose().map_err(|error| error.english())?;
    }
    param.required = param.default.is_none() && table.required.unwrap_or(true);
    Ok(param)
}

/// A bare date or time becomes its text.
pub(super) fn json(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(time) => time.to_string().into(),
        other => serde_json::to_value(other).unwrap_or_default(),
    }
}
