import re

import pytest

from regstudio.analysis.template_variables import DATA_VARIABLES, RUN_VARIABLES, render_template
from regstudio.errors import InputError
from regstudio.figures.catalog import PANES
from regstudio.options import get_declared_options
from regstudio.project.lessons.lesson import LessonMetadata, LessonStepOptions
from regstudio.project.lessons.parsing import WindowCapabilities, read_lesson
from regstudio.resources import get_resource_path
from regstudio.training.loop import TrainingLoop

CAPABILITIES = WindowCapabilities(PANES, ["Train", "Results"])
PREAMBLE = 'example = "line"\n[[step]]\n'


@pytest.fixture
def parse_lesson(tmp_path):
    def read_text(text, encoding="utf-8"):
        (path := tmp_path / "mine.toml").write_bytes(text.encode(encoding))
        return read_lesson(path, CAPABILITIES)

    return read_text


def test_steps_inherit_settings_but_not_train_key(parse_lesson):
    first = 'options = { steps = 5, learning_rate = "" }\nexclude = [2, 1]\ntrain = "a"\n'
    _, second, third = parse_lesson(f"{PREAMBLE}{first}[[step]]\n[[step]]\nexclude = []").steps
    options = second.project.options
    assert (options.steps, options.learning_rate, options.standardize) == (5, None, False)
    assert (second.project.data.excluded_row_ids.tolist(), second.options.train) == ([0, 1], "")
    assert len(third.estimator.design.y) == 40


def test_bom_and_crlf_are_accepted_and_utf16_is_rejected(parse_lesson):
    text = f'{PREAMBLE}text = """\n{{{{x̄}}}} = {{mean_x}}\n{{slope:2}}"""'
    lesson = parse_lesson(text.replace("\n", "\r\n"), "utf-8-sig")
    assert (lesson.title, lesson.steps[0].options.text) == ("mine", "{x̄} = −0.25\n1.9")
    with pytest.raises(InputError, match="Save it again as UTF-8"):
        parse_lesson(text, "utf-16")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title = ", "not valid TOML"),
        ("a = " + "[" * 5_000, "not valid TOML"),
        ("#" * 200_001, "larger than 200,000 bytes"),
        ('example = "line"', "no steps"),
        ('example = "line"\n[step]', "[[step]]"),
        ('example = "line"\nstep = [1]', "Expected keys and values"),
        ("[[step]]", "either example"),
        ('example = "lines"\n[[step]]', "Did you mean “line”?"),
        ('data = "gone.csv"\n[[step]]', "gone.csv"),
        (PREAMBLE + "[[step]]\n" * 100, "the limit is 100"),
        (
            PREAMBLE + '[[step]]\ntitel = "x"',
            "In step 2: There is no key “titel”. Did you mean “title”?",
        ),
        (PREAMBLE + "text = 3", "“text” must be text in quotes"),
        (PREAMBLE + 'model = "lineal"', "no model “lineal”"),
        (PREAMBLE + 'options = { learning_rate = "fast" }', "must be a number"),
        (PREAMBLE + "options = { learning_rate = -1 }", "must be above 0"),
        (PREAMBLE + "options = { learning_rate = nan }", "finite"),
        (PREAMBLE + "options = { steps = true }", "whole number"),
        (PREAMBLE + "options = { momentum = 0.5 }", "“momentum” has no effect"),
        (PREAMBLE + 'options = { start = "v=1" }', "NAME=NUMBER"),
        (PREAMBLE + 'setup = { target = "z" }', "“z”"),
        (PREAMBLE + "exclude = [41]", "no row 41"),
        (PREAMBLE + "select = [0]", "at least 1"),
        (PREAMBLE + 'show = ["a"]', "no earlier run “a”"),
        (PREAMBLE + 'train = "a"\n[[step]]\ntrain = "a"', "another name"),
        (PREAMBLE + "at = 3", "“at” needs a run"),
        (PREAMBLE + 'view = "Table"', "no view “Table”"),
        (PREAMBLE + 'panes = ["fit", "fit"]', "each once"),
        (PREAMBLE + "choices = { fit = true }", "by pane"),
        (PREAMBLE + "hand = [1, 2]", "{ w = 2, b = 3 }"),
        (PREAMBLE + 'hand = { w = "a", b = 1 }', "“w” must be a number"),
        (PREAMBLE + 'model = "ridge"\nhand = { w = 1, b = 1 }', "needs the linear model"),
        (PREAMBLE + 'model = "ridge"\nrace = {}', "cannot race"),
        (PREAMBLE + 'train = "a"\nrace = {}', "not two of them"),
        (PREAMBLE + 'text = "{mse}"\ntrain = "a"', "put it in the result"),
        (PREAMBLE + 'text = "{rows.__class__}"', "no fact “__class__”"),
        (PREAMBLE + 'result = "{b.mse}"\ntrain = "a"', "no run “b”"),
        (
            PREAMBLE + 'options = { optimizer = "adam" }\ntext = "{stable_rate}"',
            "needs a linear model",
        ),
    ],
    ids=lambda value: value[-25:],
)
def test_invalid_lesson_error_names_cause(parse_lesson, text, message):
    with pytest.raises(InputError, match=re.escape(message)) as error_info:
        parse_lesson(text)
    assert str(error_info.value).startswith("The lesson mine.toml was not opened.")


def test_missing_file_or_directory_is_rejected(tmp_path):
    for path in (tmp_path, tmp_path / "gone.toml"):
        with pytest.raises(InputError, match="was not opened"):
            read_lesson(path, CAPABILITIES)


def test_template_compares_runs_and_rejects_empty_partition(parse_lesson):
    estimator = parse_lesson(PREAMBLE + "options = { steps = 3 }").steps[0].estimator
    run = TrainingLoop(estimator).run_to_completion()
    runs = {"": (run, 3), "at 0.5": (run, 1)}
    text = "{mse vs at 0.5.mse}, {at 0.5.mse vs mse}, {mse vs mse}"
    assert render_template(text, estimator, runs) == "lower than, higher than, the same as"
    with pytest.raises(InputError, match="“test_mse” needs test rows"):
        render_template("{test_mse}", estimator, runs)


def test_manual_example_parses_and_manual_lists_all_keys_and_variables(parse_lesson):
    manual = get_resource_path("manual", "lessons.md").read_text("utf-8")
    assert len(parse_lesson(re.search("```toml\n(.*?)```", manual, re.DOTALL)[1]).steps) == 3
    variable_names = (
        re.sub("^(validation|test)_(?!rows)", "", name)
        for name in (*DATA_VARIABLES, *RUN_VARIABLES)
    )
    assert [
        name
        for name in (
            *get_declared_options(LessonMetadata),
            *get_declared_options(LessonStepOptions),
            *variable_names,
        )
        if f"`{name}`" not in manual
    ] == []
