"""Assembly of the main window and the features that add views, menus and tools to it."""

from functools import partial

from PySide6.QtCore import QTimer

from regstudio.cli.request import ProjectRequest
from regstudio.gui.advice.feature import AdviceFeature
from regstudio.gui.clicker import ClickerFeature
from regstudio.gui.compare.feature import CompareFeature
from regstudio.gui.diagnose.view import DiagnoseFeature
from regstudio.gui.experiment.branching import BranchFeature
from regstudio.gui.experiment.manual_fit import ManualFitTool
from regstudio.gui.experiment.penalty_choice import PenaltyChoiceTool
from regstudio.gui.experiment.racing import RaceFeature
from regstudio.gui.experiment.sliders import SliderFeature
from regstudio.gui.experiment.start_point import StartPointTool
from regstudio.gui.exporting.exporter import Exporter
from regstudio.gui.formula.editors import FormulaFeature
from regstudio.gui.generating.dialog import GeneratorFeature
from regstudio.gui.generating.refit_runner import RefitRunner
from regstudio.gui.help import HelpFeature
from regstudio.gui.keyboard_navigation import KeyboardNavigation
from regstudio.gui.layout import LayoutFeature
from regstudio.gui.lessons.feature import LessonsFeature
from regstudio.gui.network.checkpoint_panel import CheckpointComparisonFeature
from regstudio.gui.opening.opener import FileOpener
from regstudio.gui.opening.reloader import SourceReloader
from regstudio.gui.overview.view import DataViewFeature
from regstudio.gui.persistence.recovery import CrashRecovery
from regstudio.gui.persistence.saver import ProjectSaver
from regstudio.gui.plots.rotation import RotationTool
from regstudio.gui.plots.threshold import ThresholdTool
from regstudio.gui.predict.view import PredictFeature
from regstudio.gui.presentation import PresentationFeature
from regstudio.gui.results.view import ResultsFeature
from regstudio.gui.table.actions import TableActions
from regstudio.gui.table.drawing import DrawingFeature
from regstudio.gui.terms.feature import TermsFeature
from regstudio.gui.training.actions import RunActions
from regstudio.gui.window import MainWindow


def build_window(request: ProjectRequest | None = None) -> MainWindow:
    """Return a window with every feature. It opens `request` once the event loop runs.

    The window owns each feature as a Qt child. The order of construction is the order of tabs and
    menu entries, and the reverse of the order in which tools are offered pointer events.
    """
    window = MainWindow()
    opener = FileOpener(window)
    GeneratorFeature(window, opener)
    RefitRunner(window)
    SourceReloader(window, opener)
    saver = ProjectSaver(window, opener)
    CrashRecovery(window, saver)
    Exporter(window)
    RunActions(window)
    TableActions(window)
    DrawingFeature(window)
    DataViewFeature(window)
    CheckpointComparisonFeature(window)
    AdviceFeature(window)
    BranchFeature(window)
    RaceFeature(window)
    SliderFeature(window)
    StartPointTool(window)
    RotationTool(window)
    ThresholdTool(window)
    PenaltyChoiceTool(window)
    manual_fit_tool = ManualFitTool(window)
    FormulaFeature(window)
    TermsFeature(window)
    ResultsFeature(window)
    DiagnoseFeature(window)
    CompareFeature(window)
    PredictFeature(window)
    HelpFeature(window)
    lessons = LessonsFeature(window, opener, manual_fit_tool)
    presentation = PresentationFeature(window, lessons)
    ClickerFeature(window, lessons, presentation)
    KeyboardNavigation(window)
    LayoutFeature(window, presentation)  # Last, since it creates an action for each view.
    if request is not None and request.has_data:
        QTimer.singleShot(0, partial(opener.open_request, request))
    return window
