"""The database's tables, as the steps that lead from an empty file to today's version."""

import sqlite3

from ullage.domain.errors import UllageError

# A step is never edited once it is released: `PRAGMA user_version` counts those that have run.
_MIGRATIONS = (
    (
        """CREATE TABLE conversations (
            id TEXT PRIMARY KEY,
            workspace TEXT NOT NULL,
            title TEXT NOT NULL,
            updated_at_s REAL NOT NULL
        )""",
        """CREATE TABLE events (
            conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
            seq INTEGER NOT NULL,
            turn INTEGER NOT NULL,
            at_s REAL NOT NULL,
            type TEXT NOT NULL,
            body TEXT NOT NULL,
            UNIQUE (conversation, seq)
        )""",
        "CREATE INDEX events_by_type ON events (conversation, type, seq)",
        # The reply being streamed, in batches, until its event replaces it.
        """CREATE TABLE partial_replies (
            conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
            text TEXT NOT NULL,
            reasoning TEXT NOT NULL
        )""",
        # No foreign key: what was spent stays when its conversation goes.
        """CREATE TABLE spend (
            at_s REAL NOT NULL,
            conversation TEXT NOT NULL,
            turn INTEGER NOT NULL,
            workspace TEXT NOT NULL,
            model TEXT NOT NULL,
            purpose TEXT NOT NULL,
            fresh_input INTEGER NOT NULL,
            cache_read INTEGER NOT NULL,
            cache_write INTEGER NOT NULL,
            output INTEGER NOT NULL,
            reasoning INTEGER NOT NULL,
            estimated INTEGER NOT NULL,
            cost REAL,
            folded_tokens INTEGER NOT NULL
        )""",
        """CREATE VIEW spend_as_sums AS SELECT
            rowid AS request, at_s, date(at_s, 'unixepoch', 'localtime') AS day,
            conversation, workspace, model, 1 AS requests,
            fresh_input + cache_read + cache_write AS input, cache_read AS cached_input, output,
            coalesce(cost, 0) AS cost, cost IS NULL AS unpriced, estimated, folded_tokens
        FROM spend""",
        # Running totals, so that neither a budget nor a report has to read the ledger.
        """CREATE TABLE spend_by_quarter (
            quarter INTEGER PRIMARY KEY,
            tokens INTEGER NOT NULL,
            cost REAL NOT NULL
        )""",
        """CREATE TABLE spend_by_day (
            day TEXT, model TEXT, workspace TEXT, requests INTEGER, input INTEGER,
            cached_input INTEGER, output INTEGER, cost REAL, unpriced INTEGER, estimated INTEGER,
            folded_tokens INTEGER,
            PRIMARY KEY (day, model, workspace)
        ) WITHOUT ROWID""",
        """CREATE TRIGGER keep_totals AFTER INSERT ON spend BEGIN
            INSERT INTO spend_by_quarter
            SELECT CAST(at_s / 900 AS INTEGER), input - cached_input + output, cost
            FROM spend_as_sums WHERE request = NEW.rowid
            ON CONFLICT (quarter) DO UPDATE
            SET tokens = tokens + excluded.tokens, cost = cost + excluded.cost;

            INSERT INTO spend_by_day
            SELECT day, model, workspace, requests, input, cached_input, output, cost, unpriced,
                estimated, folded_tokens
            FROM spend_as_sums WHERE request = NEW.rowid
            ON CONFLICT (day, model, workspace) DO UPDATE SET
                requests = requests + 1,
                input = input + excluded.input,
                cached_input = cached_input + excluded.cached_input,
                output = output + excluded.output,
                cost = cost + excluded.cost,
                unpriced = unpriced + excluded.unpriced,
                estimated = estimated + excluded.estimated,
                folded_tokens = folded_tokens + excluded.folded_tokens;
        END""",
        """CREATE TABLE reservations (
            id TEXT PRIMARY KEY,
            holder TEXT NOT NULL,
            at_s REAL NOT NULL,
            conversation TEXT NOT NULL,
            turn INTEGER NOT NULL,
            workspace TEXT NOT NULL,
            tokens INTEGER NOT NULL,
            cost REAL NOT NULL,
            in_flight INTEGER NOT NULL,
            usage TEXT NOT NULL
        )""",
        """CREATE TABLE permission_rules (
            workspace TEXT NOT NULL,
            rule TEXT NOT NULL,
            PRIMARY KEY (workspace, rule)
        )""",
        "CREATE TABLE calibrations (model TEXT PRIMARY KEY, state TEXT NOT NULL)",
    ),
    (
        # A sub-agent's conversation belongs to the one that started it. A fork belongs to none.
        """ALTER TABLE conversations
            ADD COLUMN parent TEXT REFERENCES conversations ON DELETE CASCADE""",
        "CREATE INDEX conversations_by_parent ON conversations (parent) WHERE parent IS NOT NULL",
        "ALTER TABLE conversations ADD COLUMN is_archived INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE conversations ADD COLUMN is_unread INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE conversations ADD COLUMN indexed_seq INTEGER NOT NULL DEFAULT 0",
        # What no rewind has taken back.
        """CREATE VIEW standing_events AS SELECT * FROM events AS event WHERE NOT EXISTS (
            SELECT 1 FROM events AS rewind
            WHERE rewind.conversation = event.conversation AND rewind.type = 'rewound'
                AND rewind.seq > event.seq
                AND iif(json_valid(rewind.body), json_extract(rewind.body, '$.to_seq'), NULL)
                    < event.seq
        )""",
        "CREATE TABLE worktrees (workspace TEXT PRIMARY KEY, project TEXT NOT NULL)",
        # A row for each conversation that is deleted, until the file is scrubbed of its traces.
        "CREATE TABLE unscrubbed (id INTEGER PRIMARY KEY AUTOINCREMENT)",
        """CREATE TRIGGER owe_scrub AFTER DELETE ON conversations BEGIN
            INSERT INTO unscrubbed VALUES (NULL);
        END""",
        # A message's terms, with spaces between them. To the index, nothing else parts terms.
        """CREATE TABLE passages (
            id INTEGER PRIMARY KEY,
            conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
            seq INTEGER NOT NULL,
            terms TEXT NOT NULL
        )""",
        "CREATE INDEX passages_by_place ON passages (conversation, seq)",
        r"""CREATE VIRTUAL TABLE passage_index USING fts5 (
            terms, content = passages, content_rowid = id, columnsize = 0,
            tokenize = "ascii tokenchars '!""#$%&''()*+,-./:;<=>?@[\]^_`{|}~'"
        )""",
        """CREATE TRIGGER index_passage AFTER INSERT ON passages BEGIN
            INSERT INTO passage_index (rowid, terms) VALUES (NEW.id, NEW.terms);
        END""",
        """CREATE TRIGGER forget_passage AFTER DELETE ON passages BEGIN
            INSERT INTO passage_index (passage_index, rowid, terms)
            VALUES ('delete', OLD.id, OLD.terms);
        END""",
    ),
    (
        "ALTER TABLE conversations ADD COLUMN is_pinned INTEGER NOT NULL DEFAULT 0",
        # These two follow from the events, and are kept here so that the list need not read those.
        "ALTER TABLE conversations ADD COLUMN is_fork INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE conversations ADD COLUMN unfinished TEXT NOT NULL DEFAULT ''",
        """CREATE TRIGGER note_fork AFTER INSERT ON events WHEN NEW.type = 'forked' BEGIN
            UPDATE conversations SET is_fork = 1, unfinished = '' WHERE id = NEW.conversation;
        END""",
        """CREATE TRIGGER note_pause AFTER INSERT ON events WHEN NEW.type = 'paused' BEGIN
            UPDATE conversations SET unfinished = 'paused' WHERE id = NEW.conversation;
        END""",
        """CREATE TRIGGER note_failure AFTER INSERT ON events
        WHEN NEW.type = 'turn_end'
            AND iif(json_valid(NEW.body), json_extract(NEW.body, '$.outcome'), NULL) = 'failed'
        BEGIN
            UPDATE conversations SET unfinished = 'failed'
            WHERE id = NEW.conversation AND unfinished = '';
        END""",
        """CREATE TRIGGER note_moving_on AFTER INSERT ON events
        WHEN NEW.type IN ('turn_start', 'rewound', 'dismissed', 'imported') BEGIN
            UPDATE conversations SET unfinished = ''
            WHERE id = NEW.conversation AND unfinished != '';
        END""",
        """UPDATE conversations SET is_fork = 1
        WHERE EXISTS (SELECT 1 FROM events WHERE conversation = id AND type = 'forked')""",
        # Earlier pauses could end by themselves. Now they wait for the user, who must see them.
        """UPDATE conversations SET unfinished = 'paused'
        WHERE (SELECT max(seq) FROM events WHERE conversation = id AND type = 'paused') > (
            SELECT max(seq) FROM events
            WHERE conversation = id AND type IN ('turn_start', 'rewound', 'forked')
        )""",
        # A request that a subscription paid for is counted apart from one that was free.
        "ALTER TABLE spend ADD COLUMN in_plan INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE spend_by_day ADD COLUMN in_plan INTEGER NOT NULL DEFAULT 0",
        "DROP TRIGGER keep_totals",
        "DROP VIEW spend_as_sums",
        """CREATE VIEW spend_as_sums AS SELECT
            rowid AS request, at_s, date(at_s, 'unixepoch', 'localtime') AS day,
            conversation, workspace, model, 1 AS requests,
            fresh_input + cache_read + cache_write AS input, cache_read AS cached_input, output,
            coalesce(cost, 0) AS cost, cost IS NULL AS unpriced, estimated, folded_tokens, in_plan
        FROM spend""",
        """CREATE TRIGGER keep_totals AFTER INSERT ON spend BEGIN
            INSERT INTO spend_by_quarter
            SELECT CAST(at_s / 900 AS INTEGER), input - cached_input + output, cost
            FROM spend_as_sums WHERE request = NEW.rowid
            ON CONFLICT (quarter) DO UPDATE
            SET tokens = tokens + excluded.tokens, cost = cost + excluded.cost;

            INSERT INTO spend_by_day
            SELECT day, model, workspace, requests, input, cached_input, output, cost, unpriced,
                estimated, folded_tokens, in_plan
            FROM spend_as_sums WHERE request = NEW.rowid
            ON CONFLICT (day, model, workspace) DO UPDATE SET
                requests = requests + 1,
                input = input + excluded.input,
                cached_input = cached_input + excluded.cached_input,
                output = output + excluded.output,
                cost = cost + excluded.cost,
                unpriced = unpriced + excluded.unpriced,
                estimated = estimated + excluded.estimated,
                folded_tokens = folded_tokens + excluded.folded_tokens,
                in_plan = in_plan + excluded.in_plan;
        END""",
        "CREATE INDEX spend_by_conversation ON spend (conversation)",
        # The quarters with spend that lie ahead of the clock, and when each was first seen to.
        "CREATE TABLE future_quarters (quarter INTEGER PRIMARY KEY, seen_in INTEGER NOT NULL)",
        """CREATE TABLE tasks (
            id TEXT PRIMARY KEY,
            definition TEXT NOT NULL,
            checked_at_s REAL NOT NULL,
            pause_reason TEXT,
            failures INTEGER NOT NULL DEFAULT 0
        )""",
        # A run that the user started has no `due_s`. One that is under way has no `outcome`.
        """CREATE TABLE task_runs (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
            due_s REAL,
            started_at_s REAL NOT NULL,
            conversation TEXT,
            worktree TEXT,
            outcome TEXT,
            message TEXT NOT NULL DEFAULT '',
            changed_files INTEGER,
            is_tidied INTEGER NOT NULL DEFAULT 0,
            UNIQUE (task, due_s)
        )""",
        "CREATE INDEX untidied_runs ON task_runs (task) WHERE NOT is_tidied",
    ),
)

VERSION = len(_MIGRATIONS)


def migrate(connection: sqlite3.Connection) -> None:
    """Bring the database up to date, all at once or not at all."""
    if version_of(connection) == VERSION:
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Read again under the lock, since another process may have been first.
        for step in _MIGRATIONS[version_of(connection) :]:
            for statement in step:
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {VERSION}")


def version_of(connection: sqlite3.Connection) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise UllageError(
            "database_too_new",
            "Your conversations were saved by a newer version of Ullage, and have been left as "
            "they are. Update Ullage to open them.",
        )
    return version
