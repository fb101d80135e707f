import csv
import os
import subprocess
import sys

import pytest
from PIL import Image

from regstudio.__main__ import main
from regstudio.project.file import load_project

CSV_TEXT = "x,z,y\n1.5,5,2\n2.5,3,4.5\n3.5,8,5.5\n4.5,1,8\n5.5,2,9\n6.5,7,12.5\n"


@pytest.fixture
def run_fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text(CSV_TEXT)

    def run_command(arguments, file="data.csv"):
        return main(["fit", file, *arguments.split()]), capsys.readouterr()

    return run_command


def test_files_are_written_without_a_display_or_qt(run_fit, tmp_path):
    code = "import sys; from regstudio.__main__ import main; "
    code += "assert main(sys.argv[1:]) == 0 and 'PySide6' not in sys.modules"
    flags = "--plot fit,loss=a.pdf --history h.csv --coefficients c.xlsx --script s.py "
    flags += "--predictions p.csv --equation e.tex --save a.regstudio"
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    command = [sys.executable, "-c", code, "fit", "data.csv", "--steps=5", *flags.split()]
    assert not subprocess.run(command, env=environment, check=True, capture_output=True).stderr
    assert {path.name for path in tmp_path.iterdir()} == {
        *("data.csv", "a.pdf", "h.csv", "c.xlsx", "s.py", "s.rows.csv", "p.csv", "e.tex"),
        "a.regstudio",
    }


def test_flags_set_style_step_and_pane_settings(run_fit, tmp_path):
    flags = "--preset column --dpi 254 --at-step 2 --show feature=z --y-label Height"
    assert run_fit(f"--steps 5 --plot fit=a.png --plot fit=a.svg {flags}")[0] == 0
    with Image.open(tmp_path / "a.png") as image:
        assert image.width == 850
    svg_text = (tmp_path / "a.svg").read_text("utf-8")
    assert all(f">{text}<" in svg_text for text in ("z", "Height", "run 1 at step 2"))


def test_plots_include_earlier_runs_of_the_project(run_fit, tmp_path):
    run_fit("--steps 9 --save a.regstudio")
    plots = "--plot loss=a.svg --plot loss=a.gif --seconds 1 --fps 12"
    assert run_fit(f"--optimizer adam {plots}", "a.regstudio")[0] == 0
    assert "run 1 · plain" in (tmp_path / "a.svg").read_text("utf-8")
    with Image.open(tmp_path / "a.gif") as animation:
        assert animation.n_frames > 2


def test_coefficient_table_has_standard_errors_and_full_precision(run_fit, tmp_path):
    run_fit("--features x --coefficients c.csv")
    slope = list(csv.DictReader((tmp_path / "c.csv").read_text("utf-8").splitlines()))[1]
    assert slope["term"] == "x"
    assert float(slope["coefficient"]) == pytest.approx(137 / 70, rel=1e-14)
    assert 0 < float(slope["standard error"]) < 1


def test_comparison_is_sorted_and_included_in_the_report(run_fit, tmp_path, monkeypatch):
    monkeypatch.setattr("regstudio.analysis.compare.model_ranking._DEFAULT_MODELS", ())
    (tmp_path / "data.csv").write_text(
        "x,y\n" + "".join(f"{n / 4},{n + n % 3}\n" for n in range(40))
    )
    assert run_fit("--comparison c.csv --report r.html")[0] == 0
    rows = list(csv.DictReader((tmp_path / "c.csv").read_text("utf-8").splitlines()))
    errors = [float(row["validation MSE"]) for row in rows]
    assert errors == sorted(errors)
    assert rows[-1]["model"] == "Mean (baseline)"
    assert "Mean (baseline)" in (tmp_path / "r.html").read_text("utf-8")


def test_comparison_is_saved_and_warns_of_target_leakage(run_fit, tmp_path, monkeypatch):
    monkeypatch.setattr("regstudio.analysis.compare.model_ranking._DEFAULT_MODELS", ())
    rows = "".join(f"{n % 7},{n * n},{2 * n * n}\n" for n in range(40))
    (tmp_path / "data.csv").write_text("x,half,y\n" + rows)
    status, output = run_fit("--comparison c.csv --save p.regstudio")
    assert status == 0 and "“half”" in output.err
    assert list(load_project(tmp_path / "p.regstudio").comparisons) == ["ranking"]


def test_outputs_are_written_for_a_diverged_run(run_fit, tmp_path):
    status, output = run_fit("--learning-rate 50 --history h.csv --plot loss=a.png --report r.html")
    assert (status, output.err) == (1, "")
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--history data.csv", "holds the data"),
        ("--predictions ./link.csv", "holds the data"),
        ("--plot fit=data.csv", "holds the data"),
        ("--report nowhere/r.html", "no directory"),
        ("--history h.csv --predictions ./h.csv", "both be written"),
        ("--script s.py --history s.rows.csv", "both be written"),
        ("--plot fit=a.jpg", ".png or"),
        ("--save a.zip", ".regstudio"),
        ("--plot fit", "PANE=FILE"),
        ("--plot fitt=a.png", "No pane"),
        ("--plot fit=a.png --width 0", "above 0"),
        ("--plot fit=a.png --fps 5", "a film"),
        ("--plot fit,loss=a.png --x-label x", "a single pane"),
        ("--dark", "--plot"),
        ("--at-step 1 --history h.csv", "applies only"),
        ("--keras a.keras", "does not apply"),
        (f"--history {'h' * 300}.csv", "Cannot write"),
    ],
)
def test_invalid_output_request_is_rejected_before_training(run_fit, tmp_path, arguments, expected):
    (tmp_path / "link.csv").symlink_to("data.csv")
    status, output = run_fit(arguments)
    assert (status, output.out) == (2, "")
    assert expected in output.err
    assert (tmp_path / "data.csv").read_text() == CSV_TEXT
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--plot fit=a.png --at-step 1", "0 to 0"),
        ("--plot fit=a.png --show feature=q", "“x” and “z”"),
        ("--plot fit=a.png --show color=red", "no setting"),
        ("--plot fit=a.gif", "no steps"),
        ("--model mean --plot surface=a.png", "no surface pane"),
    ],
)
def test_output_unavailable_for_the_run_is_rejected(run_fit, tmp_path, arguments, expected):
    status, output = run_fit(arguments)
    assert status == 2
    assert expected in output.err
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize(
    "flag",
    ["--history=o.csv", "--history=o.xlsx", "--plot=loss=o.mp4", "--plot=loss=o.gif"],
)
def test_failed_write_preserves_the_existing_file(run_fit, tmp_path, flag):
    import resource

    existing_path = tmp_path / flag.rpartition("=")[2]
    existing_path.write_text("previous")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000, limits[1]))
    try:
        status, output = run_fit(f"--steps 99 {flag}" + " --seconds 1 --fps 3" * ("plot" in flag))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2
    assert f"Cannot write {existing_path.name}" in output.err
    assert existing_path.read_text() == "previous"
    assert len(list(tmp_path.iterdir())) == 2
