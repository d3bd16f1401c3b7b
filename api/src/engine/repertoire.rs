//! The characters that a database can store.

use std::sync::{Mutex, PoisonError};

use futures::future::BoxFuture;
use sqlx::{PgConnection, Row};

/// There are few encodings, and none ever changes.
static KNOWN: Mutex<Vec<&'static Characters>> = Mutex::new(Vec::new());

/// All characters, by default and in a UTF8 database.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repertoire(Option<&'static Characters>);

#[derive(Debug, PartialEq, Eq)]
struct Characters {
    encoding: String,
    /// Those beyond ASCII, in order.
    held: Vec<char>,
}

impl Repertoire {
    /// PostgreSQL's own conversions are asked, once in a process for each encoding.
    pub fn of(db: &mut PgConnection) -> BoxFuture<'_, sqlx::Result<Self>> {
        Box::pin(async move {
            let encoding: String = sqlx::query_scalar("SELECT getdatabaseencoding()::text").fetch_one(&mut *db).await?;
            // SQL_ASCII stores any bytes.
            if matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
                return Ok(Self(None));
            }
            let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(characters) = known().iter().find(|known| known.encoding == encoding) {
                return Ok(Self(Some(characters)));
            }
            let row = sqlx::raw_sql(include_str!("repertoire.sql")).fetch_one(db).await?;
            let mut held: Vec<char> = row.try_get::<&str, _>(0)?.chars().collect();
            held.sort_unstable();
            let characters = &*Box::leak(Box::new(Characters { encoding, held }));
            known().push(characters);
            Ok(Self(Some(characters)))
        })
    }

    /// The encoding's name, unless it holds all characters.
    pub fn narrow_encoding(self) -> Option<&'static str> {
        self.0.map(|characters| characters.encoding.as_str())
    }

    pub fn holds(self, character: char) -> bool {
        character.is_ascii() || self.0.is_none_or(|characters| characters.held.binary_search(&character).is_ok())
    }

    /// The encoding's name and its characters beyond ASCII, in order, unless it holds all.
    pub fn characters(self) -> Option<(&'static str, &'static [char])> {
        self.0.map(|characters| (characters.encoding.as_str(), characters.held.as_slice()))
    }
}
