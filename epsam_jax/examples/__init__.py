"""The bundled pictures. CREDITS.md beside them names their sources."""

from pathlib import Path

_HERE = Path(__file__).parent
PHOTOS, PAINTINGS = _HERE / "photos", _HERE / "paintings"
CONTENT, STYLE = PHOTOS / "astronaut.jpg", PAINTINGS / "church_at_auvers.jpg"
