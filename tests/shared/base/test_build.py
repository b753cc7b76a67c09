from shared.base.build import build_id, hash_source
from tests.support.servers import ROOT


def test_the_build_follows_the_source_and_nothing_else(tmp_path):
    (tmp_path / "worker" / "__pycache__").mkdir(parents=True)
    source = tmp_path / "worker" / "a.py"
    source.write_text("x = 1")
    build = hash_source(tmp_path)
    (tmp_path / "worker" / "__pycache__" / "a.pyc").write_text("compiled")
    assert hash_source(tmp_path) == build
    source.write_text("x = 2")
    assert hash_source(tmp_path) != build
    source.write_text("x = 1")
    source.rename(source.with_name("b.py"))
    assert hash_source(tmp_path) != build


def test_the_build_is_that_of_this_checkouts_source(tmp_path):
    assert build_id() == hash_source(ROOT) != hash_source(tmp_path)
