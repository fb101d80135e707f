"""The base class of the penalized models: the regularization path and its cross-validation."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import ClassVar

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.splitter import create_splitter
from regstudio.data.term_parser import create_term_error
from regstudio.errors import InputError
from regstudio.formatting import format_number, quote_names
from regstudio.i18n import gettext, ngettext
from regstudio.models.least_squares import factorize_design
from regstudio.models.polynomial import PolynomialEstimator, TermOptions
from regstudio.options import declare_option
from regstudio.slider_scale import SliderScale
from regstudio.training.background import ProgressTask
from regstudio.training.estimator import FitIterator, Progress
from regstudio.training.recording import OptimizerState, Recording, Track


@dataclass(frozen=True)
class PenaltyOptions(TermOptions):
    penalty: float | None = declare_option(
        None,
        gettext("Penalty"),
        gettext(
            "How hard coefficients are pulled towards 0: scikit-learn's alpha, with the terms and "
            "the target standardized. A yes/no outcome or a count is not standardized."
        ),
        exclusive_minimum=0,
        maximum=1e15,
        placeholder=gettext("by cross-validation"),
        slider=SliderScale(1e-6, 10, is_log=True),
        group="model",
    )
    folds: int = declare_option(
        5,
        gettext("Folds"),
        gettext("How many parts of the training rows take turns at judging each penalty."),
        minimum=2,
        maximum=20,
        is_applicable=lambda options: options.penalty is None,
    )
    seed: int = declare_option(
        0,
        gettext("Seed"),
        gettext("The same seed gives the same folds."),
        minimum=0,
        maximum=2**31 - 1,
    )

    def validate_design(self, design: Design) -> None:
        super().validate_design(design)
        if not design.variables:
            reason = gettext(
                "The intercept is never penalised. Add a term, or use the linear model."
            )
            raise create_term_error(reason, (0, len(self.terms)))


@dataclass(frozen=True, eq=False)
class RegularizationPath:
    """The fits at a decreasing sequence of penalties. A recording stores each field as a series."""

    penalties: Floats
    parameters: Floats
    """(penalties, terms), in the standardized basis."""
    errors: Floats
    """(folds, penalties): each fold's held-out error, in original units; NaN without folds."""

    def to_series(self) -> dict[str, Track]:
        return {
            f"path_{field.name}": _create_step_zero_track(getattr(self, field.name))
            for field in fields(self)
        }

    @classmethod
    def from_recording(cls, recording: Recording) -> RegularizationPath:
        return cls(*(recording.series[f"path_{field.name}"].values[0] for field in fields(cls)))


