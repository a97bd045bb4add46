"""The host side: sweeps, blends, masks, tiles and video."""

from epsam_jax.stylizer.engine import PreparedContent
from epsam_jax.stylizer.stylizer import PreparedStyle, Stylizer

__all__ = ["PreparedContent", "PreparedStyle", "Stylizer"]
