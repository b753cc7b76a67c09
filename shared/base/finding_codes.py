"""The registry of findings: each code, its severity and its meaning, as the manual lists them."""

from enum import StrEnum, auto
from functools import partial
from typing import Literal, NamedTuple

Severity = Literal["failure", "warning", "note"]


class Entry(NamedTuple):
    severities: tuple[Severity, ...]  # The usual one comes first.
    meaning: str


_entries: list[Entry] = []


def _entry(severity: Severity, meaning: str, also: Severity | None = None) -> auto:
    _entries.append(Entry((severity, also) if also else (severity,), meaning))
    return auto()


_failure = partial(_entry, "failure")
_warning = partial(_entry, "warning")
_note = partial(_entry, "note")


class Code(StrEnum):
    """A code is its name in lower case. Scripts match it, so it never changes."""

    # Failures.
    LOST_COMMITS = _failure("The database lost commits that it had acknowledged.")
    STATEMENT_REJECTED = _failure("The server rejected at least one statement.")
    STOPPED_EARLY = _failure("The window was stopped, since a statement was rejected.")
    WRONG_ANSWER = _failure(
        "A statement returned or matched an impossible number of rows, an analytic answer broke "
        "its invariant, or a replica lacks rows."
    )
    ERRORS = _failure(
        "Transactions used up their retries. A share of up to 0.1% is a warning.", also="warning"
    )
    TOO_SLOW = _failure("The rate was below `pressure.min_statement_qps`.")
    NOTHING_MEASURED = _failure("No transaction ended in the window.")
    LATENCY_LIMIT = _failure("A `fixed` run exceeded a latency limit.")
    LIMIT_NOT_MEASURED = _failure("A type with a latency limit was never measured.")
    WORKER_CRASHED = _failure("A worker met a fault in tipoc's own code.")
    NOT_FENCED = _failure("A lost worker's sessions could not be proved gone.")
    MIX_OFF = _failure("The shares of the transaction types do not match the deck.")
    AUDIT_FAILED = _failure("An audit check failed.")
    NOT_AUDITED = _failure("The audit could not run within 60 s. The figures are kept.")
    DAMAGED_WORLD = _failure("The world was damaged before the window began.")
    WINDOW_BROKEN = _failure("The window could not go on.")
    NO_CLOSEOUT = _failure("The window did not close out, and so was not audited.")
    TRADES_LEFT = _failure("Submitted trades were still open after the market had drained.")
    CAUSALITY_BROKEN = _failure("Work happened in the wrong order.")
    JOURNAL_UNSOUND = _failure("The journal breaks a rule of the leases.")
    COMMAND_FAILED = _failure("An event's command or SQL, or a `before` command, failed.")
    GLOBAL_NOT_IN_EFFECT = _failure(
        "A variable of `target.global` read back differently, before its window or at its end."
    )
    LOCK_LOST = _failure("The stage lost its lock on the database.")
    SERVER_STOPPED = _failure("The private MariaDB stopped.")
    AFTER_LOAD_FAILED = _failure("A statement of `schema.after_load` failed or broke a rule.")
    BAD_TABLE_OPTIONS = _failure("The scenario's table options failed or broke a rule.")
    REPLICA_BEHIND = _failure("A replica did not catch up within `target.replica_timeout`.")
    STORE_ERROR = _failure("`cleanup` could not remove objects from the store.")
    TRIAL_FAILED = _failure("A trial of `tipoc-compare` failed.")
    SLOWER = _failure("In `tipoc-results diff`, B lost more than `--fail-if-slower` allows.")
    P99_WORSE = _failure("In `tipoc-results diff`, B's p99 rose past `--fail-if-p99-worse`.")
    INTERRUPTED = _failure("The command was stopped by Ctrl-C or a signal.")
    UNFINISHED = _failure("The command was still at work when it wrote this receipt.")
    ERROR = _failure("The command failed or was refused for a reason that the text gives.")
    UNCLASSIFIED = _failure("A sentence of release 0.1.0, which wrote no codes.", also="warning")

    # Warnings of a window.
    STALL = _warning("The server stalled. Only the first 20 stalls get a finding.")
    NOT_STEADY = _warning("Throughput rose or fell over the window, beyond its noise.")
    NOT_DURABLE = _warning("The server acknowledges commits before it has flushed them.")
    OUTAGE = _warning("A server was unreachable, or could do no work.")
    NO_REPLY = _warning("A server never answered a statement.")
    PARTIAL = _warning("The window was cut short, or told to finish early.")
    EVENTS_SKIPPED = _warning("The window ended before some of `pressure.events` had run.")
    SLOW_WORKER = _warning("A worker was much further from the database than the others.")
    COORDINATOR_SLEPT = _warning("The coordinator's machine slept during the window.")
    WORKER_LOST = _warning("A worker was lost.")
    ABANDONED = _warning("Transactions were given up uncommitted.")
    UNKNOWN_COMMITS = _warning("The outcome of a commit is unknown.")
    OTHER_COPY = _warning("Another copy of the attempt has run on this database.")
    SCHEMA_CHANGED = _warning(
        "The schema was changed by hand. It is a failure if it stops a restore in mid-run.",
        also="failure",
    )
    SCHEMA_NOT_RESTORED = _warning("A restore did not bring all of the schema back.")
    STALE_READS = _warning("A replica was behind for reads that the primary then answered.")
    REPLICA_LAGGING = _warning("A replica fell too far behind the primary.")
    REPLICA_NOT_CHECKED = _warning(
        "A replica's lag could not be measured, or it was lost before its rows were counted."
    )
    UNFIT_STANDBY = _warning("A standby began to accept writes, but is unfit to get work.")
    QUERY_UNFINISHED = _warning("A query with sessions of its own never ended in the window.")
    QUERY_RATE_NOT_MET = _warning("A query's sessions could not keep its rate.")
    DRIVER_SATURATED = _warning("The driver may have set the pace.")
    BUSY_MACHINE = _warning("Other programs used much of a local server's CPU.")
    COUNTS_DIFFER = _warning("The server's count of statements is over 2% from tipoc's.")
    RATE_NOT_MET = _warning(
        "An open loop dropped over 1% of its tokens. A smaller shortfall is a note.", also="note"
    )
    MARKET_BACKLOG = _warning("The market's backlog held work back for over 5% of the window.")
    INPUT_OFF = _warning("An input's share is outside its range.")
    NO_HOTSPOT = _warning("The profile makes no hotspot in this world.")
    NO_PIPELINING = _warning("A proxy cannot pipeline, so each statement had a round trip.")
    PLAIN_TRANSPORT = _warning("The tuned transport could not log in over TLS.")

    # Warnings of TiDB.
    OLD_TIDB = _warning("The TiDB is older than the oldest advised release.")
    TEMPORARY_KEYS = _warning("The store's keys may expire before TiDB's import ends.")
    TRIAL_IMPORT_UNFINISHED = _warning("TiDB did not finish a trial import in time.")
    INDEX_SORT_SPACE = _warning("TiDB may lack the space to sort the late indexes.")
    FEW_OPEN_FILES = _warning("TiKV may keep so few files open that it would slow a large world.")
    STILL_BALANCING = _warning("PD was still moving Regions when the window began.")
    BALANCE_UNKNOWN = _warning("PD could not be asked whether it was still moving Regions.")
    NOT_SPLIT = _warning("TiDB split fewer Regions than were asked for.")
    NOT_SCATTERED = _warning("TiDB did not scatter all of the new Regions in time.")

    # Warnings of a stage.
    UNUSED_KEY = _warning("The scenario sets a key that has no effect.")
    KEY_MISSING = _warning("A listener's secret key is not set.")
    IDLE_WORKERS = _warning("Remote workers had no work in `prepare`, with no object store.")
    FOREIGN_CHECKPOINTS = _warning("Checkpoints of another load were ignored.")
    UPLOADS_LEFT = _warning("Unfinished uploads could not be removed.")
    GLOBAL_LEFT = _warning("Someone else changed a variable after tipoc, so their value stays.")
    GLOBALS_NOT_PUT_BACK = _warning("A server may still have values of `target.global`.")
    DATA_REMAINS = _warning("Data could not be removed.")

    # Of comparisons.
    DURABILITY_DIFFERS = _warning("The sides differ in durability, undeclared.")
    MEMORY_DIFFERS = _warning("The sides differ in memory, undeclared.")
    WORLD_DIFFERS = _warning("The sides have different worlds, undeclared.")
    PRESSURE_DIFFERS = _warning("The sides are driven differently, undeclared.")
    STATEMENT_FORMS_DIFFER = _warning(
        "Only some sides or steps used prepared statements. It is a note if the scenario said so.",
        also="note",
    )
    HISTORY_DIFFERS = _warning(
        "More windows had traded in one side's world. A difference of one is a note.", also="note"
    )
    SETTINGS_NOT_COMPARED = _warning(
        "Durability and memory could not be compared, as when only one side is TiDB."
    )
    NOT_KNOWN_ALIKE = _warning("Some conditions are not recorded for both sides.")
    ONE_SIDED_COMMAND = _warning("Only one side, or only some cases, have a `before` command.")
    REQUESTS_DIFFER = _warning("The sides of a pair got different requests.")
    OPEN_LOOP = _warning("Throughput followed `pressure.rate`, so only latencies compare.")
    DISTURBED = _warning("A compared run had a fault, such as an outage or a stall.")
    TEXT_STATEMENTS = _note(
        "All sides or cells got text, since only some could prepare statements."
    )
    DECLARED_DIFFERENCES = _note("The sides differ as the scenario declares.")
    VARIABLES_DIFFER = _note("The sides differ in other server variables.")
    BINLOG_OFF = _note("The sides differ in `sync_binlog`, but neither keeps a binary log.")
    FAMILIES_DIFFER = _note("Only one side is PostgreSQL, so they were compared in common terms.")
    ONE_SIDED_HINTS = _note("Only one side's SQL has index hints, since the other takes none.")
    RETRIES = _note("How often each side retried, in a comparison between families.")
    NOT_PAIRED = _note("The compared runs were not run in pairs.")

    # Notes.
    TRIAL_WORLD = _note("The world is under `1G`.")
    SHORT_WINDOW = _note("The window is under three minutes.")
    EVOLVED_WORLD = _note("Earlier windows have traded in the world.")
    EVOLVING_WORLD = _note("The run is a ramp, so each step inherits the trades before it.")
    RECOVERY = _note("The run first cancelled the trades that a broken run had left open.")
    TOTALS_NOT_COMPARED = _note("No totals were stored, so outside changes were not sought.")
    SALES_CANCELLED = _note("Over 10% of sales were cancelled for lack of shares.")
    NO_TEMPLATE = _note("PostgreSQL's database cannot be replaced by a copy, so a restore reloads.")
    NO_FILE_COPY = _note("The private MariaDB's files have no usable copy, so a restore reloads.")
    GLOBALS_PUT_BACK = _note("The variables of `target.global` have their old values again.")
    OTHER_TABLES = _note("The database also holds tables that are not tipoc's.")
    SHARED_MACHINE = _note("The database ran on a machine of the driver's.")
    STANDBY = _note("An address is read-only.")
    NOT_STANDARD = _note("The run departs from the standard workload.")
    OTHER_RULES = _note("The guard found that another release judged the run.")
    CEILING = _note("The ceiling that today's rules find in such a run.")
    RAMP = _note("The end of the ramp that today's rules find in such a run.")
    COMPARISON = _note("The outcome that today's rules find in such a comparison.")
    SWEEP = _note("The best cell that today's rules find in such a sweep.")


REGISTRY = dict(zip(Code, _entries, strict=True))
