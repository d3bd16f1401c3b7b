//! The application behind the kind `saved_entries`. It keeps each row's key in the transaction that saves the row.

use serde_json::{Value, json};
use sqlx::PgPool;
use waybill::http::axum::http::StatusCode;
use waybill::http::axum::response::IntoResponse;
use waybill_tests::{Application, answer};

use super::sheet::Sheet;

/// Every so many answers are lost, though their rows are saved.
const LOSES_EVERY: usize = 7;

const SAVE: &str = "
    WITH sent AS (SELECT * FROM jsonb_to_recordset($1) AS (key text, values jsonb) WHERE values -> 'n' <> '301'),
         new AS (INSERT INTO saved_keys SELECT key FROM sent ORDER BY key ON CONFLICT DO NOTHING RETURNING key)
    INSERT INTO entries SELECT e.* FROM sent JOIN new USING (key), jsonb_populate_record(NULL::entries, values) e";

pub async fn start(db: PgPool) -> Application {
    let save = move |request: Value, before: usize| {
        let db = db.clone();
        async move {
            if sqlx::query(SAVE).bind(&request["rows"]).execute(&db).await.is_err() || before % LOSES_EVERY == 1 {
                return StatusCode::BAD_GATEWAY.into_response();
            }
            answer(&request, |values| match Sheet::is_good(values["n"].as_i64().unwrap()) {
                true => json!({}),
                false => json!({ "problems": [{ "message": "this row is refused" }] }),
            })
        }
    };
    Application::start(save).await
}