class PenalizedEstimator[OptionsT: PenaltyOptions](PolynomialEstimator[OptionsT]):
    supports_weights = True
    inline_label: ClassVar[str]
    """The form of `label` that `method_label` uses."""

    @abstractmethod
    def _compute_path(self) -> ProgressTask[RegularizationPath]:
        """Compute the path, with cross-validation errors if `options.penalty` is None."""

    @abstractmethod
    def _solve_at_penalty(
        self, penalty: float, path: RegularizationPath
    ) -> ProgressTask[tuple[Floats, bool]]:
        """Return the parameters fitted to all training rows, and whether the solver converged."""

    @property
    def metric_name(self) -> str:
        """The label of the cross-validation metric."""
        return self.loss.label

    @property
    def is_path_sampled(self) -> bool:
        """Whether the path is computed on a sample of the training rows."""
        return False

    def adapt_slider_scale(self, name: str, scale: SliderScale) -> SliderScale:
        """Scale the penalty's range like the loss, which is summed over the training rows."""
        row_count = self.design.row_counts[Partition.TRAIN] if name == "penalty" else 1
        return replace(scale.scale_range(row_count), has_preview=not self.is_path_sampled)

    def get_penalty(self, recording: Recording) -> float:
        return float(recording.series["penalty"].values[0])

    def list_path_penalties(self, recording: Recording) -> Floats:
        path = RegularizationPath.from_recording(recording)
        return np.union1d(path.penalties, [self.get_penalty(recording)])

    def build_path_recording(self, recording: Recording) -> Recording:
        path = RegularizationPath.from_recording(recording)
        # `unique` keeps the first duplicate: the result, which has a tighter solver tolerance.
        _, indices = np.unique(
            np.append(self.get_penalty(recording), path.penalties), return_index=True
        )
        parameters = np.vstack([recording.snapshots.values[0], path.parameters])[indices]
        return self._build_recording(parameters, recording.series)

    def _build_recording(self, parameters: Floats, series: Mapping[str, Track]) -> Recording:
        """Return a recording with one step for each row of `parameters`, and their losses."""
        steps = np.arange(len(parameters), dtype=np.int64)

        def build_loss_track(partition: Partition) -> Track:
            if not self.design.row_counts[partition]:
                return Track()
            return Track(steps, self._compute_losses(parameters, partition))

        return Recording(
            build_loss_track(Partition.TRAIN),
            Track(steps, parameters),
            build_loss_track(Partition.VALIDATION),
            series,
        )

    def _compute_losses(self, parameters: Floats, partition: Partition) -> Floats:
        """Return the loss over `partition`, without the penalty, for each row of `parameters`."""
        factor = factorize_design(self.design, self.options.term_spec, True, partition)
        return factor.compute_losses(parameters) * float(self.basis.target_scaler.scale[0]) ** 2

    def validate_recording(self, recording: Recording) -> None:
        names = ("penalty", *(f"path_{field.name}" for field in fields(RegularizationPath)))
        if all(len(recording.series.get(name, ())) == 1 for name in names):
            path = RegularizationPath.from_recording(recording)
            penalty, penalty_count = recording.series["penalty"].values, path.penalties.size
            penalties = np.append(penalty, path.penalties)
            if (
                penalty_count > 1
                and (penalty.ndim, path.penalties.ndim) == (1, 1)
                and path.parameters.shape == (penalty_count, len(self.coefficient_names))
                and path.errors.shape[1:] == (penalty_count,)
                and (np.isfinite(penalties) & (penalties > 0)).all()
            ):
                return
        raise InputError(gettext("The run's regularization path is missing or invalid."))

    @property
    def method_label(self) -> str:
        return self.format_method_label(self.inline_label)

    def iterate_fit(self, state: OptimizerState | None) -> FitIterator:
        penalty = self.options.penalty
        # The path does not depend on a set penalty, so previews that share `memo` compute it once.
        key = (RegularizationPath, penalty is None)
        path = self.memo[key] = self.memo.get(key) or (yield from self._compute_path())
        if penalty is None:
            penalty = float(path.penalties[path.errors.mean(axis=0).argmin()])
            status = gettext(
                "Penalty {penalty}, chosen by {fold_count}-fold cross-validation.",
                penalty=format_number(penalty),
                fold_count=len(path.errors),
            )
        else:
            status = gettext("Penalty {penalty}, as set.", penalty=format_number(penalty))
        w, has_converged = yield from self._solve_at_penalty(penalty, path)
        series = {"penalty": _create_step_zero_track(penalty), **path.to_series()}
        recording = self._build_recording(np.array([w], float), series)
        terms = zip(self.coefficient_names, self.basis.terms, w, strict=True)
        if zero_names := [name for name, term, value in terms if term and value == 0]:
            status += " " + gettext(
                "Left out, with a coefficient of 0: {names}.", names=quote_names(zero_names)
            )
        if not has_converged:
            status += " " + gettext(
                "The solver did not converge: raise the penalty or use fewer terms."
            )
        yield Progress(recording, "solved" if has_converged else "step_limit", status)

    @property
    def notes(self) -> tuple[str, ...]:
        design = self.design
        split_notes = create_splitter(design.source).notes if self.options.penalty is None else ()
        return (*super().notes, *(note for note in split_notes if note not in design.notes))

    def _make_folds(self, rows: Ints) -> tuple[list[Ints], list[tuple[list[int], int]]]:
        """Return blocks of the design's `rows`, and each fold's training and held-out blocks."""
        if self.options.penalty is not None:
            return [], []
        splitter, row_indices = create_splitter(self.design.source), self.design.row_indices[rows]
        generator = np.random.default_rng(self.options.seed)
        blocks = splitter.make_blocks(row_indices, self.options.folds, generator)
        if len(rows) < 3 or len(blocks) < 2:
            message = ngettext(
                "Cross-validation cannot choose a penalty from {count:,} row. Set one.",
                "Cross-validation cannot choose a penalty from {count:,} rows. Set one.",
                len(rows),
            )
            raise InputError(message, "penalty")
        return [np.sort(rows[block]) for block in blocks], splitter.pair_blocks(len(blocks))


class SparseEstimator[OptionsT: PenaltyOptions](PenalizedEstimator[OptionsT]):
    """A model with an L1 penalty."""

    def adapt_slider_scale(self, name: str, scale: SliderScale) -> SliderScale:
        """The loss is a mean, and coordinate descent can take seconds at penalties below 1e-4."""
        return replace(scale, minimum=1e-4) if name == "penalty" else scale

    @property
    def l1_ratio(self) -> float:
        return 1.0


def _create_step_zero_track(values: Floats | float) -> Track:
    return Track(np.zeros(1, np.int64), np.array([values], float))
