"""Every key that a scenario may hold, with its reader and its limits."""

import math
import re
from difflib import get_close_matches
from typing import Any, get_args

from shared.scenario import values as read
from shared.scenario.commands import read_command, read_flags
from shared.scenario.model import Droppable, ProfileName, SessionValue
from shared.scenario.urls import parse_url
from shared.scenario.values import Mistake, Reader
from shared.session_settings import variable_problems

MOST_SESSIONS = 65536
MOST_WORKERS = 4096
MOST_STEPS = 64
MOST_FRONT_ENDS = 256
MOST_PAIRS = 1000
_WEEK_S = 7 * 86400
LONGEST_WINDOW_S = _WEEK_S

SESSION = "target.session."
SIDES = ("compare.a.", "compare.b.")
PATH_KEYS = ("target.tls_ca", "target.tls_cert", "target.tls_key")
_FREE_TEXT = re.compile(r"(url|uri|endpoint|listen|pd|before|extra_args|tls_\w+)$|\bsession\.")
_SAME_ON_BOTH_SIDES = ("mode", "restore", "steps", "max_p99", "max_concurrency")


def _urls(value: Any) -> tuple[str, ...]:
    # Not split at commas, which a password may hold.
    urls = read.list_of(read.text, MOST_FRONT_ENDS)(value if isinstance(value, list) else [value])
    if any(len(re.findall(r"(?i)(?:mysql|mariadb|tidb)://", url)) > 1 for url in urls):
        raise Mistake('Give several URLs as a list: ["mysql://...", "mysql://..."].')
    if len({parse_url(url).database for url in urls}) != 1:
        raise Mistake("Give one URL, or a list of URLs that all name the same database.")
    return tuple(urls)


def _pd(value: Any) -> str:
    addresses = read.list_of(read.text, 16)(value)
    bare = [re.sub(r"(?i)^https?://|/+$", "", address) for address in addresses or [""]]
    for address in bare:
        read.host_and_port(address)
    return ",".join(bare)


def _steps(value: Any) -> tuple[int, ...]:
    steps = read.list_of(_sessions, MOST_STEPS)(value)
    if not steps:
        raise Mistake("Give at least one step, or leave the key out.")
    return tuple(steps)


def _session_value(value: Any) -> SessionValue:
    fits = isinstance(value, str) and value.isprintable()
    fits |= isinstance(value, int) and abs(value) < 2**63
    fits |= isinstance(value, float) and math.isfinite(value)
    if not fits:
        raise Mistake("Give a number, true, false, or one line of text.")
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,18}", value):
        return int(value)  # A server turns down a quoted number.
    found: SessionValue = value
    return found


def _drivers_own(_value: Any) -> None:
    raise Mistake("tipoc must set this variable itself. Leave it out.")


_seed = read.integer(0, 2**63 - 1)
_sessions = read.integer(1, MOST_SESSIONS)
_tcp = read.listen_address("tcp://")

