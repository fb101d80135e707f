"""One seeded table, fitted by regstudio and independently by statsmodels."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import statsmodels.api as sm

from regstudio.figures.scene import Scene
from tests.export import runs

LEVELS = ["a", "b", "c"]
PARTITIONS = ("training", "validation", "test")
OUTLIER_ROW, EXCLUDED_ROW, INCOMPLETE_ROW = 11, 5, 2
SECONDS_PER_DAY = 86_400
FEATURES = ("size", "kind", "day")
SETTINGS = {
    "simple": {"features": ("size",)},
    "mixed": {},
    "weighted": {"weights": "weight"},
    "log": {"log": ("y",)},
}


def make_frame(row_count=80):
    """The index holds row ids. `kind` is a level index, and `day` is days since 1970."""
    generator, index = np.random.default_rng(4), np.arange(row_count)
    frame = pd.DataFrame({"size": generator.uniform(1, 9, row_count), "kind": index % 3})
    frame["day"] = generator.integers(18_000, 18_400, row_count)
    frame["weight"] = generator.uniform(0.5, 4, row_count)
    frame["partition"] = np.array(PARTITIONS)[np.array([0, 0, 0, 1, 2])[index % 5]]
    frame.loc[OUTLIER_ROW, ["size", "weight"]] = 7.5, 2.0
    mean = 9 + 2 * frame["size"] + np.array([0, 4, -2])[frame.kind] - (frame.day - 18_000) / 150
    frame["y"] = mean + generator.normal(size=row_count)
    frame.loc[OUTLIER_ROW, "y"] += 18
    frame.loc[INCOMPLETE_ROW, "size"] = np.nan
    return frame


@dataclass(frozen=True, eq=False)
class Case:
    """All methods compute expected values from `frame`; none reads `run`."""

    frame: pd.DataFrame
    settings: dict
    run: object

    @property
    def scene(self):
        return Scene.from_final_step(self.run)

    @property
    def features(self):
        return self.settings["features"]

    @property
    def is_log(self):
        return "y" in self.settings.get("log", ())

    @property
    def target_label(self):
        return "log(y)" if self.is_log else "y"

    @property
    def training(self):
        return self.get_rows("training")

    def get_rows(self, partition):
        rows = self.frame.drop([EXCLUDED_ROW, INCOMPLETE_ROW])
        return rows[rows.partition == partition]

    def get_target(self, rows):
        return np.log(rows.y.to_numpy()) if self.is_log else rows.y.to_numpy()

    def get_weights(self, rows):
        return rows.weight.to_numpy() if "weights" in self.settings else np.ones(len(rows))

    def encode_rows(self, rows):
        """Return the design matrix: a constant, then the features, with treatment coding."""
        columns = [np.ones(len(rows))]
        for feature in self.features:
            columns += [rows.kind == 1, rows.kind == 2] if feature == "kind" else [rows[feature]]
        return np.column_stack(columns).astype(float)

    def fit_reference(self, **options):
        rows = self.training
        model = sm.WLS(self.get_target(rows), self.encode_rows(rows), self.get_weights(rows))
        return model.fit(method="qr", **options)

    def predict_fitted(self, rows):
        return self.encode_rows(rows) @ self.fit_reference().params

    def predict_mean(self, rows):
        """Predict in the target's units, with Duan's smearing for a log target."""
        fitted = self.predict_fitted(rows)
        return np.exp(fitted) * np.exp(self.fit_reference().resid).mean() if self.is_log else fitted

    def compute_influence(self):
        model = self.fit_reference().model
        return sm.OLS(model.wendog, model.wexog).fit(method="qr").get_influence()


def to_axis_units(feature, values):
    return np.asarray(values, float) * (SECONDS_PER_DAY if feature == "day" else 1)


def assert_feature_axis(axis, feature):
    assert (axis.label, axis.is_date) == (feature, feature == "day")
    assert axis.ticks == (tuple(enumerate(LEVELS)) if feature == "kind" else None)


@cache
def make_case(name, model="linear", **options):
    frame = make_frame()
    table = runs.make_table(
        size=frame["size"].to_numpy(),
        kind=[LEVELS[index] for index in frame.kind],
        day=frame.day.to_numpy().astype("datetime64[D]"),
        weight=frame.weight.to_numpy(),
        partition=[label.removesuffix("ing") for label in frame.partition],
        y=frame.y.to_numpy(),
    )
    settings = {"features": FEATURES} | SETTINGS[name] | options
    run = runs.train_model(
        table, model, excluded=[EXCLUDED_ROW], target="y", split_column="partition", **settings
    )
    return Case(frame, settings, run)
