//! What is said of a workbook's sheets that are not read.

use super::Sheet;
use crate::read::header::Labels;
use crate::read::workbook::Choice;
use crate::{Notice, Question, Words, words};

impl Sheet {
    /// Asks if one of them seems to go on with this table, or to hold it instead. Otherwise it warns.
    pub(super) fn note_other_sheets(&mut self, Choice { name, others, candidates }: &Choice) {
        let is_alike = |rows: &[Labels]| match self.header_labels {
            Some(header) => rows.split_last().is_some_and(|(_, above_last)| above_last.contains(&header)),
            None => rows.iter().any(|row| row.count == self.headers.len()),
        };
        let alike: Vec<&String> = candidates.iter().filter(|(_, rows)| is_alike(rows)).map(|it| &it.0).collect();
        if !alike.is_empty() {
            let message = words!(
                "only sheet {name:?} would be read, and there are rows of the same columns in {alike:?}",
                "只会读取工作表 {name:?}，而 {alike:?} 中也有相同列的数据"
            );
            return self.warnings.push(question(message, [name].into_iter().chain(alike)));
        }
        let message = words!(
            "only sheet {name:?} was read; there is also data in {others:?}",
            "只读取了工作表 {name:?}，{others:?} 中也有数据"
        );
        self.warnings.push(Notice::new("other_sheets", message));
        let visible: Vec<&String> = candidates.iter().map(|(name, _)| name).collect();
        let message = words!(
            "sheet {name:?} has no rows, and there is data in {visible:?}",
            "工作表 {name:?} 中没有数据行，而 {visible:?} 中有数据"
        );
        self.question_if_empty = (!visible.is_empty()).then(|| question(message, visible));
    }
}

fn question<'a>(message: Words, sheets: impl IntoIterator<Item = &'a String>) -> Notice {
    let advice = words!("name the one to read with --sheet", "请用 --sheet 指定要读取的工作表");
    let question = Question::default().answers(sheets.into_iter().cloned());
    Notice::new("other_sheets", message).settled_by("sheet", advice).ask(question)
}
