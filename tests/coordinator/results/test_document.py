import json
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest
from attrs import evolve
from markdown_it import MarkdownIt

from coordinator.analysis.verdict.rules import findings_of
from coordinator.evidence.codec import document_of
from coordinator.evidence.experiments import windows_of
from coordinator.guard.reading.root import Root
from coordinator.report.cautions import Caution, cautions_of, in_general
from coordinator.report.evidence import read_evidence
from coordinator.report.page import write_report
from coordinator.results.document.page import draw_document
from coordinator.results.document.recipes import recipe_of
from coordinator.results.document.subjects import subjects_of
from coordinator.results.items import select
from coordinator.scenario.reader import load_scenario
from tests.coordinator.guard.evidence import PLAN, RECEIPT
from tests.coordinator.report.browser import CLIPPED, chromium
from tests.coordinator.report.runs import MARKUP, text_of
from tests.coordinator.results.stored import (
    HOSTILE,
    PRIVATE_LABEL,
    PRIVATE_NOTE,
    exported,
    fixed_runs,
    killed,
    labelled,
)
from tests.support.conditions import scenario_of
from tests.support.receipts import OUTAGE
from tests.support.sweeps import swept

SECRET = "s3cr3t-word"
SWEEP = "pressure.mode=sweep"
CASES = """[
    {name = "small", x = 1, pressure.concurrency = 1},
    {name = "big", x = 4, pressure.concurrency = 4},
]"""
AS_MARKDOWN = "[a](b) ![c](d) *e* _f_ `g` ~~h~~ | $i$ &amp; \\ <b>j</b> http://k.invalid l_m #"
BLOCKS = ["# one", "- two", "3. three", "+ four", "> five", "===", "---", "```", "[six]: /seven"]


class Document:
    def __init__(self, path):
        self.html = Path(path).read_text()
        first = self.html.partition("<body>")[2].partition('<section id="tested">')[0]
        self.first_page = text_of(first)
        self.answers = [*map(text_of, re.split(r'<li class="\w+">', first)[1:])]
        self.articles = re.findall(r"<article.*?</article>", self.html, re.DOTALL)
        table = self.html.partition('<section id="tested">')[2].partition("</table>")[0]
        self.rows = [text_of(each) for each in table.split("<tr>")[2:]]

    def code(self, number):
        """The scenarios and then the commands."""
        recipe = self.articles[number - 1].partition('class="recipe"')[2]
        blocks = re.findall(r"<pre><code>(.*?)</code>", recipe, re.DOTALL)
        return ["\n".join(map(text_of, each.splitlines())) for each in blocks]


@pytest.fixture
def report(call):
    def report(*words, name="poc.html"):
        call("report", *words, "-o", name)
        return Document(name) if name.endswith(".html") else Path(name).read_text()

    return report


@pytest.fixture
def items(made, comparison):
    (fixed,) = fixed_runs(made, 12_345)
    made.steps("ceiling", {1: 1000, 2: 2000, 4: 2010, 8: 2020})
    made.compare(a=1000, b=1250)
    return [fixed, made.root / "runs/0002", made.root / "runs/0003", comparison]


def numbers_in(text):
    return re.findall(r"(?<![\w.-])\d[\d,]*(?:\.\d+)?", text)


def stored_numbers(value):
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from stored_numbers(each)
    elif isinstance(value, str):
        yield from (float(x.replace(",", "")) for x in numbers_in(value))
    elif type(value) in (int, float):
        yield value


def unfounded(text, stored):
    """Its numbers that no stored one rounds to, not even as a percentage."""
    values = {x * scale for x in stored_numbers(stored) for scale in (1, 100)}
    return [
        shown
        for shown in numbers_in(text)
        if shown.rstrip(",").replace(",", "")
        not in {f"{x:.{len(shown.partition('.')[2])}f}" for x in values}
    ]


def test_every_figure_is_its_receipts(call, report, items):
    document = report(*items)
    stored = [json.loads(next(x.glob("[rc][eo][cm]*.json")).read_text()) for x in items]
    fixed, ceiling, compared, servers = stored
    speed, p99 = fixed["throughput"], fixed["all_transactions"]["latency_ms"]["p99"]
    assert (
        f"Passed. It ran {speed['transactions_per_second']:,.0f} transactions a second for 2 s, "
        f"and 99% of them took at most {p99:.1f} ms."
    ) in document.answers[0]
    assert (
        ceiling["ceiling"]["summary"].removeprefix("No ceiling was observed. ")
        in document.answers[1]
    )
    for answer, result in zip(document.answers[2:], (compared, servers), strict=True):
        assert result["comparison"]["summary"].partition(". ")[2] in answer
        assert f"{result['comparison']['median_ratio']:.3f}\N{MULTIPLICATION SIGN}" in answer
    for number, (answer, result) in enumerate(zip(document.answers, stored, strict=True), 1):
        own = answer.partition("Cautions that several")[0].removeprefix(str(number))
        assert unfounded(own.replace("99% of", ""), result) == []
    assert unfounded("12,345 and 12,346.5", fixed) == ["12,346.5"]

    # A section is the report's own, figure for figure, and the report's tests hold that to them.
    for number, (folder, article) in enumerate(zip(items, document.articles, strict=True), 1):
        call("show", folder, "--html", f"{number}.html")
        assert_is_of_report(article, Path(f"{number}.html"))


