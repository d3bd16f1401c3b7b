//! Finds a query's rows by their keys: the page behind one, or a batch's own.

use async_recursion::async_recursion as boxed;
use waybill_api::{PgConnection, Result, Source};
use waybill_tables::export::lift_timeouts;

use super::Query;
use crate::parts::mistake;

/// The types of the key's columns.
pub(super) struct Keyset(Vec<String>);

impl Keyset {
    /// The keys and the JSON of the rows behind `after`, and whether they are the last.
    #[boxed]
    pub async fn page<'a>(
        query: &'a Query,
        source: &'a Source,
        after: Option<&'a str>,
        size: u32,
    ) -> Result<(Vec<(String, String)>, bool)> {
        let mut tx = query.begin(source).await?;
        lift_timeouts(&mut tx).await?;
        let keyset = Self::describe(query, &mut tx, source).await?;
        let (columns, given) = (query.key_columns().join(", "), query.next_placeholder());
        // The page starts at the last key, so that a twin of it is seen and not passed over.
        let from = after.map(|_| format!("WHERE ({columns}) >= ({})", keyset.values_of(&given))).unwrap_or_default();
        let limit = size as usize + usize::from(after.is_some());
        let page = query.statement(&query.select(&format!("{from} ORDER BY {columns} LIMIT {limit}")), source)?;
        let rows = after.into_iter().fold(page, |page, key| page.bind(key.to_owned())).fetch_all(&mut *tx).await?;
        let (is_last, is_keyless) =
            (rows.len() < limit, || mistake(message!(query_key_missing, key_names = query.key_names())));
        if is_last {
            // No comparison finds such a row.
            let nulls = query.key_columns().join(" IS NULL OR ");
            let keyless = query.statement(&query.select(&format!("WHERE {nulls} IS NULL LIMIT 1")), source)?;
            keyless.fetch_optional(&mut *tx).await?.map_or(Ok(()), |_| Err(is_keyless()))?;
        }
        tx.rollback().await?;
        let keyed = |(key, json): (Option<String>, String)| Ok((key.ok_or_else(is_keyless)?, json));
        let mut rows = rows.into_iter().map(keyed).collect::<Result<Vec<_>>>()?;
        if rows.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(is_not_unique(query));
        }
        rows.retain(|(key, _)| Some(key.as_str()) != after);
        Ok((rows, is_last))
    }

    /// Locks the rows that have these keys, and gives the JSON of each that the query still has.
    #[boxed]
    pub async fn lock<'a>(
        query: &'a Query,
        tx: &'a mut PgConnection,
        source: &'a Source,
        keys: &'a [&'a str],
    ) -> Result<Vec<Option<String>>> {
        let values = Self::describe(query, tx, source).await?.values_of("given.key");
        let (columns, given) = (query.key_columns().join(", "), query.next_placeholder());
        // In the order of the key, so that two tasks cannot deadlock.
        let sql = format!(
            "SELECT given.place::text, row_to_json(item.*)::text
             FROM unnest({given}::text[]) WITH ORDINALITY given (key, place) JOIN {} ON ({columns}) = ({values})
             ORDER BY {columns} FOR NO KEY UPDATE OF item",
            query.relation()
        );
        let mut rows = vec![None; keys.len()];
        for (place, json) in query.statement(&sql, source)?.bind(keys).fetch_all(tx).await? {
            if rows[place.unwrap_or_default().parse::<usize>()? - 1].replace(json).is_some() {
                return Err(is_not_unique(query));
            }
        }
        Ok(rows)
    }

    async fn describe(query: &Query, db: &mut PgConnection, source: &Source) -> Result<Self> {
        let columns = query.key_columns();
        // With -1, `character` is named without the length of one that a bare cast would give it.
        let types: Vec<String> = columns.iter().map(|column| format!("format_type(pg_typeof({column}), -1)")).collect();
        let sql = format!(
            "SELECT NULL::text, unnest(ARRAY[{}]) FROM (SELECT) one LEFT JOIN (SELECT * FROM {} LIMIT 0) item ON true",
            types.join(", "),
            query.relation()
        );
        let types = query.statement(&sql, source)?.fetch_all(db).await?;
        Ok(Self(types.into_iter().map(|(_, name)| name).collect()))
    }

    /// SQL for the values in a key's text.
    fn values_of(&self, text: &str) -> String {
        let value = |(place, name): (usize, &String)| match self.0.len() {
            1 => format!("{text}::text::{name}"),
            _ => format!("({text}::text::text[])[{}]::{name}", place + 1),
        };
        self.0.iter().enumerate().map(value).collect::<Vec<_>>().join(", ")
    }
}

fn is_not_unique(query: &Query) -> waybill_api::Error {
    mistake(message!(query_key_repeated, key_names = query.key_names()))
}
