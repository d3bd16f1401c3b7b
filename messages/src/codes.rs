//! Every code that Waybill itself gives to a failed row or to a task's notice. The manual's list is made from these.

/// What a code is given to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// A problem of a row.
    Row,
    /// A doubt that stops a task. It becomes a warning once it is accepted.
    Question,
    /// A notice that stops nothing.
    Warning,
    /// Why a task has failed as a whole.
    Error,
}

/// A word that programs can rely on.
#[derive(Clone, Copy, Debug)]
pub struct Code {
    /// What it is given to.
    pub sort: Sort,
    /// The word.
    pub name: &'static str,
    /// When it is given.
    pub meaning: &'static str,
}

/// Makes any test fail that meets a code which is not listed.
pub fn listed(name: &str) -> &str {
    debug_assert!(CODES.iter().any(|code| code.name == name), "the code {name} is not listed");
    name
}

macro_rules! codes {
    ($($sort:ident { $($name:ident: $meaning:literal,)* })*) => {
        /// All of them.
        pub const CODES: &[Code] = &[$($(Code { sort: Sort::$sort, name: stringify!($name), meaning: $meaning },)*)*];
    };
}

codes! {
    Row {
        required: "The cell is empty, but a value is needed.",
        error_cell: "The cell holds a spreadsheet's error, such as `#N/A`.",
        formula_without_value: "The cell is a formula that was saved with no value.",
        nul_character: "The text has a NUL, which PostgreSQL cannot store.",
        unstorable_character: "The database's encoding lacks one of its characters.",
        too_long: "The text has more characters than the column takes.",
        digits_lost: "A spreadsheet has already cut digits from the number.",
        not_an_integer: "The cell cannot be read as a whole number.",
        not_a_number: "The cell cannot be read as a number.",
        not_a_boolean: "The cell cannot be read as true or false.",
        not_a_date: "The cell cannot be read as a date.",
        not_a_time: "The cell cannot be read as a time.",
        not_a_timestamp: "The cell cannot be read as a date and time.",
        not_a_uuid: "The cell cannot be read as a UUID.",
        not_json: "The cell cannot be read as JSON.",
        invalid_value: "The cell cannot be read as the column's type, which is some other one.",
        too_many_decimals: "The column would round the number.",
        too_precise: "The column would round or cut the time, or a part of the value.",
        date_has_time: "The column is a `date`, and the cell has a time other than midnight.",
        unexpected_offset: "The time has an offset, and the column keeps none.",
        ambiguous: "A value that was typed in as an edit has two meanings, and the file does not settle which.",
        out_of_range: "The value is outside the type's range, or the template's `min` and `max`.",
        not_allowed: "The value is not among the enum's labels or the template's `allowed`.",
        pattern: "The value does not match the template's `pattern`.",
        rule: "The row breaks one of the template's `rules`.",
        rejected: "The kind's hook or writer has failed the row.",
        lookup_not_found: "The name matches no row of the other table.",
        lookup_ambiguous: "The name matches several rows of the other table.",
        check: "The row breaks a CHECK constraint.",
        foreign_key: "The row breaks a foreign key.",
        key_exists: "A stored row has the same key, or the same value in a unique index.",
        key_repeated: "Another row of the file has the same key, or the same value in a unique index.",
        disagrees: "A later row of a record has another value in one of the parent's cells.",
        maybe_incomplete: "A row beside the record has no key that can be read, and may belong to it.",
        record_too_large: "The record has too many rows or bytes.",
        with_record: "In a result file or on the page: the row is sound, and fails with its record.",
        key_unknown: "The row may only update, and no stored row has its key.",
        referenced: "The row is to be deleted, but another row refers to it.",
        outside_scope: "The row names another scope, or would reach or collide with a row of one.",
        identity_value: "A new row brings a value for an identity column.",
        no_partition: "No partition takes the row.",
        row_security: "A row-level security policy refuses the row.",
        refused: "PostgreSQL refused the row for another reason, such as a trigger's exception.",
        no_header: "The row has a value in a column that has no header.",
        totals_row: "The row has a formula that sums up its own column. Or several signs agree: a label such as `Total`, `East Total` or `小计`, a number that adds up those above, an empty cell, or a formula that the row above lacks.",
        footnote: "The row is a note at the end of the table. Below a total, any short note counts. Otherwise it must look like one: a count such as `(2 rows)`, a line that begins with words such as `Note:`, `Exported on` or `注：`, or a lone phrase below a blank row.",
        repeated_header: "The row repeats the header, as happens where files were joined.",
        second_table: "The row belongs to a further table, whose header stands below a blank row or has this table's headers in another order.",
        broken_line: "The row is a part of a record that a line break outside quotes has split.",
        malformed_row: "The row is a CSV line that is cut short or shifted, or that has a stray quote. Or it is a JSON line that does not parse, or a record that gives one field twice.",
        error_text: "The row has a spreadsheet's error, such as `#N/A`, as text.",
        abbreviated_number: "The row has a long number that a spreadsheet has cut short, such as `1.38001E+17`.",
        null_marker: "The row has the `\\N` of a database dump, and `--null` does not name it.",
        short_year: "The row has a year of two digits that would lie more than 15 years ahead.",
        future_year: "The row has a date over 150 years ahead, as a slip or the Buddhist calendar gives. A year's first and last day, and the year 9999, stand for \"never\".",
        ambiguous_hour: "The row has a local time that the zone repeats or skips.",
        code_as_date: "The row has a date cell in a column of codes, as a spreadsheet makes one of `MAR1` or `1-2`.",
        hex_text: "The row has eight or more hex digits for a `bytea` column, with no `0x` or `\\x` before them.",
        mixed_currency: "The cell's text or its number format shows another currency than the header or the amounts above.",
        mixed_unit: "The cell's number format shows another unit than the amounts above, such as `Cr` below `Dr`.",
        short_rows: "The row has fewer cells than the header, in a file whose other lines are mostly whole.",
        primary_key: "The update would change the stored row's primary key.",
        not_removed: "A sync leaves this stored row, since a row of the file whose key cannot be read may stand for it.",
        left_out: "A user left the row out when they fixed the file. It counts as `filtered`, and not as failed.",
        changed_since: "The stored row is no longer as it was when it was exported, imported or found missing. Or the row that a lookup found has lost its name. Only the first can be accepted.",
        referenced_since: "An undo leaves the row, since another has come to refer to it.",
        gone_since: "An undo finds that the row has been deleted.",
        timeout: "The item outlasted its kind's `item_timeout` in every attempt.",
    }
    Question {
        unknown_columns: "An unknown header has values, while a column that the import offers and that has no default stays unfilled. Or the owner has mapped that header for an earlier file with the same headers. Or an update reads nothing but the key.",
        same_file: "Rows would be inserted with no key from the file, and the same file already stands in the table, or a corrected one may have changed a written row.",
        other_sheets: "No sheet is named, and another visible one has the same header, or the first has no rows.",
        empty_column: "A column that is empty in every row would erase several stored values.",
        absent_erases: "A key that a JSON or XML record lacks would erase a stored value.",
        hidden_rows: "The sheet of a delete has hidden rows, which its owner may not mean.",
        rows_above_header: "What stands above the header looks like data.",
        unclear_header: "The row that would be the header looks like the data below it, or another row may as well be the header.",
        row_counter: "A first column with no header would be passed over as a count of the rows, but its numbers have gaps, as ids do.",
        single_quotes: "All the values of a column stand in single quotes.",
        links: "A column that is named like `url` gets the texts of hyperlinks, and not their targets.",
        rows_in_cell: "A quote has made one cell of what looks like several rows.",
        backslashes: "The file looks as if it were escaped with backslashes.",
        swapped_dates: "All date cells of a column fall on the 12th or earlier, and its later days are text. A spreadsheet has then probably swapped the day and the month.",
        merged_amount: "An amount is merged over several rows, each of which would store all of it.",
        mixed_percent: "A column has both `12%` and `12`.",
        date_order: "A date may have the day or the month first, and no value of its column settles which.",
        date_format: "A date may have its year first or last, or needs a pattern.",
        decimal: "A mark may stand before decimals or group thousands, and no value settles which.",
        time_zone: "A header hints at a zone, as `Time (EST)` does, and does not settle it.",
    }
    Warning {
        other_files: "The archive has further files, which were not read.",
        no_rows: "The file has no rows.",
        inner_total: "A row starts like a totals row, and was read as data.",
        stray_quote: "The quotes in a row break the rules of CSV.",
        untouched_rows: "Rows of an export were not edited, and so were not inserted.",
        rows_passed_over: "Rows of a correction were written already.",
        two_header_rows: "Two rows were read as one header.",
        loose_header: "A header was matched to a column whose name differs.",
        column_not_read: "The file has a column whose values come from elsewhere.",
        updates_only: "The file lacks a required column, so it can only update stored rows.",
        marks_removed: "Invisible marks or guards were taken off cells.",
        shown_text: "A cell was read as the sheet shows it.",
        null_word: "A word such as `NULL` was stored as text.",
        percent: "A percentage was read as a share of one.",
        rounded: "The results of formulas were rounded to their column's scale.",
        needs_rounding: "Rows have failed that `--round` would let in.",
        needs_time_zone: "Rows have failed that `--time-zone` would let in.",
        needs_date_format: "Rows have failed that `--date-format` may let in.",
        unforeseen: "The precheck cannot foresee something, so a row may still fail at the write.",
        unlogged: "The table is UNLOGGED, so a crash of PostgreSQL empties it.",
        nothing_removed: "A sync has removed no row, since its file is not known to be whole.",
        created_rows_stay: "An undo leaves the rows that lookups have created.",
        steps_stay: "The undo of a job leaves what its other steps have done.",
        items_gone: "A retry has not found some items in its input again.",
        no_result_file: "The result file could not be written.",
        rows_left_out: "Rows were left out on request.",
        steps_passed_over: "The restart of a job passes over the steps that have completed.",
    }
    Error {
        format: "The file is damaged, or of no format that is read.",
        password: "The file is protected by a password.",
        limit: "The file is past one of the limits.",
        encoding: "The file is not in the encoding in which it was read.",
        sheet: "The sheet must be named, or is not there.",
        entry: "The file in the archive must be named, or is not there.",
        separator: "The separator cannot be used.",
        record: "The element or the key that holds the rows must be named, or is not there.",
        headers: "The headers do not fit the table.",
        header_row: "The row that is named as the header cannot be one.",
        columns: "The file's columns cannot be taken as they are.",
        identity: "The file brings values for an identity column or a sequence that the import may not take.",
        settings: "The import's settings do not fit the table.",
        permission: "The database role lacks a right.",
        table: "The table is missing, or cannot be imported into.",
        table_changed: "The table has changed since the precheck.",
        cannot_undo: "The import cannot keep an undo, or its undo cannot be done.",
        undo_expired: "What the import kept for its undo has expired.",
        query: "An export's query or a statement has failed.",
        min_rows: "The file has fewer rows than it must.",
        max_missing: "A sync would remove more rows than it may.",
        one_page: "The file of a sync is one page of a longer list.",
        overtaken: "Another sync has written to the table since the precheck.",
        error_limit: "More items have failed than the error limit allows.",
        not_confirmed: "Nobody has confirmed the task in time.",
        input_missing: "The task's file is missing from the store.",
        input_changed: "The task's input has changed since the task was created.",
        no_new_file: "A job's step has found only a file that an earlier run has loaded.",
        step_failed: "A step of the job has failed.",
        step_cancelled: "A step of the job was cancelled.",
        terminated: "The task's workflow was terminated in Temporal.",
        workflow_failed: "The task's workflow has failed in Temporal.",
        workers_lost: "Too many workers in a row have died or frozen on the task.",
        hook: "The hook has died, or has given an answer that does not fit.",
        writer: "The writer has died, or has given an answer that does not fit.",
        store: "The store refuses the task's files for good.",
        ledger: "What the ledger holds of the task cannot be read.",
        processor: "Your own Rust code has failed the task, and has given no code.",
        unexpected: "Something went wrong that only the worker's log explains.",
        other: "The notice was stored by version 0.1.0, which had no codes.",
        referenced: "Other rows refer to the stored rows that a replace would delete.",
        refused: "The parameters, the scope or the file of a step or of a task from SQL do not fit.",
    }
}