def assert_is_of_report(article, report):
    of_report = text_of(report.read_text())
    sections = article.partition("</header>")[2].partition('<section class="recipe"')[0]
    assert len(parts := sections.split("</section>")) > 3
    assert [x for x in map(text_of, parts) if x not in of_report] == []


@pytest.fixture
def drawn(made, tmp_path):
    """The document of a run whose result is built from a window, with every figure checked."""
    selection = select(fixed_runs(made, 100))
    (item,) = selection.items

    def drawn(build, *options):
        scenario, receipt = scenario_of(*options), item.evidence.receipt
        result = build(receipt.result, scenario.sweep)
        start = evolve(receipt.start, mode=scenario.pressure.mode)
        evidence = evolve(
            item.evidence,
            receipt=evolve(receipt, start=start, result=result),
            scenario=scenario,
            windows=windows_of(result),
        )
        page = tmp_path / "built.html"
        page.write_text(draw_document(evolve(selection, items=[evolve(item, evidence=evidence)])))
        document = Document(page)
        write_report(evidence, tmp_path)
        assert_is_of_report(document.articles[0], tmp_path / "report.html")
        answer = document.answers[0].removeprefix("1").replace("99% of", "")
        assert unfounded(answer, document_of(result)) == []
        return document, result

    return drawn


def by_sessions(window, settings):
    """Trading grows with its sessions, and each analytic session takes a share of it."""

    def model(cell, _trial):
        analytic = cell.pressure.analytics.sessions
        qps = 1234 * cell.pressure.concurrency**0.5 / (1 + analytic / 3)
        speed = evolve(window.throughput, statement_qps=qps, transactions_per_second=qps / 7)
        return evolve(window, throughput=speed, concurrency=cell.pressure.concurrency)

    return swept(settings, model)


def test_every_figure_of_a_sweep_is_its_receipts(drawn):
    document, result = drawn(by_sessions, SWEEP, "sweep.vary.pressure.concurrency=[1,4,16]")
    (answer,), sweep = document.answers, result.sweep
    assert "How does MariaDB scale?" in answer
    assert "It ran 176 transactions a second with 1 session, and 705 with 16 sessions." in answer
    assert f"A gain of {sweep.confirmation.median_ratio - 1:.1%} is confirmed" in answer
    assert sweep.summary in answer
    for cell in sweep.cells:
        assert f"{cell.statement_qps:,.0f}" in text_of(document.articles[0])


@pytest.mark.parametrize(
    ("axis", "question", "said"),
    [
        ("sweep.vary.pressure.concurrency=[16,1]", "scale?", "176 transactions a second with 1 s"),
        ("sweep.vary.pressure.concurrency=[1,4]", "scale?", "not confirmed, so it may be chance"),
        (f"sweep.cases={CASES}", "scale?", "At x = 4 (big), throughput was 50% of what linear"),
        ("sweep.vary.analytics.sessions=[0,1]", "each other", "trading kept 75% of its throughput"),
    ],
)
def test_a_sweep_of_scale_or_analytics_answers_its_own_question(drawn, axis, question, said):
    document, _ = drawn(by_sessions, SWEEP, "sweep.confirm=false", axis)
    (answer,) = document.answers
    assert re.search(f"{re.escape(question)}.* Measured. .*{re.escape(said)}", answer)
    assert re.findall(r"[Aa] gain of|No gain|No cell beat|over the baseline", document.html) == []


def test_every_figure_of_a_failover_is_its_receipts(drawn):
    def failed_over(window, _settings):
        outage = evolve(OUTAGE, endpoint="old:4000", recovery_seconds=1.3, moved_to="new:4000")
        outage = evolve(outage, first_commit_seconds=1.37, throughput_back_seconds=1.5)
        kept = evolve(window.durability, acknowledged=4321)
        window = evolve(window, outages=[outage], durability=kept)
        return evolve(window, findings=findings_of(window))

    document, _ = drawn(failed_over)
    (answer,) = document.answers
    assert "What happens when MariaDB fails over?" in answer
    assert "1.3 s of outage" in answer
    assert (
        "Passed, with an outage of 1.3 s. The work moved from old:4000 to new:4000. "
        "0 of 4,321 acknowledged commits were lost."
    ) in answer


