"""The inverse of each link, as code."""

from regstudio.expression.operation import Notation
from regstudio.families.links import Link

_INVERSE_TEMPLATES: dict[str, dict[Notation, str]] = {
    "identity": {"python": "{}", "spreadsheet": "{}"},
    "log": {"python": "np.exp({})", "spreadsheet": "EXP({})"},
    # Neither form of the logistic function overflows, for any eta.
    "logit": {
        "python": "np.exp(-np.logaddexp(0, -{}))",
        "spreadsheet": "1/(1+EXP(MIN(-({}),709)))",
    },
    "probit": {"python": "ndtr({})", "spreadsheet": "NORMSDIST({})"},
}


def format_inverse_link(link: Link, eta_code: str, notation: Notation = "python") -> str:
    """Return the code for the mean. In Python, `eta_code` must be a name or be in brackets."""
    return _INVERSE_TEMPLATES[link.name][notation].format(eta_code)


def list_link_imports(link: Link) -> list[str]:
    """Return the imports, other than NumPy's, that the Python form of the inverse link needs."""
    return ["from scipy.special import ndtr"] * (link.name == "probit")
