"""Every family, by name."""

from regstudio.families.base import Family
from regstudio.families.binomial import BinomialFamily
from regstudio.families.counts import NegativeBinomialFamily, PoissonFamily
from regstudio.families.gamma import GammaFamily
from regstudio.families.gaussian import GaussianFamily

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        GaussianFamily,
        BinomialFamily,
        PoissonFamily,
        NegativeBinomialFamily,
        GammaFamily,
    )
}
