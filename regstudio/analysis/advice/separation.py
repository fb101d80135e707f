"""The rule for a run that has no finite estimates."""

from dataclasses import replace

from regstudio.analysis.advice.suggestion import Advice
from regstudio.i18n import gettext
from regstudio.training.run import Run


def check_separation(run: Run) -> Advice | None:
    """Suggest Firth's correction, with the family's default link if the run's has no such form."""
    family, setup = run.design.family, run.design.source.setup
    if run.outcome != "separated" or not (default_family := family.from_link()).allows_firth:
        return None
    if not run.estimator.options.is_applicable("solver"):
        return None
    message = gettext("Firth's estimates are also less biased in small samples.")
    advice = Advice.from_option_changes(
        run, "separated", message, gettext("Use Firth's correction"), solver="exact", firth=True
    )
    if family.allows_firth:
        return advice
    message += " " + gettext("It switches to the {link} link.", link=default_family.link.name)
    setup = setup.with_values(family=family.name, link=None)
    return replace(advice, message=message, setup=setup)
