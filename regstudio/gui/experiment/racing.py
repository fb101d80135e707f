"""Races of all optimizers, or of several learning rates, from the same initial parameters."""

from PySide6.QtCore import QObject

from regstudio.data.response import get_family
from regstudio.errors import InputError
from regstudio.gui.experiment.popover import Popover
from regstudio.gui.widgets import create_button
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.options import get_declared_options
from regstudio.training.racing import (
    NewtonRaceOptions,
    RaceOptions,
    can_race,
    create_race_loops,
    get_race_options_type,
)

_TOOLTIP = gettext("Train all the optimizers, or several learning rates, side by side (F6).")


class RaceFeature(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._race = window, RaceOptions()
        self.button = create_button(gettext("Race…"), _TOOLTIP, self.show_popover, "narrow")
        window.model_panel.button_layout.addWidget(self.button)
        self.popover = Popover(
            self.button,
            list(get_declared_options(NewtonRaceOptions)),
            gettext("Race"),
            gettext("Start the race (Enter)."),
        )
        self.popover.confirmed.connect(self._on_popover_confirmed)
        window.menus.add_action(
            "experiment",
            "race",
            gettext("Rac&e…"),
            self.show_popover,
            "F6",
            self._can_race,
            _TOOLTIP,
        )
        window.session.project_changed.connect(self._update_button)

    def show_popover(self) -> None:
        if self._window.model_panel.commit_input():
            self.popover.show_form(gettext("Race from one start"), "", self._adapt_race(), "of")

    def _adapt_race(self) -> RaceOptions:
        """Return the last race's values, in the options type for the project's family."""
        project = self._window.session.project
        assert project is not None
        try:
            race_type = get_race_options_type(project.options, get_family(project.data))
        except InputError:
            race_type = RaceOptions
        names = get_declared_options(race_type).keys() & get_declared_options(type(self._race))
        return race_type(**{name: getattr(self._race, name) for name in names})

    def start_race(self, race: RaceOptions) -> None:
        session, project = self._window.session, self._window.session.project
        assert project is not None
        design = session.next_estimator.design if session.next_estimator else None
        first_run_number, *_ = (session.allocate_run_number() for _ in range(race.run_count))
        self._window.trainer.start_group(
            lambda: create_race_loops(project.build_estimator(design), race, first_run_number)
        )

    def _can_race(self) -> bool:
        project = self._window.session.project
        return project is not None and can_race(project.options)

    def _update_button(self) -> None:
        self.button.setVisible(self._can_race())

    def _on_popover_confirmed(self) -> None:
        assert isinstance(self.popover.options, RaceOptions)
        self._race = self.popover.options
        self.popover.hide()
        self.start_race(self._race)
