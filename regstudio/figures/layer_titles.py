"""The names under which menus list the layers that have no legend entry."""

from regstudio.figures import spec
from regstudio.figures.overrides import get_layer_key
from regstudio.i18n import gettext

_TITLES_BY_KEY = {
    "points": gettext("points"),
    "held-out": gettext("held out"),
    "means": gettext("means"),
    "curve": gettext("fitted curve"),
    "sticks": gettext("residual sticks"),
    "influential": gettext("influential rows"),
}
_TITLES_BY_TYPE: dict[type[spec.Layer], str] = {
    spec.Points: gettext("markers"),
    spec.Line: gettext("line"),
    spec.Segments: gettext("line segments"),
    spec.Polygons: gettext("filled shapes"),
    spec.Squares: gettext("squares"),
    spec.Rule: gettext("reference line"),
    spec.Span: gettext("shaded interval"),
    spec.Contours: gettext("contours"),
    spec.Image: gettext("heat map"),
    spec.Text: gettext("text"),
}


def get_layer_title(layer: spec.Layer) -> str:
    """Return the display text for all layers that share the key of `layer`."""
    title = _TITLES_BY_KEY.get(get_layer_key(layer))
    return title or layer.name or _TITLES_BY_TYPE.get(type(layer), get_layer_key(layer))
