"""A result's record in its file: JSON in an XMP property, which picture editors carry along."""

import contextlib
import io
import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from PIL import ExifTags, PngImagePlugin

from epsam_jax.errors import InputError
from epsam_jax.files import PathLike
from epsam_jax.media.reading import opened

_NAMESPACE = "urn:epsam-jax:record:1"
_START = b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
_TAIL_BYTES = 2**16


def as_packet(record: dict[str, Any]) -> bytes:
    body = (
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" xmlns:epsam="{_NAMESPACE}">'
        f"<epsam:record>{escape(json.dumps(record))}</epsam:record></rdf:Description></rdf:RDF></x:xmpmeta>"
    )
    return _START + body.encode()


def packet_options(format: str, packet: bytes) -> dict[str, Any]:
    """Return the arguments of `Image.save` that store a packet. BMP has no place for it but the file's end."""
    if format == "PNG":
        (chunks := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", packet.decode())
        return {"pnginfo": chunks}
    return {"tiffinfo": {ExifTags.Base.XMLPacket: packet}} if format == "TIFF" else {"xmp": packet}


def _stored_packet(path: Path) -> bytes:
    with opened(path) as (file, image):
        if image.format == "BMP":
            file.seek(max(0, file.seek(0, io.SEEK_END) - _TAIL_BYTES))
            return b"".join(file.read().rpartition(_START)[1:])
        if "xmp" not in image.info:
            image.load()  # PNG allows it after the pixels.
        return image.info.get("xmp", b"")


def read_tag(path: PathLike) -> Any:
    name, packet = f"{{{_NAMESPACE}}}record", _stored_packet(Path(path))
    with contextlib.suppress(ElementTree.ParseError, ValueError, TypeError, LookupError, RecursionError):
        for element in ElementTree.fromstring(packet.rstrip(b"\0")).iter():
            # Editors write a simple property back as an attribute.
            if text := element.text if element.tag == name else element.get(name):
                return json.loads(text)
    raise InputError(f"{path} records no settings: it is not a result, or its metadata was removed")
