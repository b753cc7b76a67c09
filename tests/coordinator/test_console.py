from coordinator import console as module
from coordinator.console import Console


def test_text_is_never_markup_and_secrets_reach_neither_screen_nor_log(tmp_path, capsys):
    console = Console()
    with console.logging_to(tmp_path / "log"):
        console.warn("[/red] :smile: \x1b[2J mysql://u:hunter@h/t")
        console.table(["[b]"], [["[/x]"]])
    out, err = capsys.readouterr()
    assert not out
    assert err.split() == [
        "warning:",
        "[/red]",
        ":smile:",
        "?[2J",
        "mysql://u:***@h/t",
        "[b]",
        "[/x]",
    ]
    assert "u:***@h" in (tmp_path / "log").read_text()


def test_progress_in_a_pipe_is_plain_lines_with_bytes_and_time_left(capsys, monkeypatch):
    monkeypatch.setattr(module, "PIPE_PROGRESS_EVERY_S", 0)
    with Console().progress("import", 2**30) as bar:
        bar.advance(2**29)
    assert capsys.readouterr().err == "import: 512M of 1G, 0:00:00 left\n"
