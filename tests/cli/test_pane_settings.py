import base64
import re
from pathlib import Path

import pytest

from regstudio.cli.commands import COMMANDS
from regstudio.cli.pane_settings import apply_show_entries
from regstudio.errors import InputError
from regstudio.project.file import load_project
from tests.figures.test_styling_coordinates import FRAME, fit_frame


def test_settings_are_plotted_saved_and_reported_after_reopening(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("doses.csv", index=False)
    entries = ["fit.log_x=on", "fit.log_y=on", "replicates=sd", "hide=drug:a", "label.drug:b=1=$B$"]
    arguments = ["doses.csv", "--features", "dose,drug", "--plot", "fit,loss=a.svg"]
    arguments += ["--save", "a.regstudio", *(f"--show={entry}" for entry in entries)]
    assert COMMANDS["fit"](arguments) == 0
    assert "not shown on the log axis" in capsys.readouterr().err
    assert load_project(Path("a.regstudio")).pane_values == {
        "fit": {
            "log_x": "on",
            "log_y": "on",
            "replicates": "sd",
            "hide.drug:a": "on",
            "label.drug:b=1": "$B$",
        }
    }
    assert COMMANDS["fit"](["a.regstudio", "--report", "a.html"]) == 0
    encoded_svg = re.search(r"base64,([^\"]+)", Path("a.html").read_text("utf-8"))[1]
    for svg in (Path("a.svg").read_text("utf-8"), base64.b64decode(encoded_svg).decode()):
        assert ">$B$<" in svg
        assert ">mean ± SD<" in svg
        assert ">a<" not in svg


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("hide=?", "no “\\?” for hide. They have points, .*drug:c"),
        ("title.size=Size", "no “size” for title. They have dose, y"),
        ("hide.points=yes", "is one of"),
        ("color=dose", "color is one of “none”"),
    ],
)
def test_invalid_entry_lists_the_alternatives(entry, message):
    with pytest.raises(InputError, match=message):
        apply_show_entries([entry], ["fit"], fit_frame(FRAME, ("dose", "drug")))


def test_hiding_influential_rows_is_valid_when_none_is_flagged():
    scene = apply_show_entries(["hide=influential"], ["fit"], fit_frame(FRAME, ("dose", "drug")))
    assert scene.pane_values == {"fit": {"hide.influential": "on"}}
