"""The curve from which generated data was drawn."""

from regstudio.data.design import Design
from regstudio.data.generator import encode_x_grid, find_generator
from regstudio.figures.spec import Line, create_tooltip
from regstudio.i18n import gettext
from regstudio.memo import memoize


@memoize
def build_true_curve_layers(design: Design) -> tuple[Line, ...]:
    """Return the true curve, or no layer if `design` has no generator."""
    if (generator := find_generator(design)) is None:
        return ()
    curve = Line(
        encode_x_grid(design, generator),
        generator.evaluate_formula(generator.x_grid),
        1.6,
        color="ink",
        label=gettext("true curve"),
        name="true curve",
        tooltip=create_tooltip(gettext("True curve: {formula}", formula=generator.formula)),
    )
    return (curve,)
