import shutil

import jinja2
import pytest

from coordinator.report import template_cache as module


@pytest.fixture
def cache(tmp_path, monkeypatch):
    (folder := tmp_path / "cache").mkdir()
    monkeypatch.setattr(module, "cache_root", lambda: folder)
    return folder


def drawn(**options):
    loader = jinja2.DictLoader({"page": "{{ text }}"})
    templates = jinja2.Environment(loader=loader, bytecode_cache=module.template_cache(), **options)
    return templates.get_template("page").render(text="<")


def test_compiled_templates_serve_their_own_build_and_no_other(cache, monkeypatch):
    assert drawn() == "<"
    assert drawn(autoescape=True) == "<"
    monkeypatch.setattr(module, "build_id", lambda: "another")
    assert drawn(autoescape=True) == "&lt;"


def test_a_file_that_is_cut_short_is_compiled_again(cache):
    drawn()
    [file] = cache.iterdir()
    whole = file.read_bytes()
    for length in (0, 20, len(whole) - 1):
        file.write_bytes(whole[:length])
        assert drawn() == "<"
        assert file.stat().st_size > length


def test_a_page_is_drawn_where_nothing_can_be_kept(cache, monkeypatch):
    shutil.rmtree(cache)
    assert drawn() == "<"
    monkeypatch.setattr(module, "cache_root", lambda: None)
    assert drawn() == "<"
