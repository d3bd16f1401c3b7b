//! Values that a template gives to every row: those of `set`, `present` and `missing`.

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, Row};
use waybill_api::{Error, Result, Source};
use waybill_messages::Message;

use super::template::Assignments;
use crate::catalog::{Column, Table, column};
use crate::sql;

const NOW: &str = "{now}";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Fixed {
    pub column: usize,
    pub value: Option<String>,
    /// Whether another task would give another value.
    pub varies: bool,
}

impl Fixed {
    /// Fills in `{owner}`, `{task}`, `{file}` and `{now}`. An empty text is NULL.
    pub async fn resolve(
        tx: &mut PgConnection,
        source: &Source,
        table: &Table,
        place: usize,
        text: &str,
    ) -> Result<Self> {
        let column = &table.columns[place];
        let mistake = |cause: Message| Error::reject(message!(set_value_unfit, column_name = column.name, cause));
        let mut now = String::new();
        if text.contains(NOW) {
            now = sql::query("SELECT now()::text").fetch_one(&mut *tx).await?.try_get(0)?;
        }
        let task = source.task_id().to_string();
        let known = [("{owner}", source.owner()), ("{task}", &task), ("{file}", source.name()), (NOW, &now)];
        let (value, varies) = fill(text, &known, column.type_name.starts_with('_')).map_err(mistake)?;
        // At start-up templates are checked for no owner and no file.
        if varies && source.owner().is_empty() {
            return Ok(Self { column: place, value: None, varies });
        }
        let value = Some(value).filter(|value| !value.is_empty());
        let is_refused = match &value {
            Some(value) => value.contains('\0') || !is_valid(tx, column, value).await?,
            None => column.not_null,
        };
        if is_refused {
            return Err(mistake(message!(
                invalid_as_type,
                value = quoted(&value.unwrap_or_default()),
                declared = column.declared
            )));
        }
        let spelt = sql::query(&format!("SELECT {}", sql::as_text(&format!("$1::text::{}", column.base))));
        Ok(Self { column: place, value: spelt.bind(value).fetch_one(tx).await?.try_get(0)?, varies })
    }

    pub async fn all(
        tx: &mut PgConnection,
        source: &Source,
        table: &Table,
        assignments: Option<&Assignments>,
        role: &Message,
    ) -> Result<Vec<Self>> {
        let (pairs, mut all) = (assignments.map_or(&[][..], |assignments| &assignments.0), Vec::new());
        for (place, (_, text)) in table.columns_named(pairs.iter().map(|(name, _)| name), role)?.into_iter().zip(pairs)
        {
            all.push(Self::resolve(tx, source, table, place, text).await?);
        }
        Ok(all)
    }

    /// SQL for whether the row `t` has got this value, from this task or from an earlier one.
    pub fn is_held(&self, table: &Table) -> String {
        let column = &table.columns[self.column];
        match &self.value {
            _ if self.varies => format!("num_nulls({}) = 0", column.of("t")),
            Some(value) => format!("NOT ({})", column.differs(&column.of("t"), &sql::literal(value))),
            None => format!("num_nulls({}) = 1", column.of("t")),
        }
    }
}

async fn is_valid(tx: &mut PgConnection, column: &Column, value: &str) -> Result<bool> {
    Ok(column::invalid(tx, column, vec![Some(value.into())]).await?.is_empty())
}

/// The text with its placeholders filled, and whether it had any. Braces around anything but a name stay, as in JSON.
/// So do those of an array, unless its one element is spelt as a placeholder is.
fn fill(text: &str, known: &[(&str, &str)], is_array: bool) -> Result<(String, bool), Message> {
    let (mut filled, mut varies) = (String::new(), false);
    for piece in text.split_inclusive('}') {
        let (before, last) = piece.split_at(piece.rfind('{').unwrap_or(piece.len()));
        let word = last.strip_prefix('{').and_then(|word| word.strip_suffix('}')).unwrap_or_default();
        let is_name = match is_array {
            true => !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase() || c == '_'),
            false => {
                word.contains(char::is_alphabetic) && word.chars().all(|c| c.is_alphanumeric() || "_-. ".contains(c))
            }
        };
        filled.push_str(before);
        match known.iter().find(|(name, _)| *name == last) {
            Some((_, value)) => (filled, varies) = (filled + value, true),
            None if is_name => {
                return Err(message!(unknown_placeholder, last));
            }
            None => filled.push_str(last),
        }
    }
    Ok((filled, varies))
}
