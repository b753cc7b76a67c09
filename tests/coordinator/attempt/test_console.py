import logging

from coordinator.attempt import console as module
from coordinator.attempt.console import Console


def test_text_is_never_markup_and_only_text_from_outside_is_masked(tmp_path, capsys):
    console = Console()
    with console.logging_to(tmp_path / "log"):
        console.warn("[/red] :smile: \x1b[2J password=ours")
        console.table(["[b]"], [["[/x]"]])
        logging.getLogger("botocore").warning("mysql://u:hunter@h/t")
        logging.getLogger("tipoc").info("failed", exc_info=OSError("mysql://v:hunter@h/t"))
    out, err = capsys.readouterr()
    assert not out
    assert err.split() == ["warning:", "[/red]", ":smile:", "?[2J", "password=ours", "[b]", "[/x]"]
    for text in ("password=ours", "u:***@h", "v:***@h"):
        assert text in (tmp_path / "log").read_text()


def test_progress_in_a_pipe_is_plain_lines_with_bytes_and_time_left(capsys, monkeypatch):
    monkeypatch.setattr(module, "PIPE_PROGRESS_EVERY_S", 0)
    with Console().progress("import", 2**30) as bar:
        bar.advance(2**29)
    assert capsys.readouterr().err == "import: 512M of 1G, 0:00:00 left\n"
