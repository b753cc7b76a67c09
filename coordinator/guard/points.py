"""The nine points of a formal pass."""

from attrs import evolve

from coordinator.analysis.verdict.formal import MIN_DURATION_S, MIN_SIZE, MIN_STATEMENT_QPS
from coordinator.analysis.verdict.gaps import sleeps_of
from coordinator.analysis.verdict.version import RULES
from coordinator.evidence.load import BrBackup
from coordinator.evidence.receipt import CLEANUP, JOURNAL, GuardCheck
from coordinator.guard import load
from coordinator.guard.checks import Unsound, check, require
from coordinator.guard.reading.root import Root
from coordinator.guard.run.outcome import CheckedRun
from coordinator.scenario.model import IMPORT_INTO
from shared.base.phrases import format_size
from shared.object_store.model import S3_SCHEME
from shared.workload.profiles import CANONICAL


def formal_points(
    root: Root, runs: list[CheckedRun], evidence: list[GuardCheck]
) -> tuple[list[GuardCheck], str]:
    """The points, and the run that 7 and 8 come from, or "" if none qualifies."""
    fit = [run for run in runs if check("", _qualifies, root, run).passed]
    best = max(fit, key=lambda run: _rank(root, run), default=None)
    points = [
        check("1 size_and_stages", _size_and_stages, root, runs, best),
        check("2 s3_publication", _s3_publication, root),
        check("3 import_into_global_sort", _import_into, root),
        check("4 all_tables", _all_tables, root),
        check("5 only_trade_request_empty", _one_empty, root),
        check("6 statistics_and_br", _statistics_and_br, root),
        check("7 no_blocked_statement", _no_blocked, root, runs, best),
        check("8 statement_rate", _statement_rate, root, runs, best),
        check("9 valid_evidence", _valid, evidence),
    ]
    return [evolve(point, kind="formal") for point in points], best.name if best else ""


def _qualifies(root: Root, run: CheckedRun) -> str:
    require(run.stands, f"{run.name} does not stand. {run.detail}")
    require(run.mode == "fixed", f"{run.name} is a {run.mode} run.")
    [window] = run.windows
    stated = window.stated
    profile, server = stated.workload_profile.name, stated.server.kind
    untouched = window.windows_before == _read_only_before(root, run) and not stated.evolved
    faults = {
        f"lasted {window.duration_s:g} s": window.duration_s < MIN_DURATION_S,
        f"had the profile {profile}": profile != CANONICAL,
        "was judged by another release's rules": run.rules != RULES,
        "departed from the standard workload": not stated.standard,
        "had an outage": bool(stated.outages),
        "lost a worker": bool(stated.leases.lost_workers),
        "was told to finish early": stated.partial,
        "had a gap while the coordinator slept": bool(sleeps_of(stated)),
        "had a stall": bool(stated.stalls),
        "began on an evolved world": not (untouched or stated.restored),
        f"ran on {server}, unlike prepare": server != root.prepared.server.kind,
    }
    found = " and ".join(fault for fault, present in faults.items() if present)
    require(
        not found,
        f"{run.name} made {window.qps:,.1f} statements a second with none rejected, but {found}.",
    )
    return run.name


def _read_only_before(root: Root, run: CheckedRun) -> int:
    """The windows of earlier runs that left the world as it was."""
    earlier = (x for x in root.runs[: root.runs.index(run.name)] if root.has(f"{x}/{JOURNAL}"))
    return sum(each.only_read for x in earlier for each in root.journal(x).windows)


def _rank(root: Root, run: CheckedRun) -> tuple[bool, bool, float]:
    rate = run.windows[0].qps
    return rate >= MIN_STATEMENT_QPS, check("", _cleaned_up, root, run).passed, rate


def _cleaned_up(root: Root, run: CheckedRun) -> str:
    require(root.has(CLEANUP), "cleanup has not run.")
    cleanup = root.header(CLEANUP)
    require(cleanup.claims_pass, "cleanup did not pass.")
    followed = f"{run.name}/receipt.json" in cleanup.previous
    require(followed, f"cleanup has not run since {run.name}.")
    return "All four stages are done."


def _size_and_stages(root: Root, runs: list[CheckedRun], best: CheckedRun | None) -> str:
    size = min(root.manifest.size, load.csv_bytes(root.prepared))
    standing = best or next((run for run in runs if run.stands), None)
    stages = GuardCheck("", False, "No run stands.")
    if standing:
        stages = check("", _cleaned_up, root, standing)
    under = f", under {format_size(MIN_SIZE)}" if size < MIN_SIZE else ""
    found = f"The world is {format_size(size)}{under}. {stages.detail}"
    require(stages.passed and not under, found)
    return found


