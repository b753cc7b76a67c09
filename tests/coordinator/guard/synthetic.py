"""Made-up evidence, grown from the kept attempt. No run produced it, and it is no result."""

import copy
import json
from hashlib import sha256

from coordinator.analysis.comparison.outcome import judge_comparison, order_of, with_ratios
from coordinator.analysis.search.points import Point
from coordinator.analysis.search.sessions import judge_ceiling, judge_ramp
from coordinator.analysis.verdict.version import RULES
from coordinator.audit.catalog import LOAD_CHECK_NAMES, RUN_CHECK_NAMES
from coordinator.audit.sample import coverage_of
from coordinator.evidence.codec import decode, document_of
from coordinator.evidence.experiments import CompareRun, Pair, SearchLimits
from coordinator.evidence.load import Load
from coordinator.evidence.run import LoadSummary
from coordinator.evidence.upgrade import upgraded
from coordinator.evidence.window import WindowResult
from coordinator.evidence.world_state import TRADE_IDS_FOR_A_WINDOW, WorldState
from coordinator.scenario.model import SIDE_LETTERS
from shared.base.build import build_id
from shared.db.digest import Digest
from shared.workload.deck import STANDARD_MIX
from shared.workload.statements import STATEMENT_IDS
from shared.workload.transaction_types import TransactionType
from shared.world.sizing import estimated_bytes, estimated_rows, plan_world
from tests.coordinator.guard.evidence import (
    INTERVALS,
    JOURNAL,
    OBJECTS,
    PLAN,
    RECEIPT,
    Evidence,
    findings_for,
    histograms_for,
    nothing_lost,
    steady_for,
    summaries_for,
)

SOURCE = "s3://synthetic/source"
_HASH = sha256(b"synthetic").hexdigest()
_COUNTS = ("statements", "transactions", "retries", "errors", *TransactionType)


def _passed(names):
    return [{"name": name, "passed": True, "detail": "Synthetic."} for name in names]


