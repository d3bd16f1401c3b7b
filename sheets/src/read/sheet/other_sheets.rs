//! What is said of a workbook's sheets that are not read.

use waybill_messages::{Diagnostic, Message, Prompt, message};

use super::Sheet;
use crate::read::header::Labels;
use crate::read::workbook::Choice;

impl Sheet {
    /// Asks if one of them seems to go on with this table, or to hold it instead. Otherwise it warns.
    pub(super) fn note_other_sheets(&mut self, Choice { name, others, candidates }: &Choice) {
        let is_alike = |rows: &[Labels]| match self.header_labels {
            Some(header) => rows.split_last().is_some_and(|(_, above_last)| above_last.contains(&header)),
            None => rows.iter().any(|row| row.count == self.headers.len()),
        };
        let alike: Vec<&String> = candidates.iter().filter(|(_, rows)| is_alike(rows)).map(|it| &it.0).collect();
        if !alike.is_empty() {
            let message = message!(other_sheets_alike, name = quoted(&name), alike = quoted(&alike));
            return self.warnings.push(question(message, [name].into_iter().chain(alike)));
        }
        let message = message!(other_sheets, name = quoted(&name), others = quoted(&others));
        self.warnings.push(Diagnostic::new("other_sheets", message));
        let visible: Vec<&String> = candidates.iter().map(|(name, _)| name).collect();
        let message = message!(sheet_without_rows, name = quoted(&name), visible = quoted(&visible));
        self.question_if_empty = (!visible.is_empty()).then(|| question(message, visible));
    }
}

fn question<'a>(message: Message, sheets: impl IntoIterator<Item = &'a String>) -> Diagnostic {
    let advice = message!(other_sheets_advice);
    let question = Prompt::default().answers(sheets.into_iter().cloned());
    Diagnostic::new("other_sheets", message).settled_by("sheet", advice).ask(question)
}