def _s3_publication(root: Root) -> str:
    source = root.prepared.source
    direct = source.uri.startswith(S3_SCHEME) and source.publication == "s3_multipart"
    require(direct, f"The CSV went to {source.uri}, by {source.publication}.")
    for each in load.stored_objects(root):
        uploaded = each.uri.startswith(S3_SCHEME) and each.parts
        require(uploaded, f"Object {each.key} has no receipts of an upload to S3.")
    return f"{source.object_count:,} objects were uploaded to {source.uri}."


def _import_into(root: Root) -> str:
    prepared = root.prepared
    server, how = prepared.server, prepared.imported
    require(
        server.kind.facts.can_be_formal and how.executor == IMPORT_INTO,
        f"The import was by {how.executor}, on {server.version}.",
    )
    require(how.global_sort, "IMPORT INTO sorted locally.")
    jobs = {name: table.imported for name, table in prepared.tables.items() if table.rows}
    for name, job in jobs.items():
        finished = job.executor == IMPORT_INTO and job.detail.status == "finished"
        require(finished, f"Table {name} has no finished IMPORT INTO job.")
        require(job.global_sort_uri, f"Table {name} was imported without Global Sort.")
    workspaces = {job.global_sort_uri for job in jobs.values()}
    require(len(workspaces) == len(jobs), "Two tables shared a sort workspace.")
    confirmed = sum(bool(job.detail.sort_confirmed_by_server) for job in jobs.values())
    return (
        f"{len(jobs)} jobs finished on {server.version}, each with a sort workspace of its "
        f"own; the server's records confirm {confirmed} of these."
    )


def _all_tables(root: Root) -> str:
    tables = root.prepared.tables
    load.require_all_tables("prepare.json", tables)
    require(
        not load.audit_coverage(root).sampled,
        'The audit after the load covered a sample. A formal pass needs prepare.audit = "full".',
    )
    return f"All {len(tables)} tables are in the evidence, and every row was audited."


def _one_empty(root: Root) -> str:
    empty = [name for name, table in root.prepared.tables.items() if not table.rows]
    require(empty == ["trade_request"], f"The empty tables are: {', '.join(empty) or 'none'}.")
    return "trade_request is the only empty table."


def _statistics_and_br(root: Root) -> str:
    load.require_statistics(root.prepared)
    baseline, valid = root.prepared.baseline, "The statistics are valid"
    if not isinstance(baseline, BrBackup):
        raise Unsound(f"{valid}, but the baseline is {baseline.kind}, not BR.")
    stored = baseline.summary and baseline.bytes and baseline.tiup_component
    require(stored, f"{valid}, but nothing shows that BR's backup was made.")
    return f"{valid}, and {baseline.tiup_component} backed up to {baseline.storage_uri}."


def _the_run(root: Root, runs: list[CheckedRun], best: CheckedRun | None) -> CheckedRun:
    if best:
        return best
    reasons = [check("", _qualifies, root, run).detail for run in runs[-3:]]
    wanted = (
        f"No standard, canonical, fixed run of {MIN_DURATION_S} s on the prepared or restored "
        "world."
    )
    raise Unsound(wanted, *reasons)


def _no_blocked(root: Root, runs: list[CheckedRun], best: CheckedRun | None) -> str:
    run = _the_run(root, runs, best)  # One with a blocked statement does not stand.
    sent = run.windows[0].seconds.statements
    return f"None of the {sent:,} in {run.name} was rejected by the server."


def _statement_rate(root: Root, runs: list[CheckedRun], best: CheckedRun | None) -> str:
    run = _the_run(root, runs, best)
    rate, duration_s = run.windows[0].qps, run.windows[0].duration_s
    found = f"{run.name} made {rate:,.1f} statements a second over {duration_s:g} s"
    require(rate >= MIN_STATEMENT_QPS, f"{found}, under {MIN_STATEMENT_QPS:,}.")
    return f"{found}."


def _valid(evidence: list[GuardCheck]) -> str:
    failed = [each.name for each in evidence if not each.passed]
    require(not failed, f"These checks failed: {', '.join(failed)}.")
    return f"All {len(evidence)} checks passed."
