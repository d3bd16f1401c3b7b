//! Finding a task by what its owner remembers of it.

use unicode_normalization::UnicodeNormalization;
use waybill_api::TaskId;

use crate::{Error, Ledger, Result};

#[derive(Clone, Copy, Debug)]
pub struct Search<'a> {
    /// A part of the name of a task's file or result, in any case. Or a task's number, with or without `#`.
    pub text: &'a str,
    /// The kinds whose titles have that text.
    pub kinds: &'a [String],
}

impl Ledger {
    /// A regular expression that spells out each letter's cases and Unicode forms. PostgreSQL's own folding depends on
    /// the database's locale and encoding.
    pub(crate) fn pattern(&self, search: Search<'_>) -> String {
        let quoted = |text: String| -> String {
            let escape = |c: char| c.is_ascii_punctuation().then_some('\\').into_iter().chain([c]);
            self.escaped(text).chars().flat_map(escape).collect()
        };
        let spellings = |letter: char| {
            let cases = [letter.to_string(), letter.to_lowercase().collect(), letter.to_uppercase().collect()];
            let mut forms: Vec<String> = cases.iter().flat_map(|case| [case.clone(), case.nfd().collect()]).collect();
            forms.sort();
            forms.dedup();
            format!("(?:{})", forms.into_iter().map(quoted).collect::<Vec<_>>().join("|"))
        };
        search.text.nfc().map(spellings).collect()
    }

    /// The task that the text gives the number of, with the newest task of its chain and its job.
    pub(crate) async fn numbered(&self, search: Search<'_>) -> Result<Vec<TaskId>> {
        let Ok(id) = search.text.trim_start_matches('#').parse() else { return Ok(Vec::new()) };
        let task = match self.record(id).await {
            Err(Error::NotFound(_)) => return Ok(Vec::new()),
            task => task?,
        };
        let job = task.job_id;
        Ok([id, self.newest(task).await?.id].into_iter().chain(job).collect())
    }
}
