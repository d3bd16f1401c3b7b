//! What the OpenAPI document says beside what the routes say of themselves.

use std::any::TypeId;

use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, ObjectBuilder, OpenApi, Ref, RefOr, ResponseBuilder, Schema, Type};
use utoipa::{OpenApi as _, PartialSchema, ToSchema};
use waybill_sheets::ReadOptions;

use super::refusal::{MEDIA_TYPE, Refusal};
use crate::run_options::RunOptions;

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
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("bearer", bearer);
    if let Some(RefOr::T(Schema::Object(form))) = components.schemas.get_mut(&*CreationForm::name()) {
        if let RefOr::T(Schema::Object(options)) = RunOptions::schema() {
            form.properties.extend(options.properties);
        }
        for option in ReadOptions::described() {
            form.properties.insert(option.get_id().to_string(), reading_field(&option).into());
        }
    }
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
    /// The input, for a kind or a job that takes a file.
    #[schema(value_type = String, format = Binary, required = false)]
    file: Vec<u8>,
    /// An earlier task or job of this kind, whose file this one corrects.
    #[schema(required = false, minimum = 1)]
    corrects: i64,
    /// The kind's parameters, as a JSON object.
    #[schema(required = false, example = "{}")]
    params: String,
}

/// The form's field for a reading option, as its flag describes it.
fn reading_field(option: &clap::Arg) -> ObjectBuilder {
    let field = ObjectBuilder::new().description(option.get_help().map(ToString::to_string));
    let choices: Vec<String> = option.get_possible_values().iter().map(|choice| choice.get_name().to_owned()).collect();
    match option.get_value_parser().type_id() {
        taken if taken == TypeId::of::<bool>() => field.schema_type(Type::Boolean),
        taken if taken == TypeId::of::<u64>() => field.schema_type(Type::Integer).minimum(Some(1)),
        _ => field.schema_type(Type::String).enum_values((!choices.is_empty()).then_some(choices)),
    }
}
