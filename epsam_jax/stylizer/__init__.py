"""The host side: sweeps, blends, masks, tiles and video."""

from epsam_jax.stylizer.stylizer import PreparedContent, PreparedStyle, Stylizer

__all__ = ["PreparedContent", "PreparedStyle", "Stylizer"]
