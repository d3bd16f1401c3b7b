// The parts of the API's JSON that the workbench reads. /openapi.json has them all.

type Status = "queued" | "running" | "cancel_requested" | "succeeded" | "partial_failed" | "failed" | "cancelled";
type Action = "cancel" | "confirm" | "pause" | "resume" | "restart" | "retry" | "undo";
type Values = Record<string, string>;

interface TaskOptions {
  confirm: boolean;
  undoable: boolean;
  max_errors: string | null;
  rate: number | null;
  language: string | null;
}

interface Notice {
  code: string;
  message: string;
  option: string | null;
}

interface Answer {
  option: string;
  value: string | number | Values;
}

interface Question extends Notice {
  cells: { item_no: number; header: string; value: string }[];
  answers: Answer[];
}

interface Task {
  id: number;
  kind: string;
  is_job: boolean;
  source_name: string;
  input_mode: "file" | "reference" | "receipts" | "none";
  params: Record<string, unknown>;
  mode: string | null;
  options: TaskOptions;
  instance_key: string | null;
  status: Status;
  phase: string;
  hold: "confirmation" | "paused" | null;
  waiting: string | null;
  actions: Action[];
  total: number | null;
  processed: number;
  succeeded: number;
  failed: number;
  inserted: number;
  updated: number;
  deleted: number;
  unchanged: number;
  filtered: number;
  progress: number;
  progress_total: number | null;
  preview: {
    insert: number;
    update: number;
    delete: number;
    create: number;
    unchanged: number;
    filter?: number;
    missing: number;
    missing_keys: string[];
    fail: number;
    changes: Change[];
    children?: { name: string; insert: number; update: number; delete: number; unchanged: number }[];
  } | null;
  notices: Notice[];
  error: Notice | null;
  error_data: { questions?: Question[] } | null;
  failure_groups: { code: string | null; field: string | null; message: string }[];
  result: unknown;
  result_name: string | null;
  has_output: boolean;
  created_by: string;
  parent_id: number | null;
  link: "retry" | "correction" | "undo" | null;
  earlier: Earlier | null;
  superseded_by: number | null;
  undo_id: number | null;
  undone: number;
  job_id: number | null;
  step: string | null;
  execution: number;
  workflow_id: string;
  created_at: string;
  started_at: string | null;
  decided_at: string | null;
  finished_at: string | null;
  input_deleted_at: string | null;
}

interface Earlier extends Pick<
  Task,
  "succeeded" | "inserted" | "updated" | "deleted" | "unchanged" | "filtered" | "undone" | "undo_id"
> {
  first_id: number;
}

interface Change {
  item_no: number;
  item_name: string;
  field: string;
  old: string | null;
  new: string | null;
}

interface Detail {
  item_no: number;
  item_name: string;
  status: "pending" | "succeeded" | "failed";
  outcome: "inserted" | "updated" | "deleted" | "unchanged" | "filtered" | null;
  source_location: string;
  message: string | null;
  display_data: string | null;
  result_type: string | null;
  result_id: string | null;
  problems: { code: string }[];
}

interface DetailPage {
  details: Detail[];
  total: number;
  page: number;
  page_size: number;
}

interface Param {
  name: string;
  type: "text" | "integer" | "number" | "boolean" | "date" | "timestamp";
  required: boolean;
  identifying: boolean;
  reading?: boolean;
  default: unknown;
}

interface Kind {
  name: string;
  title: string;
  is_job: boolean;
  input: Task["input_mode"];
  extensions: string[];
  max_bytes: number | null;
  params: Param[];
  options: TaskOptions;
  has_items: boolean;
  removes_rows: boolean;
  can_undo: boolean;
}

interface Caller {
  id: string;
  tag: string;
  is_reader: boolean;
  workflows_url: string | null;
}

interface Feed {
  name: string;
  title: string;
  looked_at: string | null;
  late_since: string | null;
  obstacles: Obstacle[];
  outage: string | null;
  waiting_count: number;
  waiting: string[];
  files: FeedFile[];
}

interface Obstacle {
  code: "failed" | "confirmation" | "paused" | "out_of_order" | "changed" | "old_bytes" | "trouble";
  file: string | null;
  task_id: number | null;
  message: string;
}

interface FeedFile {
  name: string;
  outcome: "taken" | "loaded" | "repeated" | "renamed" | "replaced" | "held" | "skipped";
  task_id: number | null;
  came_at: string;
}

interface Step {
  name: string;
  title: string;
  tries: Task[];
}

interface Header {
  header: string;
  text: string;
  letter: string;
  column: string | null;
  samples: string[];
}

interface Column {
  name: string;
  required: boolean;
  sensitive: boolean;
  choices: string[];
}

interface Stored {
  is: "value" | "empty" | "default" | "kept" | "failed";
  text?: string;
}

interface Outline {
  reading: Record<string, unknown>;
  sheets: string[];
  headers: Header[];
  columns: Column[];
  sample: { columns: string[]; rows: { item_no: number; values: Stored[] }[] };
  error: Notice | null;
  options: string[];
  accepted: { task_id: number; headers: Values } | null;
}

interface FailedRow {
  item_no: number;
  item_name: string;
  cells: Values | null;
  message: string | null;
  problems: { code: string | null; field: string | null; headers: string[] }[];
}

interface RowPage {
  headers: Header[];
  columns: Column[];
  rows: FailedRow[];
  total: number;
  editable: boolean;
}

interface Edit {
  item_no: number;
  header: string;
  value: string;
}

interface KeptEdits {
  version: string;
  edits: Edit[];
  omit: number[];
  reading: Record<string, unknown>;
  late: Edit[];
}

interface Revision {
  reading?: Record<string, unknown>;
  kept?: boolean;
  only_failed?: boolean;
  confirm?: boolean;
}