def test_the_items_share_a_page_and_a_table(report, items, kept_comparison, tmp_path):
    document = report(*items)
    questions = ["How fast is", "What is the most that", "A or B?", "faster, near or far?"]
    assert all(x in y for x, y in zip(questions, document.answers, strict=True))
    ids = Counter(re.findall(r' id="([^"]*)"', document.html))
    assert ids.most_common(1)[0][1] == 1
    assert set(re.findall(r'(?:href|src)="#?([^"]*)"', document.html)) <= {*ids, "data:,"}
    assert [row.split()[0] for row in document.rows] == ["1", "2", "3", "4", "4"]
    assert "50G: 7,000 customers" in document.rows[0]
    assert "pressure.mode = ceiling" in document.rows[1]
    assert "As in 1" in document.rows[1]
    assert "result 4 (near): The attempt had 1 other run up to then." in document.first_page
    for private in (PRIVATE_LABEL, PRIVATE_NOTE, str(tmp_path), kept_comparison.parent.name):
        assert private not in document.html
    assert document.code(4)[-1].splitlines()[0] == "tipoc-compare near.toml far.toml --pairs 10"


def test_a_server_variable_is_in_the_table_only_where_it_differs(report, made):
    folders = fixed_runs(made, 100, 200)
    for folder, pool in zip(folders, ("111", "222"), strict=True):
        variables = {"innodb_io_capacity": pool, "max_connections": "151", "hostname": pool}
        made.set(f"runs/{folder.name}/receipt.json", "server/variables", variables)
    made.reseal()
    first, second = report(*folders).rows
    assert first.endswith("seed 1 load audited on every row innodb_io_capacity = 111")
    assert second.endswith("As in 1 innodb_io_capacity = 222")


def test_a_failed_or_partial_item_and_every_caution_are_on_the_first_page(report, made, released):
    good, dead, unmeasured = fixed_runs(made, 100, 200, 300)
    (slow,) = fixed_runs(made, 77, minimum=1000)
    killed(made, dead)
    killed(made, unmeasured, measured=False)
    folders = [good, dead, unmeasured, slow, released.root / "runs/0001"]
    document, markdown = report(*folders), report(*folders, name="poc.md")
    as_text = text_of(MarkdownIt().render(markdown))
    for page in (document.first_page, as_text):
        assert "1 failed. 2 did not finish." in page
        assert page.count("Interrupted.") == 2
        assert "Partial. The window was" in page
        assert "Failed. It ran" in page
        assert "An earlier release judged this run" in page
    assert "transactions a second" not in document.answers[1]
    for folder, answer in zip(folders, document.answers, strict=True):
        for title, text in cautions_of(read_evidence(folder)):
            assert title in answer
            assert f"{title}. {text}" in as_text
            assert text in answer or in_general(Caution(title, text)) in document.first_page


def test_a_tie_is_told_once(report, made):
    made.compare(a=1000, b=1000)
    assert report(made.root / "runs/0001", name="a.md").count("No difference is proved") == 1


def test_the_users_words_stay_text(report, made):
    (folder,) = fixed_runs(made, 100)
    label, title = f"{HOSTILE} {AS_MARKDOWN}", f"{MARKUP} {AS_MARKDOWN}"
    labelled(made, folder, label, MARKUP)
    intro = "\r\n".join([MARKUP, *BLOCKS, "", f"    {AS_MARKDOWN}", "", *BLOCKS[::-1]])
    Path("intro.txt").write_bytes(intro.encode("utf-8-sig"))
    words = (folder, "--title", title, "--intro", "intro.txt")
    document = report(*words)
    rendered = MarkdownIt().enable(["table", "strikethrough"]).render(report(*words, name="a.md"))
    for html in (document.html, rendered):
        for text in (title, label.replace("\x9b", "?"), " ".join(intro.split())):
            assert text in text_of(html)
    assert not re.search("<script|<img|<b>j", document.html)
    assert MARKUP in text_of(document.articles[0])
    tags = Counter(re.findall(r"<(\w+)", rendered))
    assert tags.keys() == {"h1", "h2", "p", "br", "strong", "ul", "li", "hr"}
    assert [tags[each] for each in ("h1", "h2", "ul", "hr")] == [1] * 4


