"""The family of a project's next run, and edits of its yes/no target."""

from regstudio.data.response import format_event_condition, get_family, list_outcomes
from regstudio.data.role_editing import with_role
from regstudio.data.setup import Dataset
from regstudio.errors import InputError
from regstudio.families.base import Family
from regstudio.project.computed_edits import set_computed_column, suggest_column_name
from regstudio.project.project import Project


def find_next_family(project: Project) -> Family | None:
    """Return the family of the next run, or None if the setup is invalid."""
    try:
        data = project.training_data
    except InputError:
        data = project.data
    try:
        # `project.data` has the result memoized, and differs only if the model chose a family.
        return get_family(project.data if data.setup.family == project.data.setup.family else data)
    except InputError:
        return None


def list_target_outcomes(data: Dataset, target_name: str) -> list[str]:
    """Return `list_outcomes` with any chosen event last; empty if the row filter is invalid."""
    try:
        outcomes = list_outcomes(data, data.table.get_column(target_name))
    except InputError:
        return []
    return sorted(outcomes, key=lambda outcome: outcome == data.setup.event)


def compute_event_target(project: Project, name: str, label: str) -> Project:
    """Add a computed column that is 1 where column `name` holds `label`, and make it the target."""
    new_name = suggest_column_name(project.table, f"{name} is {' '.join(label.split())}")
    project = set_computed_column(project, new_name, format_event_condition(name, label))
    return project.with_setup(with_role(project.data, new_name, "target"))
