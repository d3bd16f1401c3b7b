// Generated from the OpenAPI document by ../generate.js.

export type paths = Record<string, never>;
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /**
         * @description What an owner can ask of a task.
         * @enum {string}
         */
        Action: "confirm" | "resume" | "pause" | "cancel" | "restart" | "retry" | "undo";
        /**
         * Format: binary
         * @description A file's bytes.
         */
        Binary: string;
        /** @description The caller, as the server knows them. */
        Caller: {
            /** @description The owner of the tasks that they create. */
            id: string;
            /** @description For the header `Waybill-Caller`, with which a request is refused if it turns out to come from another user or scope. */
            tag: string;
            /** @description Their roles. */
            roles: string[];
            /** @description The trusted values that confine their tasks. */
            scope: {
                [key: string]: string;
            };
            /** @description Whether they may read the tasks of other owners in that scope. */
            is_reader: boolean;
            /** @description A task's page in Temporal's web UI is this, followed by its `workflow_id`. A caller with a scope gets none. */
            workflows_url?: string | null;
        };
        /** @description A cell of a file. */
        Cell: {
            /**
             * Format: int64
             * @description The row's number.
             */
            item_no: number;
            /** @description The cell's header, or its column's letter. */
            header: string;
        };
        /** @description One value that an update would change. */
        Change: {
            /**
             * Format: int64
             * @description The item's number.
             */
            item_no: number;
            /** @description The item's name. */
            item_name: string;
            /** @description The column or field. */
            field: string;
            /** @description The value now. */
            old?: string | null;
            /** @description The value afterwards. */
            new?: string | null;
        };
        /** @description What an import would do to one child table. */
        ChildPreview: {
            /** @description The child's name in the template. */
            name: string;
            /** @description Its table. */
            table: string;
            /**
             * Format: int64
             * @description The rows that would be inserted.
             */
            insert: number;
            /**
             * Format: int64
             * @description The rows that would be changed.
             */
            update: number;
            /**
             * Format: int64
             * @description The rows that would be deleted.
             */
            delete: number;
            /**
             * Format: int64
             * @description The rows that are stored as the file has them.
             */
            unchanged: number;
        };
        /** @description A column that a file can fill. */
        Column: {
            /** @description Its name. */
            name: string;
            /** @description Whether a file must have it. */
            required: boolean;
            /** @description Whether its values are masked. */
            sensitive: boolean;
            /** @description The values that it allows, if they are listed. */
            choices: string[];
        };
        /** @description What to run, and how. No field names a table, a key, a scope, a path or a URL. */
        CreationForm: {
            /**
             * @description A kind or a job from `GET /kinds`.
             * @example orders
             */
            kind: string;
            /**
             * Format: binary
             * @description The input, for a kind or a job that takes a file.
             */
            file?: string;
            /**
             * Format: int64
             * @description An earlier task or job of this kind, whose file this one corrects.
             */
            corrects?: number;
            /**
             * @description The kind's parameters, as a JSON object.
             * @example {}
             */
            params?: string;
            /** @description Whether a task waits for confirmation after its precheck. The default is `false`. */
            confirm?: boolean;
            /** @description Whether a table import keeps its undo. By default: in a mode that changes or removes rows. */
            undoable?: boolean;
            /** @description Whether a table import is one transaction. The default is `false`. */
            atomic?: boolean;
            /** @description The error limit, as a number of rows or a share such as `"5%"`. By default: no limit. */
            max_errors?: string;
            /**
             * Format: int32
             * @description The most items that one task writes in a second. By default: no limit.
             */
            rate?: number;
            /** @description The language of messages, `en` or `zh`. The default is `en`. */
            language?: components["schemas"]["Language"];
            /** @description The sheet [default: the first visible one] */
            sheet?: string;
            /** @description The file to read in an archive [default: its only data file] */
            entry?: string;
            /** @description The encoding of text, such as gbk or windows-1252 [default: UTF-8] */
            encoding?: string;
            /** @description The separator, such as ; or ~|~ or tab [default: the one under which the columns are found] */
            separator?: string;
            /** @description The widths of the columns in characters, for a file that has no separator */
            widths?: string;
            /**
             * @description What encloses a cell; with none, quotes are plain text [default: double]
             * @enum {string}
             */
            quote?: "double" | "single" | "none";
            /**
             * @description How a quote is written inside quotes: as "" or as \" [default: double]
             * @enum {string}
             */
            escape?: "double" | "backslash";
            /** @description The header's row number [default: the row in which the columns are found] */
            header_row?: number;
            /**
             * @description How 03/04/2024 is read
             * @enum {string}
             */
            date_order?: "dmy" | "mdy";
            /** @description How dates are written, such as YY/MM/DD or %y/%m/%d */
            date_format?: string;
            /**
             * @description The decimal mark
             * @enum {string}
             */
            decimal?: "point" | "comma";
            /** @description Round numbers and seconds to the decimals that their columns keep */
            round?: boolean;
            /** @description The zone of local times, such as Asia/Shanghai [default: the database's] */
            time_zone?: string;
            /** @description The columns of a file that has no header, or in place of the row --header-row, separated by commas */
            columns?: string;
            /** @description A text that stands for NULL; it may be given more than once (as a parameter: a JSON list) */
            null?: string;
            /** @description Keep the white space around text */
            no_trim?: boolean;
            /**
             * @description What a key that a JSON or XML record lacks does to a stored value [default: a question]
             * @enum {string}
             */
            absent?: "erase" | "keep";
            /** @description The XML element that holds one row, or the JSON key that holds the rows; either may be a path such as orders.lines */
            record?: string;
            /** @description Read a header of the file, or a column letter, as this column, or as none with an empty name (as a parameter: a JSON object) */
            headers?: string;
            /** @description A header to pass over with no warning (as a parameter: a JSON list, or names separated by commas) */
            ignore?: string;
            /** @description Take the file as it stands where a question or a failed row has this code */
            accept?: string;
        };
        /** @description An item's receipt for one stage: a row of `waybill.sys_task_detail`. */
        Detail: {
            /**
             * Format: int64
             * @description The task.
             */
            task_id: number;
            /** @description The stage. */
            stage: components["schemas"]["Stage"];
            /**
             * Format: int64
             * @description The item's number. For a table import, the row number in the spreadsheet.
             */
            item_no: number;
            /** @description The item's display name. */
            item_name: string;
            /** @description How it fared. */
            status: components["schemas"]["DetailStatus"];
            outcome?: components["schemas"]["Outcome"] | null;
            /** @description Where it is in the input. */
            source_location: string;
            /** @description For a record of several rows: the first and the last of each run of them. */
            rows?: number[][] | null;
            /** @description Its idempotency key. */
            idempotency_key: string;
            /** @description Why it failed. */
            message?: string | null;
            /** @description Masked data to show beside it. */
            display_data?: string | null;
            /** @description The type of what was written. */
            result_type?: string | null;
            /** @description The id of what was written. */
            result_id?: string | null;
            /** @description Why it failed, for programs. */
            problems: components["schemas"]["Problem"][];
        };
        /** @description One page of details. */
        DetailPage: {
            /** @description The details on this page. */
            details: components["schemas"]["Detail"][];
            /**
             * Format: int64
             * @description How many details match, on all pages.
             */
            total: number;
            /**
             * Format: int64
             * @description This page's number, from 1.
             */
            page: number;
            /**
             * Format: int32
             * @description Details a page.
             */
            page_size: number;
        };
        /**
         * @description How an item fared in a stage.
         * @enum {string}
         */
        DetailStatus: "pending" | "succeeded" | "failed";
        /** @description The sums of the tasks that a task goes on with. Its own counts and these are those of the whole import. */
        Earlier: {
            /**
             * Format: int64
             * @description The first of them, whose undo takes the whole import back.
             */
            first_id: number;
            /**
             * Format: int64
             * @description The sum of the five outcomes.
             */
            succeeded: number;
            /**
             * Format: int64
             * @description Items that wrote something new.
             */
            inserted: number;
            /**
             * Format: int64
             * @description Items that changed something.
             */
            updated: number;
            /**
             * Format: int64
             * @description Items that the target already held.
             */
            unchanged: number;
            /**
             * Format: int64
             * @description Items that were left out.
             */
            filtered: number;
            /**
             * Format: int64
             * @description Items that deleted something.
             */
            deleted: number;
            /**
             * Format: int64
             * @description How many of their writes have been taken back.
             */
            undone: number;
            /**
             * Format: int64
             * @description The latest undo of any of them.
             */
            undo_id?: number | null;
        };
        /** @description A new value for one cell. */
        Edit: {
            /**
             * Format: int64
             * @description The row's number.
             */
            item_no: number;
            /** @description The cell's header, or its column's letter. */
            header: string;
            /** @description The text, as it would be typed into the file. Null empties the cell. */
            value: string | null;
        };
        /** @description A change to what is kept. Whatever it does not name stays. */
        EditChanges: {
            /**
             * @description New values for cells.
             * @default []
             */
            edits?: components["schemas"]["Edit"][];
            /**
             * @description Cells that get the file's value back.
             * @default []
             */
            revert?: components["schemas"]["Cell"][];
            /**
             * @description The numbers of rows to leave out.
             * @default []
             */
            omit?: number[];
            /**
             * @description The numbers of rows that are no longer left out.
             * @default []
             */
            include?: number[];
            /** @description All the reading options to change, in place of those that are kept. */
            reading?: Record<string, unknown>;
        };
        /** @description One run of a task or job. A restart adds another. */
        Execution: {
            /**
             * Format: int32
             * @description Its number, from 1.
             */
            execution: number;
            /** @description Whether it is under way, and how it ended. */
            status: components["schemas"]["Status"];
            /**
             * Format: int32
             * @description The exit code of its ending.
             */
            exit_code?: number | null;
            /** @description The task-level fault that ended it. */
            exit_message?: string | null;
            /** @description The exit status that business code ended it with. */
            exit_status?: string | null;
            /** @description The context as it last committed it. A job's is that of its latest step. */
            context: Record<string, unknown>;
            /** @description The last 20 things that went wrong in it, lost workers and outages included. */
            failures: string[];
            /**
             * Format: date-time
             * @description When it was created.
             */
            created_at: string;
            /**
             * Format: date-time
             * @description When a worker began it.
             */
            started_at?: string | null;
            /**
             * Format: date-time
             * @description When it ended.
             */
            finished_at?: string | null;
            /**
             * Format: date-time
             * @description When it last did something.
             */
            updated_at: string;
            /**
             * Format: int64
             * @description Items that its precheck stored.
             */
            read: number;
            /**
             * Format: int64
             * @description Items that succeeded and were not filtered.
             */
            written: number;
            /**
             * Format: int64
             * @description Items that the processor left out.
             */
            filtered: number;
            /**
             * Format: int64
             * @description Batches committed.
             */
            commits: number;
            /**
             * Format: int64
             * @description Batches rolled back, as far as a live worker saw it.
             */
            rollbacks: number;
            /**
             * Format: int64
             * @description Items that failed the precheck.
             */
            read_skips: number;
            /**
             * Format: int64
             * @description Items that failed in a transform.
             */
            process_skips: number;
            /**
             * Format: int64
             * @description Items that failed in the write.
             */
            write_skips: number;
        };
        /** @description A row that has failed. */
        FailedRow: {
            /**
             * Format: int64
             * @description Its number.
             */
            item_no: number;
            /** @description Its name in its receipt. */
            item_name: string;
            /** @description Its cells by header, with the edits so far. There are none for a stored row that a sync could not remove. */
            cells?: {
                [key: string]: string;
            } | null;
            /** @description Why it failed. */
            message?: string | null;
            /** @description Why it failed, for programs. */
            problems: components["schemas"]["RowProblem"][];
        };
        /** @description The items that have failed for one cause in one column. */
        FailureGroup: {
            /** @description Where they failed. */
            stage: components["schemas"]["Stage"];
            /** @description The code of their [`Problem`], if they have one. */
            code?: string | null;
            /** @description The column or field at fault. */
            field?: string | null;
            /**
             * Format: int64
             * @description How many they are. An item with several problems counts in each of their groups.
             */
            count: number;
            /**
             * Format: int64
             * @description The number of the first of them.
             */
            item_no: number;
            /** @description Why that one failed. */
            message: string;
            /** @description Its value, as it may be shown, unless the message has it. */
            value?: string | null;
        };
        /** @description A feed as it stands. */
        Feed: {
            /** @description Its name. */
            name: string;
            /** @description The name shown to people. */
            title: string;
            /** @description The owner of its tasks. */
            owner: string;
            /**
             * Format: date-time
             * @description When its folder was last listed.
             */
            looked_at?: string | null;
            /**
             * Format: date-time
             * @description The first time of `expect` that has passed since the last file came.
             */
            late_since?: string | null;
            /** @description What needs a person. The feed is stuck while there is any. */
            obstacles: components["schemas"]["Obstacle"][];
            /** @description What went wrong at the last look, if that may yet pass by itself. */
            outage?: string | null;
            /**
             * Format: int64
             * @description How many files wait for their turn.
             */
            waiting_count: number;
            /** @description The names of the first 20 of them. */
            waiting: string[];
            /** @description The last 20 files that it has taken up, newest first. */
            files: components["schemas"]["FeedFile"][];
        };
        /** @description One version of a feed's file. */
        FeedFile: {
            /**
             * Format: int64
             * @description It grows with each file.
             */
            id: number;
            /** @description Its name in the folder. */
            name: string;
            /** @description Its SHA-256, unless it was skipped unread. */
            sha256?: string | null;
            /**
             * Format: int64
             * @description Its size in bytes, unless it was skipped unread.
             */
            size?: number | null;
            /** @description What has become of it. */
            outcome: components["schemas"]["FileOutcome"];
            hold?: components["schemas"]["FileHold"] | null;
            /**
             * Format: int64
             * @description The newest task or job that has had it.
             */
            task_id?: number | null;
            /**
             * Format: date-time
             * @description When the feed first saw it.
             */
            came_at: string;
        };
        /** @description How a task's file is read. */
        FileColumns: components["schemas"]["Outline"] & {
            /** @description The names of the reading options that a retry can change. There are none once a row of the file is written. */
            options: string[];
            accepted?: components["schemas"]["Mapping"] | null;
        };
        /**
         * @description Why a feed's file is held.
         * @enum {string}
         */
        FileHold: "out_of_order" | "changed" | "old_bytes";
        /**
         * @description What has become of a feed's file.
         * @enum {string}
         */
        FileOutcome: "taken" | "loaded" | "repeated" | "renamed" | "replaced" | "held" | "skipped";
        /** @description A column of a file. */
        Header: {
            /** @description What names it in a mapping or an edit: its text, or its letter if that is empty or repeated. */
            header: string;
            /** @description Its header as the file has it. */
            text: string;
            /** @description Its name in a spreadsheet, such as `C`. */
            letter: string;
            /** @description The column that it fills. With none it is left out. */
            column?: string | null;
            /** @description Its first values. Only an outline has them. */
            samples: string[];
        };
        /**
         * @description Why a running task waits for a person.
         * @enum {string}
         */
        Hold: "confirmation" | "paused";
        /**
         * @description What a task reads.
         * @enum {string}
         */
        InputMode: "file" | "reference" | "receipts" | "none";
        /** @description What is kept for a task's file. */
        KeptEdits: {
            /** @description Changes whenever the rest does. */
            version: string;
            /** @description New values for cells. */
            edits: components["schemas"]["Edit"][];
            /** @description The numbers of rows to leave out. */
            omit: number[];
            /** @description Reading options to change. */
            reading: Record<string, unknown>;
            /** @description Edits that no retry takes, since their rows have been written meanwhile. */
            late: components["schemas"]["Edit"][];
        };
        /** @description A kind or a job that the caller may use. */
        Kind: {
            /** @description What a creation gives as `kind`. */
            name: string;
            /** @description The name shown to people. */
            title: string;
            /** @description Free-form labels from its processor. */
            labels: {
                [key: string]: string;
            };
            /** @description Whether it is a job. */
            is_job: boolean;
            /** @description What it reads. Only business code can create a task from a `reference`. */
            input: components["schemas"]["InputMode"];
            /** @description The file name endings accepted. Empty accepts any. */
            extensions: string[];
            /**
             * Format: int64
             * @description The largest file accepted, if it takes one.
             */
            max_bytes?: number | null;
            /** @description The parameters that a caller may give. */
            params: components["schemas"]["Param"][];
            /** @description The options that the kind sets. A caller can tighten them, and not loosen them. */
            options: components["schemas"]["Options"];
            /** @description Whether its tasks have items, and so a preview, details and a pause. */
            has_items: boolean;
            /** @description Whether it, or one of its steps, removes stored rows by a file. */
            removes_rows: boolean;
            /** @description Whether a task can be created as `undoable`. Its table needs a key for that. */
            can_undo: boolean;
            /** @description Whether a failed or cancelled task can be restarted. */
            restartable: boolean;
        };
        /**
         * @description The language of row messages, warnings and errors.
         * @enum {string}
         */
        Language: "en" | "zh";
        /**
         * @description How a task came from its parent.
         * @enum {string}
         */
        Link: "retry" | "correction" | "undo";
        /** @description The mapping of an earlier task. */
        Mapping: {
            /**
             * Format: int64
             * @description That task.
             */
            task_id: number;
            /** @description The column for each header, as the option `headers` takes it. */
            headers: Record<string, unknown>;
        };
        /** @description A warning, or the reason why a task has failed as a whole. Its `Display` is the message and the advice. */
        Notice: {
            /** @description A stable code, such as `short_year`. */
            code: string;
            /** @description What has happened, for anyone, in the task's language. */
            message: string;
            /** @description How to go on, for whoever runs the command. It may name flags, settings and SQL. */
            advice?: string | null;
            /** @description The reading option that settles it, by its name as a parameter. */
            option?: string | null;
        };
        /** @description What a feed cannot get past by itself. */
        Obstacle: {
            /** @description `failed`, `confirmation`, `paused`, `out_of_order`, `changed`, `old_bytes` or `trouble`. */
            code: string;
            /** @description The file that it is about, which can be skipped. */
            file?: string | null;
            /**
             * Format: int64
             * @description That file's newest task or job.
             */
            task_id?: number | null;
            /** @description What is the matter, in English. */
            message: string;
        };
        /** @description How a task is run. What is left unset comes from its kind. */
        Options: {
            /**
             * @description Fail the task once more items than this have failed.
             * @default null
             */
            max_errors?: string | null;
            /**
             * @description Hold after the precheck until someone confirms.
             * @default false
             */
            confirm?: boolean;
            /**
             * @description Keep what an undo needs. Table imports only.
             * @default false
             */
            undoable?: boolean;
            /**
             * @description Keep none unless `undoable` is set. Otherwise an import that changes stored rows keeps it wherever it can.
             * @default false
             */
            no_undo?: boolean;
            /**
             * @description Write all items in one transaction. Unless `max_errors` allows some, one failure leaves all unwritten. Table
             *     imports only.
             * @default false
             */
            atomic?: boolean;
            /**
             * Format: int32
             * @description Process at most this many items a second.
             * @default null
             */
            rate?: number | null;
            /** @default null */
            language?: components["schemas"]["Language"] | null;
        };
        /**
         * @description What a succeeded item did to the target.
         * @enum {string}
         */
        Outcome: "inserted" | "updated" | "unchanged" | "filtered" | "deleted";
        /** @description How a file is read. */
        Outline: {
            /** @description The reading options, with the sheet, separator and header row that were found. */
            reading: Record<string, unknown>;
            /** @description The sheets that have data, if the file is a workbook. */
            sheets: string[];
            /** @description The file's columns, from the first on. */
            headers: components["schemas"]["Header"][];
            /** @description The columns that a header can fill. */
            columns: components["schemas"]["Column"][];
            /** @description The first rows, as they would be stored. */
            sample: components["schemas"]["Sample"];
            error?: components["schemas"]["Notice"] | null;
        };
        /** @description A parameter that a kind or a job takes. */
        Param: {
            /** @description Its name. */
            name: string;
            /** @description What it holds. */
            type: components["schemas"]["ParamType"];
            /** @description Whether a creation without it is refused. */
            required: boolean;
            /** @description The value when none is given. */
            default?: unknown;
            /** @description Whether it is part of the instance key. */
            identifying: boolean;
            /** @description Whether it is one of the options that say how a file is read, which Waybill adds to an import. */
            reading?: boolean;
        };
        /**
         * @description What a parameter holds. Text from a command line or a form is converted to it.
         * @enum {string}
         */
        ParamType: "text" | "integer" | "number" | "boolean" | "date" | "timestamp";
        /**
         * @description How far a task has come. It keeps the phase in which it ended.
         * @enum {string}
         */
        Phase: "uploading" | "validating" | "deciding" | "processing" | "summarizing" | "waiting" | "preparing" | "finished";
        /** @description What processing would do, as far as the precheck can tell. */
        Preview: {
            /**
             * Format: int64
             * @description Items that it would insert.
             */
            insert: number;
            /**
             * Format: int64
             * @description Items that it would update.
             */
            update: number;
            /**
             * Format: int64
             * @description Items that it would leave as they are.
             */
            unchanged: number;
            /**
             * Format: int64
             * @description Items that it would leave out.
             */
            filter: number;
            /**
             * Format: int64
             * @description Items that it would delete.
             */
            delete: number;
            /**
             * Format: int64
             * @description Rows that its lookups would create in other tables. They are no items.
             */
            create: number;
            /**
             * Format: int64
             * @description Stored rows that a sync would remove, since its file lacks them. They count as deleted, or as updated if it marks them.
             */
            missing: number;
            /** @description The keys of the first of those. */
            missing_keys: string[];
            /**
             * Format: int64
             * @description Items that failed the precheck.
             */
            fail: number;
            /** @description A sample of the updates. */
            changes: components["schemas"]["Change"][];
            /** @description For records: what would happen to the rows of each child table. */
            children?: components["schemas"]["ChildPreview"][];
        };
        /** @description A reason for a failure that programs can rely on. The detail's message says it in words. */
        Problem: {
            /** @description A stable code, such as `not_a_date`. */
            code: string;
            /** @description The column or field at fault, if it is one. */
            field?: string | null;
            /**
             * Format: int64
             * @description In a record of several rows, the row at fault. With none, it is the first.
             */
            row?: number | null;
        };
        /** @description Why a request was refused, as RFC 9457 has it. */
        ProblemDetails: {
            /** @description Always `about:blank`; `code` tells problems apart. */
            type: string;
            /** @description The name of the status. */
            title: string;
            /**
             * Format: int32
             * @description The HTTP status.
             */
            status: number;
            /** @description A stable word for programs, such as `too_many_tasks`. */
            code: string;
            /** @description The cause and the fix, for people. */
            detail: string;
            /** @description The language of `detail`. It is the first of `Accept-Language` where the refusal is translated. */
            language: components["schemas"]["Language"];
            /** @description The field of the form or the option that is at fault, if it is one. */
            field?: string | null;
        };
        /** @description What a retry changes. The uploaded file stays as it is. */
        Revision: {
            /**
             * @description New values for cells of rows that are not written.
             * @default []
             */
            edits?: components["schemas"]["Edit"][];
            /**
             * @description The numbers of rows to leave out.
             * @default []
             */
            omit?: number[];
            /** @description Reading options to change while no row is written, or codes to `accept` at any time. Null takes one away. */
            reading?: Record<string, unknown>;
            /**
             * @description Takes what is kept under `/edits` too. What this request gives goes before that.
             * @default false
             */
            kept?: boolean;
            /**
             * @description Leaves out the rows that a cancel or a fault has left pending, so that only failed rows are tried.
             * @default false
             */
            only_failed?: boolean;
            /**
             * @description Holds with a preview, though the first task did not.
             * @default false
             */
            confirm?: boolean;
        };
        /** @description One page of a task's failed rows. */
        RowPage: {
            /** @description The file's columns that are imported, and those in which a row of this page has a value under no header. */
            headers: components["schemas"]["Header"][];
            /** @description The columns that they fill. */
            columns: components["schemas"]["Column"][];
            /** @description The rows on this page. */
            rows: components["schemas"]["FailedRow"][];
            /**
             * Format: int64
             * @description How many rows have failed, on all pages.
             */
            total: number;
            /**
             * Format: int64
             * @description This page's number, from 1.
             */
            page: number;
            /**
             * Format: int32
             * @description Rows a page.
             */
            page_size: number;
            /** @description Whether a retry of this task takes edits now. */
            editable: boolean;
        };
        /** @description A problem of a row, with its cells. */
        RowProblem: components["schemas"]["Problem"] & {
            /** @description The headers of the cells at fault. */
            headers: string[];
        };
        /** @description Rows as they would be stored. A lookup shows the name that it searches for. */
        Sample: {
            /** @description The columns that get values from the file, or a default from the template. */
            columns: string[];
            /** @description The rows. */
            rows: components["schemas"]["SampleRow"][];
        };
        /** @description A row as it would be stored. */
        SampleRow: {
            /**
             * Format: int64
             * @description Its number.
             */
            item_no: number;
            /** @description One for each column. */
            values: components["schemas"]["Stored"][];
        };
        /** @description A file to pass over. */
        Skip: {
            /** @description Its name. */
            file: string;
        };
        /**
         * @description Which step a detail speaks of.
         * @enum {string}
         */
        Stage: "validating" | "processing";
        /**
         * @description Whether a task is under way, and how it ended.
         * @enum {string}
         */
        Status: "queued" | "running" | "cancel_requested" | "succeeded" | "partial_failed" | "failed" | "cancelled";
        /** @description What a job's step came to, with its retries. */
        StepSummary: {
            /** @description Its name. */
            step: string;
            /**
             * Format: int64
             * @description Its newest task.
             */
            task_id: number;
            /** @description How that ended. */
            status: components["schemas"]["Status"];
            /**
             * Format: int64
             * @description The number of its items, if a precheck has ended.
             */
            total?: number | null;
            /**
             * Format: int64
             * @description Items that wrote something new.
             */
            inserted: number;
            /**
             * Format: int64
             * @description Items that changed something.
             */
            updated: number;
            /**
             * Format: int64
             * @description Items that the target already held.
             */
            unchanged: number;
            /**
             * Format: int64
             * @description Items that the processor left out.
             */
            filtered: number;
            /**
             * Format: int64
             * @description Items that deleted something.
             */
            deleted: number;
            /**
             * Format: int64
             * @description Items that have failed.
             */
            failed: number;
            /** @description The result of a handler or a statement, which has no items to count. */
            result?: unknown;
            /** @description Its warnings. */
            notices: components["schemas"]["Notice"][];
            error?: components["schemas"]["Notice"] | null;
        };
        /** @description A step of a job. */
        StepTries: {
            /** @description Its name. */
            name: string;
            /** @description Its kind's name as it is shown to people. */
            title: string;
            /** @description Its tasks and their retries, oldest first. A step that the job has not come to has none. */
            tries: components["schemas"]["Task"][];
        };
        /** @description What a cell comes to. */
        Stored: {
            /** @description This value. */
            text: string;
            /** @enum {string} */
            is: "value";
        } | {
            /** @enum {string} */
            is: "empty";
        } | {
            /** @enum {string} */
            is: "default";
        } | {
            /** @enum {string} */
            is: "kept";
        } | {
            /** @description This text of the file gives no value. */
            text: string;
            /** @enum {string} */
            is: "failed";
        };
        /** @description A task or a job: a row of `waybill.sys_task`. */
        Task: {
            /**
             * Format: int64
             * @description Its id.
             */
            id: number;
            /** @description Its kind, or the job's name. */
            kind: string;
            /** @description Whether it is a job, whose steps are tasks. */
            is_job: boolean;
            /** @description The file's name, or the name given with the reference. */
            source_name: string;
            /** @description The file's key in the store, or the reference. */
            source_key?: string | null;
            /** @description What it reads. */
            input_mode: components["schemas"]["InputMode"];
            /** @description The input's SHA-256, in hex. */
            input_fingerprint?: string | null;
            /** @description The owner's id. */
            created_by: string;
            /** @description The owner's scope at creation. */
            scope: Record<string, unknown>;
            /** @description Its parameters. */
            params: Record<string, unknown>;
            /** @description The table that an import or its undo writes to, as `schema.table`. */
            target?: string | null;
            /** @description What a table import's rows do there, such as `upsert`. */
            mode?: string | null;
            /** @description How it is run. */
            options: components["schemas"]["Options"];
            /** @description What makes a second submission the same task. */
            instance_key?: string | null;
            /** @description Whether it is under way, and how it ended. */
            status: components["schemas"]["Status"];
            /** @description How far it has come. */
            phase: components["schemas"]["Phase"];
            hold?: components["schemas"]["Hold"] | null;
            /** @description Why it waits for something else, such as a worker or the store. */
            waiting?: string | null;
            /** @description What its owner can do with it now. A repeat of an earlier action is accepted too, and is not listed. */
            actions: components["schemas"]["Action"][];
            /**
             * Format: int64
             * @description The number of items, once the precheck has ended.
             */
            total?: number | null;
            /**
             * Format: int64
             * @description The number of items that passed the precheck, once decided.
             */
            selected_count?: number | null;
            /**
             * Format: int64
             * @description `succeeded + failed`.
             */
            processed: number;
            /**
             * Format: int64
             * @description Items with a succeeded processing detail.
             */
            succeeded: number;
            /**
             * Format: int64
             * @description Items that failed in the precheck or in processing.
             */
            failed: number;
            /**
             * Format: int64
             * @description Succeeded items that wrote something new.
             */
            inserted: number;
            /**
             * Format: int64
             * @description Succeeded items that changed something.
             */
            updated: number;
            /**
             * Format: int64
             * @description Succeeded items that the target already held.
             */
            unchanged: number;
            /**
             * Format: int64
             * @description Succeeded items that the processor left out.
             */
            filtered: number;
            /**
             * Format: int64
             * @description Succeeded items that deleted something.
             */
            deleted: number;
            /**
             * Format: int64
             * @description Items read so far by the precheck, or a handler's own measure of its progress.
             */
            progress: number;
            /**
             * Format: int64
             * @description Where a handler's progress ends, if it knows.
             */
            progress_total?: number | null;
            preview?: components["schemas"]["Preview"] | null;
            /** @description What the owner should know, though nothing failed for it. */
            warnings: string[];
            /** @description The same with their codes, in the same order. */
            notices: components["schemas"]["Notice"][];
            /** @description The commonest causes of its failed items: those of the precheck once that is over, and all once the task has ended. */
            failure_groups: components["schemas"]["FailureGroup"][];
            error?: components["schemas"]["Notice"] | null;
            /** @description The task-level fault, or why the engine cancelled the task. */
            error_message?: string | null;
            /** @description What a client needs to offer a fix for that fault. */
            error_data?: unknown;
            /** @description The exit status that its handler or processor ended it with. */
            exit_status?: string | null;
            /** @description A handler's result, or the number of `rows` that a statement touched. */
            result?: unknown;
            /** @description The name of the stored result file. */
            result_name?: string | null;
            /** @description Whether that file is its handler's or processor's own output, and not a report of failed items. */
            has_output: boolean;
            /**
             * Format: int64
             * @description The task that this one retries, corrects or undoes.
             */
            parent_id?: number | null;
            link?: components["schemas"]["Link"] | null;
            earlier?: components["schemas"]["Earlier"] | null;
            /**
             * Format: int64
             * @description The task that has taken over what this one left unwritten: its retry or correction, or a job's new try at its step.
             */
            superseded_by?: number | null;
            /**
             * Format: int64
             * @description The latest undo of this task.
             */
            undo_id?: number | null;
            /**
             * Format: int64
             * @description How many of its writes, or of its steps', have been taken back.
             */
            undone: number;
            /**
             * Format: int64
             * @description The job that this task is a step of.
             */
            job_id?: number | null;
            /** @description That step's name. */
            step?: string | null;
            /** @description For a job that has ended: what its steps came to. Its own counts are their sums, and it repeats their warnings. */
            steps: components["schemas"]["StepSummary"][];
            /**
             * Format: int32
             * @description The number of the latest execution, from 1.
             */
            execution: number;
            /** @description The Temporal workflow of that execution, which takes signals. */
            workflow_id: string;
            /**
             * Format: date-time
             * @description When it was created.
             */
            created_at: string;
            /**
             * Format: date-time
             * @description When a worker first began it.
             */
            started_at?: string | null;
            /**
             * Format: date-time
             * @description When its items were selected.
             */
            decided_at?: string | null;
            /**
             * Format: date-time
             * @description When it ended.
             */
            finished_at?: string | null;
            /**
             * Format: date-time
             * @description When retention began to delete its input.
             */
            input_deleted_at?: string | null;
        };
        /** @description The version of what is kept, around a change. If `before` is not the one that a client knows, it has missed another. */
        Versions: {
            /** @description Before the change. */
            before: string;
            /** @description After it. */
            after: string;
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export type operations = Record<string, never>;