def test_the_scenario_repeats_the_run_and_holds_no_secret(call, report, released):
    with released.editing(PLAN) as plan:
        scenario = plan["scenario"]
        scenario["target"]["url"] = [f"mysql://bench:{SECRET}@db1:3306/tipoc"]
        side = {"pressure": scenario["pressure"], "session": {}}
        scenario["compare"]["b"] = side | {"before": ["mysql", f"-p{SECRET}"]}
    folder = released.reseal().root / "runs/0001"
    document = report(folder)
    assert SECRET not in document.html
    text, commands = document.code(1)
    stages = [shlex.split(line)[1:] for line in commands.splitlines()]
    assert stages == [[x, "trial.toml"] for x in ("init", "prepare", "run", "cleanup")]
    Path("trial.toml").write_text(text)
    again, ran = load_scenario(Path("trial.toml")), read_evidence(folder).scenario
    assert again.target.url == ("mysql://bench@db1:3306/tipoc",)
    assert evolve(again, target=ran.target, compare=ran.compare) == ran

    sql = [f"CREATE USER u IDENTIFIED BY '{SECRET}'"]
    released.set("manifest.json", "written", {"schema.after_load": sql})
    released.reseal()
    assert "may hold a secret" in call("report", folder, "-o", "x.html", status=2).stderr
    call("report", folder, "-o", "x.html", "--with-commands")


def test_the_scenario_has_the_sql_that_only_prepare_was_given(released):
    (item,) = select([released.root / "runs/0001"]).items
    index = "CREATE INDEX by_name ON customer (c_l_name)"
    released.set("prepare.json", "schema", {"after_load": [index]})
    item = evolve(item, attempt=evolve(item.attempt, root=Root(released.root)))
    assert index in recipe_of(item, subjects_of(item, 1)).files["trial.toml"]


def test_a_bundle_has_the_same_document(call, report, guard, made):
    folders = fixed_runs(made, 100, 200)
    for name, chosen in (("one", folders[1:]), ("two", folders)):
        root, _ = exported(call, *chosen, "--title", "For Acme", name=name)
        document = report(*chosen, "--title", "For Acme", name=f"{name}.html")
        assert (root / "document.html").read_text() == document.html
        assert "document.html says is the exporter's word" in guard("--bundle", root)
        packed = sorted(x.parent for x in root.rglob("receipt.json"))
        assert report(*packed, "--title", "For Acme", name=f"{name}-2.html").html == document.html
        (root / "document.html").write_text(document.html.replace("Acme", "Emca"))
        assert "document.html is not the file" in guard("--bundle", root, status=1)


@pytest.mark.parametrize(
    ("intro", "words", "said"),
    [
        (b"", ["-o", "poc.pdf"], "ends in .html or .md"),
        (b"", ["-o", "intro.md"], "intro.md already exists"),
        (b"", ["-o", "x.html", "--title", "x" * 201], "at most 200"),
        (b"", ["-o", "x.html", "--intro", "absent.txt"], "No such file"),
        ("text".encode("utf-16"), ["-o", "x.html"], "not UTF-8"),
        (b"x" * 20_001, ["-o", "x.html"], "over 20,000 characters"),
    ],
    ids=range(6),
)
def test_bad_input_is_refused(call, released, intro, words, said):
    Path("intro.md").write_bytes(intro)
    ended = call("report", released.root / "runs/0001", "--intro", "intro.md", *words, status=2)
    assert said in ended.stderr
    assert not Path("x.html").exists()


def test_evidence_that_the_guard_rejects_is_refused(call, made):
    (folder,) = fixed_runs(made, 100)
    made.set(RECEIPT, "throughput/statement_qps", 200)
    made.reseal()
    for name in ("x.html", "x.md"):
        assert "The guard rejects" in call("report", folder, "-o", name, status=2).stderr
        assert not Path(name).exists()


@pytest.mark.full
def test_it_opens_quietly_fits_a_phone_and_prints(report, items, tmp_path):
    report(*items, "--title", MARKUP)
    with chromium(tmp_path / "chromium") as browser:
        assert browser.open(tmp_path / "poc.html") == {"console": [], "requests": []}
        assert browser.evaluate("document.title") == MARKUP
        tone = "getComputedStyle(document.querySelector('#result-4-verdict')).borderLeftWidth"
        assert browser.evaluate(tone) == "5px"
        for width in (1366, 760, 375):
            browser.resize(width)
            assert browser.evaluate(CLIPPED) == [], width
        printed = " ".join(browser.printed())
    first_sheet = re.split(r"\b2 / \d+", printed)[0]  # A sheet begins with its number.
    assert "near or far?" in first_sheet
    assert "tipoc-compare near.toml far.toml" in printed.removeprefix(first_sheet)
