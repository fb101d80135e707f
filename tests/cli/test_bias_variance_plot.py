"""`--plot bias-variance=FILE` for a saved project with generated data."""

from PIL import Image

from regstudio.cli.fit import run_command
from regstudio.data.generator import GeneratorOptions
from regstudio.project.file import save_project
from regstudio.project.opening import create_generated_project


def test_still_and_animation_are_exported(tmp_path):
    path, still_path, animation_path = (
        tmp_path / name for name in ("a.regstudio", "a.svg", "a.gif")
    )
    save_project(create_generated_project(GeneratorOptions()), path)
    arguments = [str(path), "--steps", "3", "--show", "refits=10"]
    for output_path in (still_path, animation_path):
        arguments += ["--plot", f"bias-variance={output_path}"]
    assert run_command(arguments) == 0
    assert "10 fresh samples" in still_path.read_text(encoding="utf-8")
    with Image.open(animation_path) as animation:
        assert animation.n_frames == 4
