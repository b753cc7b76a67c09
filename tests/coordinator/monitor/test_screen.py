"""The screen, driven by Textual's pilot."""

import re

import pytest

from coordinator.load.steps import Steps
from coordinator.monitor.watcher import Absence
from shared.workload.transaction_types import TransactionType
from tests.coordinator.monitor.snapshots import FIRST_TRADE_ID, scene, window
from tests.coordinator.monitor.viewers import screens


@pytest.fixture
def fleet(tmp_path):
    with scene(tmp_path) as made:
        yield made


def test_a_run_reads_at_80_by_24(fleet):
    text, by_type = screens(fleet.snapshot(window=window()), "t")
    for expected in (
        *("trial run 0001 measuring", "0:42 / 3:00", "16 CE on 2 workers"),
        *("MEE backlog 7", "DM step 3/12", "12,345 stmt/s", "890 txn/s", "23.4 ms p99", "███"),
        *("w1 live db-driver 4001 87% 150M 11 3", "w2 joined from db-driver, pid 4002"),
        *("mee_shard 1 w2 4", "ce_tokens 890..1779 w2 5"),
    ):
        assert expected in text, text
    assert re.search(rf"trade_ids {FIRST_TRADE_ID + 1000}\.\.\d+999 w2 6 \d+\.\ds", text), text
    assert "broker_volume" not in text
    assert "broker_volume 10 1.0 2.0 0 0" in by_type


def test_a_large_terminal_shows_more(fleet):
    [text] = screens(fleet.snapshot(window=window()), size=(160, 50))
    assert re.search("WORKER .* 2 live LEASE .* 6 held", text), text
    assert all(word in text for word in ("trade_cleanup", "99.0 ms max", "orders 4,321")), text


def test_a_tiny_terminal_still_says_what_is_going_on(fleet):
    assert "run 0001" in screens(fleet.snapshot(window=window()), size=(24, 6))[0]


def test_a_death_is_shown_from_silence_to_fence(fleet):
    fleet.server.members["w1"].heard_s -= 4
    silent = fleet.snapshot(window=window(elapsed_s=77))
    fleet.expel("w1")
    lost = window(lost_workers=[{"worker": "w1", "second": 30.4}])
    expelled = fleet.snapshot(window=lost)
    fleet.fence("w1")
    texts = screens(silent, expelled, fleet.snapshot(window=lost))
    assert "w1 silent" in texts[0]
    assert "as of 5 s ago" in texts[0]
    assert "mee_shard 0 w1 1 fencing" in texts[1]
    assert "w1 fenced db-driver 4001 - - - 0" in texts[2]
    assert "w1 fenced: 1 ce_tokens, 1 trade_ids written off; 1 mee_shard freed" in texts[2]
    assert texts[2].count("w1 expelled: silent for 10 s") == 1
    assert "▲ w1 lost" in texts[2]


def test_among_500_workers_trouble_comes_first_and_any_can_be_found(tmp_path):
    with scene(tmp_path, workers=500) as fleet:
        fleet.expel("w321")
        snapshot = fleet.snapshot(window=window())
    first, end, zoomed, found, reset = screens(
        snapshot, "end", "z", "z slash w 4 2 enter", "escape"
    )
    assert "on 499 workers" in first
    assert re.search(r"WORKER .*\n w321 expelled", first), first
    assert re.search(r"LEASE .*\n trade_ids .* w321 \d+ fencing", first), first
    assert "w500 live" in end
    assert "WORKER" in end
    assert zoomed.count(" live db-driver") >= 20
    assert set(re.findall(r"\bw\d+", found)) == {"w42"}
    assert "3 found" in found
    assert "w321 expelled" in reset


def test_names_stay_text(tmp_path):
    with scene(tmp_path, workers=0, name="[red]x[/]") as fleet:
        fleet.join("[/b]{pid}\x1b[2J\n")
        fleet.console.say("[link=a]b")
        texts = screens(fleet.snapshot(), Absence("[/nowhere] is idle"))
    assert "[red]x[/]" in texts[0]
    assert "w1 live [/b]{pid}?[2J" in texts[0]
    assert "joined from [/b]{pid}?[2J" in texts[0]
    assert "[link=a]b" in texts[0]
    assert "[/nowhere] is idle" in texts[1]


def test_a_long_host_name_gives_way_and_keeps_its_end(fleet):
    fleet.join("tipoc-worker-7d9c8b6f5d-" + "x" * 40 + "-k2j4q")
    [text] = screens(fleet.snapshot())
    assert re.search(r"w3 live tipoc-\S*…\S*k2j4q 4003 87% 150M 11 3 \d+\.\ds", text), text


def test_prepare_shows_its_step_while_no_lease_is_out(tmp_path):
    with scene(tmp_path, workers=0, stage="prepare") as fleet:
        step = Steps(fleet.console)
        with step("generate"):
            pass
        with step("import"), fleet.console.progress("import", 4 * 2**30) as bar:
            bar.advance(2**30)
            [text] = screens(fleet.snapshot())
    for expected in ("prepare import", "✓ generate", "▶ import", "· audit", "1.0G of 4.0G"):
        assert expected in text, text
    assert "No lease is out." in text


def test_it_waits_then_stays_through_windows_and_stages(fleet, tmp_path):
    with scene(tmp_path, workers=0, stage="prepare") as earlier:
        prepare = earlier.snapshot()
    fleet.console.say("Auditing the database.")
    overall = {"statements": 777.4, "transactions": 55, "p50_ms": 1, "p99_ms": 2, "max_ms": 3}
    between = fleet.snapshot(last_window=window(phase="finish", overall=overall))
    texts = screens(Absence("Nothing answers."), prepare, Absence("It ended."), between)
    assert "waiting for a stage" in texts[0]
    assert "Nothing answers." in texts[0]
    assert "Nothing answers." not in texts[1]
    assert "prepare last seen" in texts[2]
    for expected in ("after window 1", "Auditing the", "777 stmt/s", "whole window"):
        assert expected in texts[3], texts[3]
    assert re.search("run 0001 began.*prepare began", texts[3], re.DOTALL)


def test_an_outage_raises_a_notice_and_a_pause_holds_the_screen(fleet):
    down = fleet.snapshot(window=window(down=["db1:4000"], concurrency=99))
    texts = screens(fleet.snapshot(window=window()), "p", down, "p")
    assert "Paused" in texts[2]
    assert "16 CE" in texts[2]
    assert "99 CE" in texts[3]
    assert "Unreachable: db1:4000" in texts[3]


@pytest.mark.parametrize(("size", "keys"), [((80, 24), ["t"]), ((160, 30), [])])
def test_all_twelve_transaction_types_are_shown(fleet, size, keys):
    view = window()
    view["measured"]["trade_cleanup"] = view["measured"]["trade_cleanup"] | {"count": 0}
    text = screens(fleet.snapshot(window=view), *keys, size=size)[-1]
    assert [kind for kind in TransactionType if kind not in text] == []
