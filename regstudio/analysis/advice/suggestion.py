"""The result of an advice rule: a message and the suggested settings."""

from dataclasses import dataclass
from typing import Any

from regstudio.data.setup import Setup
from regstudio.i18n import gettext
from regstudio.training.run import Run
from regstudio.training.settings import ModelOptions


@dataclass(frozen=True)
class Advice:
    rule: str
    """An untranslated key, such as "diverging"."""
    message: str
    """Supplements `Run.message` without repeating it."""
    action_label: str
    """A short label for the fix, such as "Standardize"."""
    model: str
    options: ModelOptions
    setup: Setup
    """Together with `model` and `options`, the complete settings of the suggested run."""

    @classmethod
    def from_option_changes(
        cls, run: Run, rule: str, message: str, action_label: str, **options: Any
    ) -> Advice:
        """Return advice to repeat `run` with the given `options` changed."""
        model, new_options = run.estimator.name, run.estimator.options.with_values(**options)
        return cls(rule, message, action_label, model, new_options, run.design.source.setup)

    @property
    def text(self) -> str:
        """The message followed by the fix, for output that has no button."""
        instruction = gettext("{action} and run again.", action=self.action_label)
        return f"{self.message} {instruction}"
