import importlib.util
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.world import customers, lcg
from tests.support.servers import ROOT
from worker import compiled as wrapper

PROGRAM = """
from worker.generate.rows import bulk
bulk.symbols_of(bulk.np.arange(3), 685)
print(sum(bulk._pack_symbols.stats.cache_misses.values()))
"""


def draws(seed, coordinate):
    state = lcg.skip(lcg.stream(seed, lcg.LINEAGE, coordinate), coordinate)
    state, customer = customers.pick_customer(state, 14_000)
    state, account = customers.pick_account_of(state, customer)
    state, skewed = lcg.draw_skewed(state, 1, 2**45, 4095, 16)
    return state, skewed, customers.basket_security(seed, account, 1, 685 * 14_000)


compiled_draws = wrapper.compiled(draws)


@given(st.integers(-(2**63), 2**63 - 1), st.integers(0, 2**62))
def test_compiled_and_plain_draws_agree(seed, coordinate):
    assert compiled_draws(seed, coordinate) == draws(seed, coordinate)


def test_a_change_to_an_indirect_import_changes_the_cache_key(tmp_path, monkeypatch):
    def key_with(rule):
        root = tmp_path / rule
        (root / "package").mkdir(parents=True)
        monkeypatch.setattr(wrapper, "_SOURCE_ROOT", root)
        for name, text in {
            "kernel": "from near import x",
            "near": "from package import (\n    middle,\n    y,\n)",
            "package/middle": "import far",
            "far": rule,
        }.items():
            (root / f"{name}.py").write_text(text)
        return wrapper._fingerprint(root / "kernel.py")

    assert key_with("1") != key_with("2")


@pytest.mark.full
def test_workers_that_start_together_compile_once_even_without_a_home(tmp_path):
    (tmp_path / "file").touch()
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "file"), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", PROGRAM]
    workers = [subprocess.Popen(command, env=env, cwd=ROOT, stdout=subprocess.PIPE) for _ in "abc"]
    assert sorted(int(worker.communicate()[0]) for worker in workers) == [0, 0, 1]


def plus_one(number):
    return number + 1


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.delattr("numba.core.compiler_lock.global_compiler_lock"),
        lambda patch: patch.setattr("numba.core.runtime.rtsys", object()),
    ],
    ids=["a name is gone", "a method is gone"],
)
def test_a_kernel_runs_and_is_cached_when_numbas_internals_have_changed(change, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wrapper, "cache_root", lambda: tmp_path)
        assert wrapper.compiled(plus_one)(1) == 2
        change(patch)
        spec = importlib.util.find_spec(wrapper.__name__)
        exec(spec.loader.get_code(spec.name), fresh := {"__file__": spec.origin})
        fresh["cache_root"] = lambda: tmp_path
        kernel = fresh["compiled"](plus_one)
    assert kernel(1) == 2
    assert sum(kernel.stats.cache_hits.values()) == 1
