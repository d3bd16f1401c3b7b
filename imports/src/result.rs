//! Feeds a task's verdicts to the writer of its result file.

use std::collections::BTreeMap;
use std::sync::Arc;

use waybill_api::{Detail, DetailStatus, Language, Outcome, Report, Result, Source, Stage};
use waybill_ledger::NOT_IN_THE_FILE;
use waybill_sheets::write::{
    Destination, FileFormat, ResultInput, ResultLayout, ResultWriter, RowStatus, SHEET_ROWS, Verdict,
};

use crate::{Background, detail_of_row};
/// Counts verdicts and their problems alike, since a row may have a problem in every column.
const PARCEL_SIZE: usize = 1_000;

pub async fn write_result(source: &Source, report: &mut Report, mut input: ResultInput) -> Result<()> {
    let stem = source.name().trim_end_matches(".gz");
    let stem = stem.rsplit_once('.').map_or(stem, |(stem, _)| stem);
    let stem = stem.trim_end_matches("-errors").trim_end_matches("-result");
    let stem = format!("{stem}-{}", if report.all_items() { "result" } else { "errors" });
    let name = |format: FileFormat| format!("{stem}.{}", format.extension());

    let csv = report.wants_csv() || report.count() > u64::from(SHEET_ROWS);
    let layout = ResultLayout { language: source.language(), status: report.all_items(), csv };
    let to = Destination::create(&report.create_file(name(FileFormat::Xlsx)))?;
    let (keeps_path_valid, marks_missing) = (source.clone(), input.marks_missing);
    let writer = Background::<Vec<Verdict>, _>::start(move |mut feed| {
        let _source = keeps_path_valid;
        input.file.cancellation = feed.cancellation.clone();
        let mut writer = ResultWriter::create(to, input, layout)?;
        while let Some(verdicts) = feed.take()? {
            verdicts.iter().try_for_each(|verdict| writer.write(verdict))?;
        }
        Ok(writer.finish()?)
    });
    let (mut parcel, mut size) = (Vec::new(), 0);
    // A record's later rows wait until the file's order has come to them.
    let mut waiting = BTreeMap::new();
    loop {
        let detail = report.next().await?;
        let (has_ended, first) = (detail.is_none(), detail.as_ref().map_or(i64::MAX, |detail| detail.item_no));
        while let Some(entry) = waiting.first_entry().filter(|entry| *entry.key() < first) {
            let (row, record): (i64, Arc<Detail>) = entry.remove_entry();
            parcel.push(verdict(detail_of_row(&record, row, layout.language)));
            size += 1;
        }
        size += detail.as_ref().map_or(0, |detail| 1 + detail.problems.len());
        match detail {
            Some(detail) if detail.source_location == NOT_IN_THE_FILE => {
                parcel.extend(report.all_items().then(|| of_missing(detail, marks_missing, layout.language)));
            }
            Some(detail) if detail.rows.is_some() => {
                let record = Arc::new(detail);
                waiting.extend(record.row_numbers().map(|row| (row, record.clone())));
            }
            detail => parcel.extend(detail.map(verdict)),
        }
        if has_ended || size >= PARCEL_SIZE {
            size = 0;
            if !writer.send(std::mem::take(&mut parcel)).await || has_ended {
                break;
            }
        }
    }
    report.create_file(name(writer.finish().await?));
    Ok(())
}

fn of_missing(detail: Detail, is_marked: bool, language: Language) -> Verdict {
    let (key, verdict) = (detail.item_name.clone(), verdict(detail));
    let status = match verdict.status {
        RowStatus::NotWritten if is_marked => RowStatus::ToMark,
        RowStatus::NotWritten => RowStatus::ToDelete,
        status => status,
    };
    let named = message!(not_in_the_file, key).in_language(language);
    let reason = if verdict.reason.is_empty() { named } else { format!("{named}\n{}", verdict.reason) };
    Verdict { row: None, status, reason, columns: Vec::new() }
}

fn verdict(detail: Detail) -> Verdict {
    let status = match (detail.stage, detail.status, detail.outcome) {
        (_, DetailStatus::Failed, _) => RowStatus::Failed,
        (Stage::Processing, DetailStatus::Succeeded, Some(Outcome::Updated)) => RowStatus::Updated,
        (Stage::Processing, DetailStatus::Succeeded, Some(Outcome::Unchanged)) => RowStatus::Unchanged,
        (Stage::Processing, DetailStatus::Succeeded, Some(Outcome::Filtered)) => RowStatus::Filtered,
        (Stage::Processing, DetailStatus::Succeeded, Some(Outcome::Deleted)) => RowStatus::Deleted,
        (Stage::Processing, DetailStatus::Succeeded, _) => RowStatus::Inserted,
        _ => RowStatus::NotWritten,
    };
    let columns = detail.problems.into_iter().filter_map(|problem| problem.field).collect();
    Verdict { row: Some(detail.item_no.unsigned_abs()), status, reason: detail.message.unwrap_or_default(), columns }
}
