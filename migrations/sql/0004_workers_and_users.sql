-- Lets a query say that a task waits for a worker, also while Temporal is down.
CREATE TABLE waybill.sys_worker (
    id         uuid PRIMARY KEY,
    deployment text NOT NULL,
    processors text[] NOT NULL,
    webhook    boolean NOT NULL,
    seen_until timestamptz NOT NULL
);

-- Endings that the webhook has yet to hear of. The task is kept as it was when it ended.
CREATE TABLE waybill.sys_announcement (
    task_id    bigint NOT NULL,
    execution  integer NOT NULL,
    deployment text NOT NULL,
    task       jsonb NOT NULL,
    attempts   integer NOT NULL DEFAULT 0,
    due_at     timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (task_id, execution)
);

CREATE TABLE waybill.sys_user (
    name         text PRIMARY KEY,
    token_sha256 bytea NOT NULL UNIQUE,
    roles        text[] NOT NULL,
    scope        jsonb NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now()
);
