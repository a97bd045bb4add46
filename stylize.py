"""The same as `epsam stylize`; see --help."""

import sys

from epsam_jax.app.main import main

if __name__ == "__main__":
    sys.exit(main(["stylize", *sys.argv[1:]]))