class Synthetic(Evidence):
    """An attempt of the present build on a made-up TiDB, with no run until one is added."""

    def __init__(self, root, size=50 * 2**30, audit="full"):
        super().__init__(root)
        self.model = {name: self.read(name) for name in (RECEIPT, JOURNAL, INTERVALS, PLAN)}
        self.model[RECEIPT] = json.loads(json.dumps(upgraded(self.model[RECEIPT], WindowResult)))
        self.remove("runs/0001")
        self.world, self.state, self.runs = plan_world(size, 1), WorldState(), 0
        with self.editing("manifest.json") as manifest:
            world = {key: getattr(self.world, key) for key in manifest["world"]}
            manifest.update(world=world, size=size, build=build_id())
            manifest["scenario"]["size"] = manifest["bound"]["size"] = size
        self.common = {"world": world, "build": build_id()}
        self._prepare(audit)
        self.set("cleanup.json", "build", build_id())

    def _prepare(self, audit):
        rows, sizes = estimated_rows(self.world), estimated_bytes(self.world)
        objects = self.read(OBJECTS)[:1]
        with self.editing("prepare.json") as prepared:
            for name, table in prepared["tables"].items():
                size, key = sizes[name], f"{name}/0.csv"
                held = {"rows": rows[name], "digest": Digest(rows[name], _HASH).hex}
                stored = [{"uri": f"{SOURCE}/{key}", "bytes": size, "sha256": _HASH}] * bool(size)
                part = {"number": 1, "bytes": size, "md5": "", "etag": "", "rolling_sha256": _HASH}
                objects += [x | {"key": key, "rows": rows[name], "parts": [part]} for x in stored]
                table.update(held, digest_total=_HASH, bytes=size, objects=stored)
                table["object_count"] = len(stored)
                table["target"] |= held
                table["import"].update(
                    executor="tidb_import_into_file",
                    rows=rows[name],
                    global_sort_uri=f"s3://synthetic/sort/{name}",
                    detail={"status": "finished"},
                )
                prepared["statistics"]["tables"][name]["row_count"] = rows[name]
            prepared.update(self.common, audit=_passed(LOAD_CHECK_NAMES))
            prepared["audit_coverage"] = document_of(coverage_of(audit, self.world, rows))
            prepared["server"].update(kind="tidb", version="a synthetic TiDB")
            prepared["import"].update(executor="tidb_import_into_file", global_sort=True)
            prepared["source"].update(uri=SOURCE, publication="s3_multipart", builds=[build_id()])
            prepared["source"].update(bytes=sum(sizes.values()), object_count=len(objects) - 1)
            prepared["baseline"] = {
                "kind": "br",
                "tiup_component": "br",
                "pd": "pd.invalid:2379",
                "storage_uri": "s3://synthetic/backup",
                "with_statistics": True,
                "command": ["br", "backup"],
                "seconds": 1.0,
                "object_count": 1,
                "server_version": "a synthetic TiDB",
                "new_collations": "True",
                "summary": "Synthetic.",
                "meta_sha256": _HASH,
                "bytes": 1,
            }
        self.write(OBJECTS, objects)

    def fixed(self, qps=12_000, seconds=180, restore=False, minimum=10_000, profile="canonical"):
        window = self._begin(seconds, profile)._window(qps, restore)
        window["throughput"]["required_min_qps"] = minimum
        pressure = {"restore": restore, "min_statement_qps": minimum}
        return self._end("fixed", window | findings_for(window), pressure)

    def steps(self, mode, curve):
        """`curve` maps sessions to statements a second."""
        self._begin()
        steps = [self._window(qps, mode == "ceiling", n) for n, qps in curve.items()]
        search, points = (
            SearchLimits(tuple(curve)),
            [Point.of(decode(x, WindowResult)) for x in steps],
        )
        judged = (judge_ceiling if mode == "ceiling" else judge_ramp)(points, search)
        fields = {"steps": steps, "search": document_of(search), mode: document_of(judged)}
        return self._end(mode, fields, {"steps": list(curve)})

    def compare(self, names=SIDE_LETTERS, **qps):
        self._begin()
        pairs = []
        for number in range(1, 11):
            pair = {"number": number, "order": order_of(number)}
            pair |= {side: self._window(qps[side], True) for side in pair["order"].lower()}
            pairs.append(with_ratios(decode(pair, Pair)))
        scenario = self._plan["scenario"]
        side = {"pressure": scenario["pressure"], "session": {}}
        scenario["compare"] |= {"a": side | {"name": names.a}, "b": side | {"name": names.b}}
        result = CompareRun({"a": {}, "b": {}}, pairs, judge_comparison(pairs, 10, 0.0, names))
        return self._end("compare", document_of(result), {})

    def _begin(self, seconds=2, profile="canonical"):
        self._seconds, self._windows = seconds, 0
        self._journal, self._rows, self._histograms = self.model[JOURNAL][:1], [], []
        self._plan = copy.deepcopy(self.model[PLAN])
        self._plan["workload_profile"]["name"] = profile
        self._plan["scenario"]["pressure"].update(duration=seconds, workload_profile=profile)
        return self

    def _window(self, qps, restore, concurrency=2):
        """The kept window's transactions, in a longer one's first second, with other counts."""
        model, state, seconds = copy.deepcopy(self.model), self.state, self._seconds
        window, self._windows = model[RECEIPT], self._windows + 1
        state.windows_since_baseline *= not restore
        state.token_streams *= not restore
        firsts = {"first_token": state.first_token(STANDARD_MIX)}
        firsts["first_trade_id"] = state.first_trade_id(self.world)
        earlier = {"earlier_windows": state.windows_since_baseline}
        counts = {"windows_before": state.windows, **earlier}
        opened = {"window": self._windows, "concurrency": concurrency}
        self._journal_window(model[JOURNAL], opened | firsts | counts | {"duration_s": seconds})
        rows = model[INTERVALS]
        rows += [rows[0] | dict.fromkeys(_COUNTS, 0) for _ in range(seconds - len(rows))]
        for second, row in enumerate(rows):
            self._rows.append(row | {"window": self._windows, "second": second, "statements": qps})
        count, types = qps * seconds, window["transactions"]
        for kind, figures in types.items():
            figures["statements"] = count * (kind == "trade_status")
        window["all_transactions"]["statements"] = count
        window["throughput"].update(
            elapsed_seconds=seconds,
            executed_statement_count=count,
            statement_qps=qps,
            transactions_per_second=window["all_transactions"]["count"] / seconds,
            trade_results_per_second=types["trade_result"]["count"] / seconds,
        )
        tables = {name: x["target"] for name, x in self.read("prepare.json")["tables"].items()}
        window.update(opened | earlier, restored=restore, evolved=bool(firsts["first_token"]))
        restored = {"kind": "br", "seconds": 1, "step_seconds": {}, "statistics_validated": True}
        window["restore"] = restored | {"tables": tables} if restore else None
        window["query_evidence"] = {each: {"count": count, "rows": 0} for each in STATEMENT_IDS}
        window["audit"] = _passed(RUN_CHECK_NAMES)
        window["durability"] = nothing_lost(window)
        next_id = window["leases"]["next_trade_id"] % TRADE_IDS_FOR_A_WINDOW
        window["leases"] |= firsts | {"next_trade_id": firsts["first_trade_id"] + next_id}
        window["server"]["kind"] = "tidb"
        for worker in window["workers"]:
            worker.update(cpu_share=0.5, lag_share=0, lease_wait_share=0)
        window |= summaries_for(window) | steady_for([qps] * seconds)
        self._histograms += histograms_for(window)
        window["workload_profile"] |= self._plan["workload_profile"]
        state.windows += 1
        state.windows_since_baseline += 1
        state.trade_id_blocks += 1
        state.token_streams += 1
        return window | findings_for(window)

    def _journal_window(self, model, opened):
        for entry in model[1:]:
            if entry["event"] == "window_opened":
                entry |= opened
            if entry.get("phase") == "drain":
                entry["at_s"] += self._seconds
            if "epoch" in entry:
                entry["epoch"] += 1000 * self._windows
                kind = entry["kind"]
                for end in ("start", "stop"):
                    if kind == "ce_tokens":
                        entry[end] += opened["first_token"]
                    elif kind in ("trade_ids", "trade_cleanup"):
                        entry[end] = entry[end] % TRADE_IDS_FOR_A_WINDOW + opened["first_trade_id"]
            self._journal.append(entry)

    def _end(self, mode, fields, pressure):
        self.runs += 1
        folder, prepared = f"runs/{self.runs:04}", self.read("prepare.json")
        header = ("format_version", "stage", "attempt_id", "name", "started_at", "ended_at")
        receipt = {key: self.model[RECEIPT][key] for key in header}
        receipt |= {"failures": [], "warnings": [], "findings": []}
        planned = {"run": f"{self.runs:04}", "mode": mode, "world": self.common["world"]}
        receipt |= {"workload_profile": self._plan["workload_profile"]} | fields | planned
        receipt["prepare_load"] = document_of(LoadSummary.of(decode(prepared, Load)))
        receipt |= {"rules": RULES, "server": receipt.get("server", self.model[RECEIPT]["server"])}
        receipt.update(self.common, status="fail" if receipt["failures"] else "pass")
        self._plan["scenario"]["size"] = self.world.size
        self._plan["scenario"]["pressure"].update(pressure, mode=mode)
        files = {
            f"{folder}/manifest.json": self._plan | planned | {"rules": RULES},
            f"{folder}/events.jsonl": self._journal,
            f"{folder}/intervals.csv": self._rows,
            f"{folder}/histograms.jsonl": self._histograms,
        }
        receipt["files"] = dict.fromkeys([*files, f"{folder}/readings.json"], _HASH)
        for name, content in (files | {f"{folder}/receipt.json": receipt}).items():
            self.write(name, content)
        self.set("world-state.json", "windows", self.state.windows)
        return self.reseal()
