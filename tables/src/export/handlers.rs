//! The kinds that export.

use serde::Deserialize;
use waybill_api::{Error, Handler, Kind, Owner, Param, ParamType, Params, Result, Run, Source, engine};

use super::{ExportTemplate, Exported, FileFormat, stream};

/// The built-in kind `export`, which runs `waybill export` and the exports of `waybill.toml`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TableExport {}

impl Handler for TableExport {
    type Params = Params;
    type Output = Exported;

    fn kind(&self) -> Kind {
        let mut kind = Kind::new("export").title("Export a table");
        engine::traits_mut(&mut kind).is_read_only = true;
        kind
    }

    async fn validate(&self, source: &Source) -> Result<()> {
        stream::check(template_of(source)?, source).await
    }

    async fn run(&self, _: Params, run: &mut Run) -> Result<Exported> {
        stream::export(template_of(run.source())?, run).await
    }
}

fn template_of(source: &Source) -> Result<ExportTemplate> {
    if engine::facts(source).template.is_null() {
        return Err(Error::reject(message!(export_without_table)));
    }
    ExportTemplate::deserialize(&engine::facts(source).template).map_err(|error| Error::reject(error.to_string()))
}

/// The optional parameters of every export.
pub const FORMAT_PARAMS: [(&str, ParamType); 3] =
    [("format", ParamType::Text), ("raw", ParamType::Boolean), ("bom", ParamType::Boolean)];

pub(super) fn with_format_params(mut kind: Kind) -> Kind {
    for (name, value_type) in FORMAT_PARAMS {
        if kind.params.iter().all(|param| param.name != name) {
            kind = kind.param(Param::new(name, value_type).optional());
        }
    }
    kind
}

/// A [`Handler`] that exports the rows of one query.
///
/// ```
/// # use waybill_api::{Kind, Param, ParamType};
/// # use waybill_tables::export::QueryExport;
///
/// let kind = Kind::new("open_invoices").param(Param::new("due", ParamType::Date));
/// let export = QueryExport::new(kind, "SELECT * FROM invoices WHERE NOT paid AND due <= :due").scope("tenant_id");
/// ```
pub struct QueryExport {
    kind: Kind,
    template: ExportTemplate,
    authorize: Box<Authorize>,
}

type Authorize = dyn Fn(&Owner) -> Result<()> + Send + Sync;

impl QueryExport {
    /// `:name` in the query stands for the kind's parameter of that name. The kind also gets the optional parameters
    /// `format`, `raw` and `bom`.
    pub fn new(kind: Kind, query: impl Into<String>) -> Self {
        let template = ExportTemplate { query: Some(query.into()), ..ExportTemplate::default() };
        Self { kind: with_format_params(kind), template, authorize: Box::new(|_| Ok(())) }
    }

    /// Confines the export by this value of the owner's scope. The query uses it as `:name`, or has a column of that name.
    #[must_use]
    pub fn scope(mut self, name: impl Into<String>) -> Self {
        self.template.scope.get_or_insert_default().push(name.into());
        self
    }

    /// Gives every scope the same rows. An export with neither this nor a [`scope`](Self::scope) refuses an owner who has one.
    #[must_use]
    pub fn shared(mut self) -> Self {
        self.template.scope.get_or_insert_default();
        self
    }

    /// Sets the format of a task that names none. The default is xlsx.
    #[must_use]
    pub fn format(mut self, format: FileFormat) -> Self {
        self.template.format = format.into();
        self
    }

    /// Sets the zone in which `timestamptz` values are shown. The default is the database's.
    #[must_use]
    pub fn time_zone(mut self, zone: impl Into<String>) -> Self {
        self.template.time_zone = Some(zone.into());
        self
    }

    /// Does the work of [`Handler::authorize`] with this function.
    #[must_use]
    pub fn authorize_with(mut self, authorize: impl Fn(&Owner) -> Result<()> + Send + Sync + 'static) -> Self {
        self.authorize = Box::new(authorize);
        self
    }
}

impl Handler for QueryExport {
    type Params = Params;
    type Output = Exported;

    fn kind(&self) -> Kind {
        let mut kind = self.kind.clone();
        engine::traits_mut(&mut kind).is_read_only = true;
        kind
    }

    async fn authorize(&self, owner: &Owner) -> Result<()> {
        (self.authorize)(owner)
    }

    async fn validate(&self, source: &Source) -> Result<()> {
        let is_declared = |name: &String| self.kind.params.iter().any(|param| param.name == *name);
        if let Some(name) = self.template.parameters().into_iter().find(|name| !is_declared(name)) {
            return Err(Error::reject(message!(export_unknown_placeholder, name)));
        }
        stream::check(self.template.clone(), source).await
    }

    async fn run(&self, _: Params, run: &mut Run) -> Result<Exported> {
        stream::export(self.template.clone(), run).await
    }
}
