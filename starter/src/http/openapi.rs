//! What the OpenAPI document says beside what the routes say of themselves.

use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};
use utoipa::{OpenApi as _, ToSchema};
use waybill_api::Language;

use super::refusal::{MEDIA_TYPE, Refusal};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Waybill"),
    // Relative to the document, so that it holds wherever a host mounts the router.
    servers((url = ".")),
    security(("bearer" = [])),
    components(schemas(Refusal)),
)]
struct Outline;

pub(super) fn outline() -> OpenApi {
    Outline::openapi()
}

/// Adds what all routes have in common.
pub(super) fn complete(mut document: OpenApi) -> OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    let problem = Content::new(Some(Ref::from_schema_name(Refusal::name())));
    let refusal = ResponseBuilder::new().description("A refusal").content(MEDIA_TYPE, problem).build();
    for operation in document.paths.paths.values_mut().flat_map(|path| path.get.iter_mut().chain(&mut path.post)) {
        operation.responses.responses.insert("default".into(), refusal.clone().into());
    }
    document
}

/// A file's bytes.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[allow(dead_code, reason = "it only describes a body, which is streamed")]
pub(super) struct Binary(Vec<u8>);

/// What to run, and how. No field names a table, a key, a scope, a path or a URL.
#[derive(ToSchema)]
#[allow(dead_code, reason = "it only describes the form, which is read field by field")]
pub(super) struct CreationForm {
    /// A kind or a job from `GET /kinds`.
    #[schema(example = "orders")]
    kind: String,
    /// The input, for a kind that takes a file.
    #[schema(value_type = String, format = Binary, required = false)]
    file: Vec<u8>,
    /// The kind's parameters, as a JSON object.
    #[schema(required = false, example = "{}")]
    params: String,
    /// Hold with a preview until someone confirms.
    #[schema(required = false)]
    confirm: bool,
    /// Keep what an undo needs.
    #[schema(required = false)]
    undoable: bool,
    /// Fail once more items than this have failed: `25` or `5%`.
    #[schema(required = false, pattern = r"^[0-9]{1,2}%$|^[0-9]+$")]
    max_errors: String,
    /// Write at most this many items a second.
    #[schema(required = false, minimum = 1)]
    rate: u32,
    /// The language of row messages.
    #[schema(required = false)]
    language: Language,
    /// The sheet of a workbook.
    #[schema(required = false)]
    sheet: String,
    /// The encoding of a text file, such as `gbk`.
    #[schema(required = false)]
    encoding: String,
    /// A JSON object from a header of the file to a column, or to `""` to leave it out.
    #[schema(required = false)]
    headers: String,
    /// One character, or `tab`.
    #[schema(required = false)]
    separator: String,
    /// The header's row number.
    #[schema(required = false, minimum = 1)]
    header_row: u64,
    /// The columns of a file that has no header, parted by commas.
    #[schema(required = false)]
    columns: String,
    /// The text that stands for NULL.
    #[schema(required = false)]
    null: String,
    /// Keep the white space around text.
    #[schema(required = false)]
    no_trim: bool,
    /// The XML element that holds one row.
    #[schema(required = false)]
    record: String,
    /// How 03/04/2024 is read.
    #[schema(required = false, pattern = "^(dmy|mdy)$")]
    date_order: String,
    /// The decimal mark.
    #[schema(required = false, pattern = "^(point|comma)$")]
    decimal: String,
    /// The zone of times that name none, such as `Asia/Shanghai`.
    #[schema(required = false)]
    time_zone: String,
}
