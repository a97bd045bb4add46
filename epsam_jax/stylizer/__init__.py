"""The host side: sweeps, blends, masks, tiles and video."""

from epsam_jax.stylizer.prepared import PreparedContent, PreparedStyle
from epsam_jax.stylizer.stylizer import Stylizer

__all__ = ["PreparedContent", "PreparedStyle", "Stylizer"]
