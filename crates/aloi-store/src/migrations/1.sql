-- Whatever a caller or a model wrote is kept inside JSON text, which can spell every character and number.

INSERT INTO store (version, probes) VALUES (0, 0);

-- The servers at work, each with the end of its lease in milliseconds since 1970.
CREATE TABLE nodes (
    id TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
) {clustered};

-- The models whose host has lately said that they have no structured output.
CREATE TABLE unstructured (
    model TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
) {clustered};

CREATE TABLE accounts (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    balance BIGINT,
    webhook_secret TEXT NOT NULL
) {clustered};

CREATE TABLE keys (
    hash TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    account TEXT NOT NULL,
    hint TEXT NOT NULL,
    created_at TEXT NOT NULL,
    revoked_at TEXT
) {clustered};

CREATE TABLE agents (
    account TEXT NOT NULL,
    id TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (account, id)
);

CREATE TABLE runs (
    account TEXT NOT NULL,
    id TEXT NOT NULL,
    agent TEXT,
    batch TEXT,
    status TEXT NOT NULL,
    error_code TEXT,
    -- Those of its error, as a JSON list.
    causes TEXT,
    lane TEXT NOT NULL,
    -- 1 while the run is unfinished and no worker has it.
    waiting BIGINT NOT NULL,
    -- Grows with each claim. A write that names an older one changes nothing.
    attempt BIGINT NOT NULL,
    -- Crashes that the run was in hand for, since its last step.
    recoveries BIGINT NOT NULL,
    -- The node that has the run in hand.
    node TEXT,
    steps BIGINT NOT NULL DEFAULT 0,
    -- 1 once a cancel was asked for, which the run's node has yet to act on.
    cancelling BIGINT NOT NULL DEFAULT 0,
    object TEXT NOT NULL,
    PRIMARY KEY (account, id)
);
-- The condition always holds. It keeps PostgreSQL from searching all of an account's entries here for one id.
CREATE INDEX runs_by_status ON runs (account, status, id) WHERE status IS NOT NULL;
CREATE INDEX runs_by_agent ON runs (account, agent, id) WHERE agent IS NOT NULL;
CREATE INDEX runs_by_batch ON runs (account, batch, id) WHERE batch IS NOT NULL;
CREATE INDEX runs_by_error ON runs (account, error_code, id) WHERE error_code IS NOT NULL;
CREATE INDEX runs_in_hand ON runs (node) WHERE node IS NOT NULL;
CREATE INDEX runs_waiting ON runs (account, lane, id) WHERE waiting = 1;

-- Apart from its run, whose row is rewritten at each step. A batch's runs have only their input here, and the rest
-- under the batch's id.
CREATE TABLE specs (
    run TEXT PRIMARY KEY,
    spec TEXT NOT NULL
);

CREATE TABLE steps (
    run TEXT NOT NULL,
    number BIGINT NOT NULL,
    step TEXT NOT NULL,
    PRIMARY KEY (run, number)
);

CREATE TABLE batches (
    account TEXT NOT NULL,
    id TEXT NOT NULL,
    -- `draft` while `node` is writing its runs.
    status TEXT NOT NULL,
    node TEXT NOT NULL,
    lane TEXT NOT NULL,
    -- Why no call may start: `cancel`, `budget`, or `refusal` with its error.
    stop TEXT,
    error TEXT,
    max_credits BIGINT,
    queued BIGINT NOT NULL,
    running BIGINT NOT NULL DEFAULT 0,
    succeeded BIGINT NOT NULL DEFAULT 0,
    failed BIGINT NOT NULL DEFAULT 0,
    cancelled BIGINT NOT NULL DEFAULT 0,
    calls BIGINT NOT NULL DEFAULT 0,
    input_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    credits BIGINT NOT NULL DEFAULT 0,
    webhook_url TEXT,
    -- The fields of its object that never change.
    given TEXT NOT NULL,
    finished_at TEXT,
    PRIMARY KEY (account, id)
);
CREATE INDEX batches_by_status ON batches (status);

CREATE TABLE batch_failures (
    batch TEXT NOT NULL,
    cause TEXT NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (batch, cause)
) {clustered};

-- A name for some content: an upload or, with a run, what that run was given or made.
CREATE TABLE files (
    account TEXT NOT NULL,
    id TEXT NOT NULL,
    run TEXT,
    name TEXT NOT NULL,
    media_type TEXT NOT NULL,
    size BIGINT NOT NULL,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (account, id)
);
CREATE INDEX files_by_run ON files (run);
-- The condition is there for the same reason as in `runs_by_status`.
CREATE INDEX files_by_content ON files (account, sha256) WHERE sha256 IS NOT NULL;

-- Kept once in an account, for as long as a file names it.
CREATE TABLE contents (
    account TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    bytes {bytes} NOT NULL,
    PRIMARY KEY (account, sha256)
);

CREATE TABLE idempotency (
    account TEXT NOT NULL,
    key TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    target TEXT NOT NULL,
    PRIMARY KEY (account, key)
) {clustered};

CREATE TABLE ledger (
    account TEXT NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    credits BIGINT NOT NULL,
    run TEXT,
    model TEXT,
    created_at TEXT NOT NULL,
    PRIMARY KEY (account, id)
) {clustered};

CREATE TABLE usage (
    account TEXT NOT NULL,
    day TEXT NOT NULL,
    model TEXT NOT NULL,
    calls BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    credits BIGINT NOT NULL,
    corrections BIGINT NOT NULL,
    -- The runs that ended that day, on that model.
    succeeded BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    cancelled BIGINT NOT NULL,
    PRIMARY KEY (account, day, model)
) {clustered};

-- The outbox. A row goes once it is delivered or given up. `run` may be a batch.
CREATE TABLE webhooks (
    run TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    lane TEXT NOT NULL,
    url TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    -- The node that is sending it.
    node TEXT,
    -- Milliseconds since 1970. While it is being sent, when that attempt is taken for lost.
    due_at BIGINT NOT NULL
);
CREATE INDEX webhooks_in_hand ON webhooks (node) WHERE node IS NOT NULL;
CREATE INDEX webhooks_due ON webhooks (due_at);
CREATE INDEX webhooks_by_lane ON webhooks (account, lane, due_at);

CREATE TABLE deliveries (
    run TEXT NOT NULL,
    attempt BIGINT NOT NULL,
    attempted_at TEXT NOT NULL,
    status BIGINT,
    error TEXT,
    duration_ms BIGINT NOT NULL,
    next_attempt_at TEXT,
    PRIMARY KEY (run, attempt)
) {clustered};
