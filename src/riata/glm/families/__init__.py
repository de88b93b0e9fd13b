"""The response distributions."""

from riata.glm.families.base import Family
from riata.glm.families.classes import Binomial, Multinomial
from riata.glm.families.cox import Cox
from riata.glm.families.numeric import Gamma, Gaussian, Poisson

FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (Gaussian, Binomial, Multinomial, Poisson, Gamma, Cox)
}

__all__ = ["FAMILIES", "Binomial", "Cox", "Family", "Gamma", "Gaussian", "Multinomial", "Poisson"]
