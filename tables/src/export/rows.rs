//! An export whose rows come from Rust code.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use waybill_api::{Error, Handler, Kind, Owner, Params, Result, Run, Source};
use waybill_imports::Background;
use waybill_sheets::write::Destination;

use super::columns::{Class, Column};
use super::file::ExportFile;
use super::handlers::with_format_params;
use super::template::Request;
use super::{ExportTemplate, Exported, columns};

const PARCEL_ROWS: usize = 200;

type Fields = Map<String, Value>;

/// An export whose rows come from code. They stream to a file of any format, as those of a query do.
///
/// Its kind also gets the optional parameters `format`, `raw` and `bom`. After a crash it runs again from the start.
///
/// ```
/// # use waybill_api::{Kind, Result, Source};
/// # use waybill_tables::export::{Export, Rows};
///
/// #[derive(serde::Serialize)]
/// struct Square {
///     n: i64,
///     square: i64,
/// }
///
/// struct Squares;
///
/// impl Export for Squares {
///     type Params = ();
///     type Row = Square;
///
///     fn kind(&self) -> Kind {
///         Kind::new("squares")
///     }
///
///     async fn rows(&self, _: (), rows: &mut Rows<'_, Square>, _: &Source) -> Result<()> {
///         for n in 1..=100 {
///             rows.push(Square { n, square: n * n }).await?;
///         }
///         Ok(())
///     }
/// }
///
/// let handler = Squares.into_handler();
/// ```
pub trait Export: Send + Sync + Sized + 'static {
    /// The parameters, as for a [`Handler`].
    type Params: DeserializeOwned + Send;
    /// A struct or a map. Numbers and booleans keep their type in a workbook, and a nested value is written as JSON.
    /// In Parquet a field takes its type from the first 200 rows, and is text if it is null in all of them.
    type Row: Serialize + Send;

    /// The headers, in order. By default they are the first row's fields, so a file with no rows has none.
    const COLUMNS: &'static [&'static str] = &[];
    /// The fields that a workbook shows as dates. They hold text such as `2024-01-31` or `2024-01-31T09:00:00`.
    const DATES: &'static [&'static str] = &[];

    /// The name, parameters and settings of this kind.
    fn kind(&self) -> Kind;

    /// Pushes every row.
    fn rows(
        &self,
        params: Self::Params,
        rows: &mut Rows<'_, Self::Row>,
        source: &Source,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Does the work of [`Handler::authorize`].
    fn authorize(&self, owner: &Owner) -> impl Future<Output = Result<()>> + Send {
        let _ = owner;
        async { Ok(()) }
    }

    /// The handler to register.
    fn into_handler(self) -> impl Handler<Output = Exported> {
        Exporter(self)
    }
}

/// Where an [`Export`] puts its rows.
pub struct Rows<'a, T> {
    run: &'a Run,
    writer: Option<Background<Vec<Fields>, ()>>,
    parcel: Vec<Fields>,
    count: u64,
    row: PhantomData<fn(T)>,
}

impl<T: Serialize> Rows<'_, T> {
    /// Adds a row. Pass an error on with `?`.
    pub async fn push(&mut self, row: T) -> Result<()> {
        let Value::Object(fields) = serde_json::to_value(row)? else {
            return Err(Error::abort(message!(export_mistake_rows)));
        };
        self.parcel.push(fields);
        self.count += 1;
        if self.parcel.len() == PARCEL_ROWS { self.send().await } else { Ok(()) }
    }

    async fn send(&mut self) -> Result<()> {
        let writer = self.writer.take().ok_or_else(stopped)?;
        self.run.progress(self.count, None);
        if !writer.send(std::mem::take(&mut self.parcel)).await {
            return Err(writer.failure().await);
        }
        self.writer = Some(writer);
        Ok(())
    }
}

fn stopped() -> Error {
    Error::abort(message!(export_mistake_went_on))
}

struct Exporter<E>(E);

impl<E: Export> Exporter<E> {
    /// The export's own parameters, which are all but those of every export unless it declares those itself.
    fn params(&self, source: &Source) -> Result<E::Params> {
        let (declared, mut given) = (self.0.kind().params, source.params().clone());
        given.retain(|name, _| {
            super::FORMAT_PARAMS.iter().all(|(own, _)| own != name) || declared.iter().any(|it| it.name == *name)
        });
        waybill_api::engine::typed_params(&given)
    }
}

impl<E: Export> Handler for Exporter<E> {
    type Params = Params;
    type Output = Exported;

    fn kind(&self) -> Kind {
        with_format_params(self.0.kind())
    }

    async fn authorize(&self, owner: &Owner) -> Result<()> {
        self.0.authorize(owner).await
    }

    async fn validate(&self, source: &Source) -> Result<()> {
        Request::new(ExportTemplate::default(), source).and(self.params(source)).map(drop)
    }

    async fn run(&self, _: Params, run: &mut Run) -> Result<Exported> {
        let source = run.source().clone();
        let template = Request::new(ExportTemplate::default(), &source)?.template;
        let format = template.format;
        let to = Destination::create(&run.create_file(format!("{}.{format}", source.kind())))?;
        let writer = Some(start_writer(to, source.kind().to_owned(), template, E::COLUMNS, E::DATES));
        let mut rows = Rows { run, writer, parcel: Vec::new(), count: 0, row: PhantomData };
        self.0.rows(self.params(&source)?, &mut rows, &source).await?;
        rows.send().await?;
        rows.writer.ok_or_else(stopped)?.finish().await?;
        run.progress(rows.count, Some(rows.count));
        Ok(Exported { rows: rows.count, format: format.format })
    }
}

fn start_writer(
    to: Destination,
    name: String,
    template: ExportTemplate,
    declared: &'static [&str],
    dates: &'static [&str],
) -> Background<Vec<Fields>, ()> {
    Background::<Vec<Fields>, ()>::start(move |mut feed| {
        let mut parcel = feed.take()?;
        let found = parcel.iter().flatten().take(usize::from(declared.is_empty())).flat_map(|row| row.keys());
        let column = |name: &str| {
            let class = if dates.contains(&name) { Class::Date } else { Class::Text };
            let kind = columns::of_values(class, parcel.iter().flatten().filter_map(|row| row.get(name)));
            Column { name: name.into(), name_in_query: name.into(), class, origin: Default::default(), kind }
        };
        let columns: Vec<Column> = declared.iter().copied().chain(found.map(String::as_str)).map(column).collect();
        let mut file = ExportFile::create(to, &name, &columns, &template, feed.cancellation.clone())?;
        while let Some(rows) = parcel {
            for row in &rows {
                if let Some(field) = row.keys().find(|field| columns.iter().all(|column| column.name != **field)) {
                    return Err(Error::abort(message!(export_mistake_columns, field = quoted(&field))));
                }
                file.write_fields(&columns, row)?;
            }
            parcel = feed.take()?;
        }
        Ok(file.finish()?)
    })
}
