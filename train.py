"""The same as `epsam train`; see --help."""

import sys

from epsam_jax.app.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
