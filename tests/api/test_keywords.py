import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.api.keywords import KEYWORD_NAMES, replace_flags
from regstudio.cli.flags import CommandParser
from regstudio.cli.request import add_fit_arguments


def test_keywords_match_the_fit_flags():
    add_fit_arguments(parser := CommandParser("regstudio fit", ""))
    assert set(KEYWORD_NAMES) == set(vars(parser.parse_args([]))) - {"file", "example"}


@pytest.mark.parametrize(
    ("options", "equivalent_options"),
    [
        ({"degree": np.int8(2), "robust": np.True_}, {"degree": 2, "robust": True}),
        ({"test": np.float32(0.25), "seed": np.array(3)}, {"test": 0.25, "seed": 3}),
        ({"model": np.str_("ridge"), "penalty": 2}, {"model": "ridge", "penalty": 2.0}),
        ({"features": pd.Index(["age", "area"])}, {"features": ("age", "area")}),
        ({"features": np.array(["age"]), "log": "price"}, {"features": "age", "log": ["price"]}),
        ({"exclude_rows": np.arange(1, 4)}, {"exclude_rows": range(1, 4)}),
        ({"exclude_rows": 6}, {"exclude_rows": [6]}),
        ({"reference": {"town": "York"}}, {"reference": "town=York"}),
        ({"start": {"age": np.float64(2)}, "steps": 1}, {"start": "age=2.0", "steps": 1}),
        ({"missing_codes": [7.0, 8]}, {"missing_codes": ["7", "8"]}),
        ({"layers": None, "target": None, "weights": ""}, {}),
    ],
)
def test_python_values_are_converted(houses, tmp_path, options, equivalent_options):
    paths = tmp_path / "a.regstudio", tmp_path / "b.regstudio"
    regstudio.fit(houses, **options).save(paths[0])
    regstudio.fit(houses, **equivalent_options).save(paths[1])
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_lone_string_is_one_name_despite_a_comma(houses):
    result = regstudio.fit(houses.rename({"area": "area, m2"}), features="area, m2")
    assert result.coefficients["name"].to_list() == ["intercept", "area, m2"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"learningrate": 1},
            "`learningrate` is not a valid keyword. Did you mean `learning_rate`",
        ),
        ({"colour": "area"}, "`colour` is not a valid keyword"),
        ({"layers": [3]}, "`layers` does not apply to the linear model"),
        ({"solver": "exact", "steps": 5}, "`steps` has no effect"),
        ({"separator": ";"}, "`separator` applies only to a file"),
        ({"split": "order"}, "give `test` or `validation` too. (`split`)"),
        ({"degree": "2"}, "`degree` must be an integer, not '2'"),
        ({"degree": 2.0}, "`degree` must be an integer"),
        ({"degree": True}, "`degree` must be an integer"),
        ({"degree": 0}, "at least 1. (`degree`)"),
        ({"robust": "no"}, "`robust` must be True or False"),
        ({"robust": 1}, "`robust` must be True or False"),
        ({"test": "0.2"}, "`test` must be a number"),
        ({"test": 10**400}, "`test` must be a number"),
        ({"test": np.nan}, "finite number. (`test`)"),
        ({"target": ["price"]}, "`target` must be a string"),
        ({"target": "prise"}, "Did you mean “price”? (`target`)"),
        ({"target": "--seed"}, "no column “--seed”"),
        ({"features": {"area", "age"}}, "`features` must be a string or a list of strings"),
        ({"features": ["area", 3]}, "`features` must be a string or a list of strings"),
        ({"features": []}, "(`features`)"),
        ({"weights": np.ones(120)}, "`weights` must be a string"),
        ({"exclude_rows": np.ones(120, bool)}, "`exclude_rows` must be an integer or a list"),
        ({"exclude_rows": [0]}, "at least 1. (`exclude_rows`)"),
        ({"exclude_rows": [121]}, "no row 121"),
        ({"model": "rigde"}, "not “rigde”. (`model`)"),
        ({"model": ["ridge"]}, "`model` must be a string"),
        ({"column_types": {"twon": "text"}}, "(`column_types`)"),
    ],
)
def test_invalid_keyword_is_named(houses, options, expected):
    with pytest.raises(regstudio.InputError) as error:
        regstudio.fit(houses, **options)
    assert expected in str(error.value)
    assert error.value.option_name in options
    assert " --" not in str(error.value) and "(--" not in str(error.value)


def test_notes_and_summary_cite_keywords():
    result = regstudio.fit({"x": [1, 2, 4, 5, -999], "y": [2, 3, 7, 8, 5]})
    for text in (" ".join(result.notes), str(result)):
        assert "(`missing_codes=-999`)" in text and "--" not in text


def test_ambiguity_error_cites_its_keyword(tmp_path):
    (path := tmp_path / "a.csv").write_text("x,y\n1,2\n3,4,5\n4,9\n")
    with pytest.raises(regstudio.InputError, match="`extra_cells`"):
        regstudio.fit(path)
    assert regstudio.fit(path, extra_cells="drop").outcome == "solved"


def test_replace_flags_keeps_quoted_text_and_unknown_flags():
    text = "Split at random (--split random), use --errors, not “a --seed” or --other."
    expected = "Split at random (`split='random'`), use `errors`, not “a --seed” or --other."
    assert replace_flags(text) == expected
