import errno

import pytest

from coordinator.evidence import files
from shared.base.errors import Refusal


def test_a_write_that_fails_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "new" / "receipt.json"
    files.write_json(path, {"sql": "SET password=1"})
    monkeypatch.setattr(files, "flush_to_disk", full)
    with pytest.raises(OSError, match="No space"):
        files.write_json(path, {"sql": None})
    assert files.read_json(path) == {"format_version": 1, "sql": "SET password=1"}
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("content", "said"),
    [('{"format_version": 2}', "Upgrade"), ("[]", "no format_version"), ('{"form', "damaged")],
)
def test_a_file_that_cannot_be_trusted_is_refused(tmp_path, content, said):
    (tmp_path / "x.json").write_text(content)
    with pytest.raises(Refusal, match=said):
        files.read_json(tmp_path / "x.json")
