"""Which code is running. The package imports this first, so that it describes the files that are imported next."""

import hashlib
from pathlib import Path

__version__ = "0.5.0"


def source_digest() -> str:
    """Digest the package's source as it is on disk now."""
    files = sorted(filter(Path.is_file, Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


IMPORTED_DIGEST = source_digest()
