"""Evidence of every kind, made from the window of one real run, and reports as readers see them."""

import csv
import json
import re
import shutil
from copy import deepcopy
from html import unescape

from coordinator.analysis.comparison.outcome import judge_comparison, order_of, with_ratios
from coordinator.analysis.search.points import Point
from coordinator.analysis.search.sessions import judge_ceiling, judge_ramp
from coordinator.evidence.codec import decode, document_of
from coordinator.evidence.experiments import Pair, SearchLimits
from coordinator.evidence.files import read_json
from coordinator.evidence.window import WindowResult
from coordinator.report.evidence import read_evidence
from coordinator.report.page import write_report
from tests.coordinator.guard.evidence import findings_for
from tests.support.findings import calm

# A name is a folder's too, so it may hold no angle bracket. Other text may.
NAME = "R&amp;D's {{7+7}} $x^$ &lt;b&gt; 東京"
MARKUP = '</title></td><script>alert(1)</script><img src="x" onerror="alert(2)"> $\\frac$ {{7+7}}'
_OF_A_WINDOW = ("throughput", "all_transactions", "transactions", "audit", "driver", "leases")


def text_of(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


class Page:
    def __init__(self, path):
        self.path, self.html = path, path.read_text()
        self.text = text_of(self.html.partition("<body>")[2])

    def part(self, name):
        found = re.search(rf'<section (?:id|class)="{name}".*?</section>', self.html, re.DOTALL)
        return found[0] if found else ""

    def says(self, name):
        return text_of(self.part(name))


class Run:
    """A copy of a real run's evidence, to change."""

    def __init__(self, source, root):
        self.folder = root / "runs" / source.name
        shutil.copytree(source, self.folder, ignore=shutil.ignore_patterns("report.html"))
        for name in ("manifest.json", "prepare.json"):
            shutil.copy(source.parents[1] / name, root)
        self.receipt = read_json(source / "receipt.json")
        self.plan = read_json(source / "manifest.json")
        calm(self.receipt)
        with (source / "intervals.csv").open() as file:
            self.rows = list(csv.DictReader(file))
        self._window, self._rows = deepcopy(self.receipt), deepcopy(self.rows)

    def page(self):
        (self.folder / "receipt.json").write_text(json.dumps(self.receipt))
        (self.folder / "manifest.json").write_text(json.dumps(self.plan))
        with (self.folder / "intervals.csv").open("w") as file:
            writer = csv.DictWriter(file, self._rows[0])
            writer.writeheader()
            writer.writerows(self.rows)
        write_report(read_evidence(self.folder), self.folder)
        return Page(self.folder / "report.html")

    def warned(self, text):
        self.receipt["warnings"].append(text)
        self.receipt["findings"].append({"code": "made_up", "severity": "warning", "text": text})
        return self

    def lasting(self, seconds):
        self.receipt["throughput"]["elapsed_seconds"] = seconds
        steady = self.rows[0] | {"statements": 1000, "p50_ms": 1, "p99_ms": 5, "max_ms": 9}
        self.rows = [steady | {"second": second} for second in range(seconds)]
        return self

    def troubled(self):
        """A lost worker, an outage, a saturated driver and dropped work, in a run that passed."""
        receipt, lost = self.receipt, {"event": "worker_expelled", "worker": "w1", "second": 0.5}
        receipt["leases"] |= {"lost_workers": ["w1"], "events": [lost | {"reason": "silent"}]}
        outage = {"endpoint": "db:4000", "second": 1.2, "recovery_seconds": 0.7, "reason": "gone"}
        receipt["outages"] = [outage]
        receipt["driver"] |= {"saturated": True, "reasons": ["w1 used 97% of a core."]}
        receipt["open_loop"] = {"rate": 500, "offered": 1000, "completed": 600, "dropped": 400}
        receipt |= findings_for(receipt)
        self.rows[1] |= {"outage": 1, "statements": 0, "p50_ms": "", "p99_ms": "", "max_ms": ""}
        return self

    def stepped(self, mode, speeds, **limits):
        self._become(mode)
        steps = [self._next_window(qps, concurrency) for concurrency, qps in speeds.items()]
        search = document_of(SearchLimits(tuple(speeds), **limits))
        self.receipt |= {"steps": steps, "search": search}
        return self.judged()

    def compared(self, gain, pairs=10):
        self._become("compare")
        side = {
            "pressure": self.plan["scenario"]["pressure"],
            "session": {},
            "before": [],
            "overrides": {},
        }
        self.plan["scenario"]["compare"] |= {"a": dict(side), "b": dict(side)}
        self.receipt |= {"pairs": [], "variants": {"a": {}, "b": {}}}
        for number in range(1, pairs + 1):
            speeds = {"a": 1000 + number, "b": (1000 + number) * gain + (number - 5.5) * 4}
            trials = {x: self._next_window(speeds[x], 8) for x in order_of(number).lower()}
            self.receipt["pairs"].append({"number": number, "order": order_of(number), **trials})
        return self.judged()

    def judged(self):
        receipt = self.receipt
        if (mode := receipt["mode"]) == "compare":
            for pair in receipt["pairs"]:
                due = with_ratios(decode(pair, Pair))
                pair |= {"ratio": due.ratio, "p99_ratio": due.p99_ratio}
            pairs = decode(receipt["pairs"], list[Pair])
            receipt["comparison"] = document_of(judge_comparison(pairs, 10, 0.0))
        else:
            judge = judge_ceiling if mode == "ceiling" else judge_ramp
            points = [Point.of(decode(step, WindowResult)) for step in receipt["steps"]]
            receipt[mode] = document_of(judge(points, decode(receipt["search"], SearchLimits)))
        return self

    def _become(self, mode):
        self.receipt = {k: v for k, v in self.receipt.items() if k not in _OF_A_WINDOW}
        self.receipt["mode"], self.rows = mode, []

    def _next_window(self, qps, concurrency):
        number = len(self.rows) // len(self._rows) + 1
        self.rows += [row | {"window": number, "statements": round(qps)} for row in self._rows]
        window = deepcopy(self._window) | {"window": number, "concurrency": concurrency}
        window["throughput"]["statement_qps"] = qps
        return window
