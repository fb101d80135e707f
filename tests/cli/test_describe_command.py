import json

from regstudio.__main__ import main


def test_describe_reports_types_statistics_and_notes(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text(
        "day;k;y\n2024-01-02;a;1,5\n2024-03-04;a;-999\n;b;2,5\n"
    )
    assert main(["describe", str(path), "--json", "--missing-codes=-999"]) == 0
    description = json.loads(capsys.readouterr().out)
    day, category, y = description["columns"]
    assert (description["rows"], category["type"], y["mean"], y["missing"]) == (3, "category", 2, 1)
    assert (day["type"], day["min"], day["max"]) == ("date", "2024-01-02", "2024-03-04")
    assert main(["describe", str(path)]) == 0
    assert "Note: Cells are separated by semicolons." in capsys.readouterr().out


def test_ambiguity_error_names_its_flag(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("x,y\n1,2\n3,4,5\n")
    assert main(["describe", str(path)]) == 2
    message = capsys.readouterr().err
    assert "row 3" in message and "--extra-cells" in message
