"""PD's HTTP API, and whether a PD address belongs to the cluster that the SQL front end serves.

Addresses prove nothing: 127.0.0.1:2379 may be a playground while port 4000 is a tunnel. So both
sides are asked which TiKV stores they have, and when each of them started.
"""

import ssl
from collections.abc import Mapping, Sequence
from http.client import HTTPException
from itertools import zip_longest
from typing import Any
from urllib.request import HTTPSHandler, ProxyHandler, build_opener

import orjson

from coordinator.scenario.model import BaselineSettings
from coordinator.targets.target import Target
from shared.base.redaction import redact
from shared.db.errors import DbError
from shared.db.queries import query

NO_ANSWER = (OSError, HTTPException, ValueError, LookupError, TypeError)  # Or none of PD's kind.
_TIMEOUT_S = 10
_STORES_SQL = "SELECT STORE_ID, ADDRESS, START_TS FROM information_schema.TIKV_STORE_STATUS"

Store = tuple[int, str, str]


def pd_problems(target: Target, pd: str, br_flags: Mapping[str, str]) -> list[str]:
    """`pd` is as BR takes it: one address, or several with commas. One of them must answer."""
    try:
        ours = _stores_in_sql(target)
    except DbError as error:
        return [
            f"TiDB would not list its stores ({error.text}), so baseline.pd cannot be "
            "checked. Connect as a user who may read information_schema.TIKV_STORE_STATUS."
        ]
    addresses, silent = [address.strip() for address in pd.split(",")], []
    for address in addresses:
        try:
            theirs = _stores_in_pd(address, br_flags)
        except NO_ANSWER as error:
            silent.append(
                f"PD does not answer at {address}: {redact(str(error))}. Correct baseline.pd, and "
                "if the cluster uses TLS, give --ca, --cert and --key in baseline.extra_args."
            )
            continue
        if not ours & theirs:
            return [
                f"The PD at {address} belongs to another cluster than {target.description}: "
                "they have no TiKV store in common. Correct baseline.pd or target.url."
            ]
    return silent if len(silent) == len(addresses) else []


def _stores_in_sql(target: Target) -> set[Store]:
    with target.connect(select_database=False) as connection:
        rows = query(connection, _STORES_SQL)
    return {(int(number), address, str(started)) for number, address, started in rows}


def flags_in(arguments: Sequence[str]) -> dict[str, str]:
    """BR's, from both spellings: --ca=FILE and --ca FILE. They hold the TLS files for PD too."""
    flags = {}
    for argument, following in zip_longest(arguments, arguments[1:], fillvalue=""):
        if argument.startswith("-"):
            name, joined, value = argument.partition("=")
            flags[name] = value if joined else following
    return flags


def pd_urls(baseline: BaselineSettings) -> list[str]:
    flags = flags_in(baseline.extra_args)
    return [_url(address, flags) for address in (baseline.pd or "").split(",") if address]


def _url(address: str, br_flags: Mapping[str, str]) -> str:
    return f"{'https' if '--ca' in br_flags else 'http'}://{address.strip().rpartition('://')[2]}"


def ask_pd(url: str, path: str, br_flags: Mapping[str, str]) -> Any:
    """Raises one of NO_ANSWER."""
    tls = _tls(br_flags) if "--ca" in br_flags else None
    opener = build_opener(ProxyHandler({}), HTTPSHandler(context=tls))
    with opener.open(f"{url}/pd/api/v1/{path}", timeout=_TIMEOUT_S) as reply:
        return orjson.loads(reply.read())


def _tls(br_flags: Mapping[str, str]) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=br_flags["--ca"])
    # From Python 3.13 on, it would refuse the authority of TiDB's recipe, which has no keyUsage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if "--cert" in br_flags:
        context.load_cert_chain(br_flags["--cert"], br_flags.get("--key"))
    return context


def _stores_in_pd(address: str, br_flags: Mapping[str, str]) -> set[Store]:
    stores = ask_pd(_url(address, br_flags), "stores", br_flags)["stores"]
    # TiDB shows PD's wall time, without its zone.
    return {
        (x["store"]["id"], x["store"]["address"], x["status"]["start_ts"][:19].replace("T", " "))
        for x in stores
        if "start_ts" in x["status"]
    }
