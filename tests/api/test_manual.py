import doctest

from regstudio.resources import get_resource_path


def test_manual_examples_produce_their_output(tmp_path, monkeypatch):
    path = get_resource_path("manual", "python.md")
    monkeypatch.chdir(tmp_path)
    results = doctest.testfile(str(path), module_relative=False, encoding="utf-8")
    assert (results.failed, results.attempted > 10) == (0, True)
