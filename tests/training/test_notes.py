"""The order of a run's notes."""

import numpy as np

import regstudio


def test_dropped_rows_come_first_and_only_coefficients_have_reference_levels():
    generator = np.random.default_rng(0)
    columns = {
        "id": np.arange(1, 41),
        "town": generator.choice(["Bath", "York"], 40),
        "kind": generator.choice(["flat", "house"], 40),
        "price": np.r_[np.nan, generator.normal(size=39)],
    }
    notes = regstudio.fit(columns).notes
    assert notes[0].startswith("Dropped 1 row")
    assert "Reference levels: “Bath” for “town” and “flat” for “kind”." in notes
    notes = regstudio.fit(columns, model="mean").notes
    assert notes[0].startswith("Dropped 1 row")
    assert not any("Bath" in note for note in notes)