KEYS: dict[str, Reader] = {
    "name": read.matching(
        r'[^-./\\:*?"<>|][^/\\:*?"<>|]{0,63}',
        'It names a folder: use up to 64 characters, none of / \\ : * ? " < > |, and no leading '
        "dot or dash.",
    ),
    "size": read.size(10 * 2**20, 2**50),
    "seed": _seed,
    "target.url": _urls,
    "target.tls": read.one_of("auto", "off", "required", "verify"),
    **dict.fromkeys(PATH_KEYS, read.text),
    "object_store.uri": read.s3_uri,
    "object_store.endpoint": read.http_url,
    "object_store.region": read.matching(
        r"[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?", 'Name a region, such as "us-east-1".'
    ),
    "object_store.server_endpoint": read.http_url,
    "object_store.server_credentials": read.one_of("send", "own"),
    "prepare.source_kind": read.one_of("generated_tpce"),
    "prepare.source_format": read.one_of("csv"),
    "prepare.import_mode": read.one_of("import"),
    "prepare.import_executor": read.one_of("tidb_import_into_file", "mysql_load_data"),
    "prepare.csv_object_target_bytes": read.size(64 * 2**10, 64 * 2**30),
    "prepare.global_sort": read.boolean,
    "prepare.global_sort_uri": read.s3_uri,
    "prepare.import_threads": read.integer(1, 256),
    "prepare.layout_version": read.integer(1, 2),
    "baseline.kind": read.one_of("br", "reload"),
    "baseline.pd": _pd,
    "baseline.storage_uri": read.s3_uri,
    "baseline.tiup_component": read.matching(
        r"\w[\w.-]*(:[\w.+-]+)?", 'Name a TiUP component, such as "br" or "br:v8.5.1".'
    ),
    "baseline.extra_args": read_flags,
    "pressure.mode": read.one_of("fixed", "ceiling", "ramp", "compare"),
    "pressure.concurrency": _sessions,
    "pressure.warmup": read.duration(0, _WEEK_S),
    "pressure.duration": read.duration(1, LONGEST_WINDOW_S),
    "pressure.rate": read.number(0.1, 1e9),
    "pressure.min_statement_qps": read.number(0, 1e15),
    "pressure.batch_statements": read.boolean,
    "pressure.prepared_statements": read.boolean,
    "pressure.transport": read.one_of("auto", "plain"),
    "pressure.restore": read.boolean,
    "pressure.steps": _steps,
    "pressure.max_p99": read.duration(1e-6, 3600),
    "pressure.max_concurrency": _sessions,
    "pressure.workload_profile": read.one_of(*get_args(ProfileName)),
    "pressure.hotspot.size": read.integer(1, 10_000),
    "pressure.hotspot.share": read.number(0, 1, percent=True),
    "pressure.hotspot.theta": read.number(0, 10),
    "pressure.hotspot.burst_every": read.duration(0.1, _WEEK_S),
    "pressure.hotspot.burst_for": read.duration(0.1, _WEEK_S),
    "pressure.lineage_seed": _seed,
    "compare.pairs": read.integer(10, MOST_PAIRS),
    "compare.min_gain": read.number(0, 10, percent=True),
    "fleet.local_workers": read.integer(0, 512),
    "fleet.listen": _tcp,
    "fleet.expect_workers": read.integer(1, MOST_WORKERS),
    "fleet.join_timeout": read.duration(1, _WEEK_S),
    "fleet.lease_ttl": read.duration(1, 3600),
    "fleet.monitor_listen": _tcp,
    "fleet.metrics_listen": read.listen_address(""),
    "cleanup.drop": read.list_of(read.one_of(*get_args(Droppable)), 8),
}
SIDE_KEYS: dict[str, Reader] = {"before": read_command} | {
    key: reader
    for key, reader in KEYS.items()
    if key.startswith("pressure.") and key.removeprefix("pressure.") not in _SAME_ON_BOTH_SIDES
}
_ALL_KEYS = KEYS | {side + key: reader for side in SIDES for key, reader in SIDE_KEYS.items()}
_SESSION_TABLES = [side + SESSION for side in ("", *SIDES)]
TABLES = {
    key[: dot.start()] for key in (*_ALL_KEYS, *_SESSION_TABLES) for dot in re.finditer(r"\.", key)
}


def reader_of(key: str) -> Reader | None:
    table, _, name = key.rpartition(".")
    if f"{table}." in _SESSION_TABLES and re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name):
        return _drivers_own if variable_problems({name: 0}) else _session_value
    return _ALL_KEYS.get(key)


def may_hold_secret(key: str) -> bool:
    """Whether its value is free text, which no message repeats."""
    return _FREE_TEXT.search(key) is not None


def cure_for_unknown(key: str) -> str:
    key = key[:200]  # The search for the nearest is slow on a long one.
    leaf = key.rpartition(".")[2]
    if key in TABLES:
        return f"It is a table. Write [{key}], and its keys beneath."
    if key.startswith(tuple(_SESSION_TABLES)):
        return "A variable's name has only letters, digits and underscores."
    if "password" in leaf:
        return "The password goes in target.url or in TIPOC_DB_PASSWORD."
    if "secret" in leaf or "access_key" in leaf:
        return "The store's keys come from the usual AWS settings, such as AWS_ACCESS_KEY_ID."
    side = next((side for side in SIDES if key.startswith(side)), "")
    if side and key.removeprefix(side) in KEYS:
        return f"It is the same for both sides. Set {key.removeprefix(side)} instead."
    known = [side + name for name in SIDE_KEYS] if side else [*KEYS, *sorted(TABLES)]
    misplaced = [name for name in known if name.rpartition(".")[2] == leaf]
    nearest = get_close_matches(key, known, 1, 0.85) or misplaced
    nearest = nearest or get_close_matches(key, known, 1, 0)
    cure = f"The nearest known key is {nearest[0]}"
    is_top_level = "." in key and "." not in nearest[0] and nearest[0] in KEYS
    return cure + (", which goes above the first [table]." if is_top_level else ".")
