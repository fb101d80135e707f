"""The cells that a position on the target's axis stands for, under the design's family."""

import numpy as np

from regstudio.data.design import Design
from regstudio.data.table import Table
from regstudio.families.counts import PoissonFamily


def convert_to_target_cells(
    design: Design, table: Table, y: float, row_id: int | None
) -> dict[str, float]:
    """Return, by column name, the valid cell values nearest to `y`, which is on `design.y`'s scale.

    A new row, whose `row_id` is None, gets the median trials or exposure. The result is empty for
    a continuous target, which takes any value.
    """
    target, setup = design.target, design.source.setup
    if target.outcomes:
        outcome, labels = target.outcomes[y > 0.5], table.get_column(target.column).labels
        code = float(outcome) if labels is None else labels.index_of(outcome)
        return {} if code is None else {target.column: float(code)}
    if target.size_column is None:
        is_count = isinstance(design.family, PoissonFamily)
        return {target.column: float(max(round(y), 0))} if is_count else {}
    cells = {}
    if row_id is None:
        assert design.sizes is not None
        size = cells[target.size_column] = float(np.quantile(design.sizes, 0.5, method="lower"))
    else:
        (size,) = table.get_column(target.size_column).values[table.row_ids == row_id]
    count = np.clip(np.rint(y * size), 0, np.inf if setup.trials is None else size)
    return cells | {target.column: float(count) + 0.0}
