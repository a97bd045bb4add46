"""Colour spaces from their published matrices and formulas, apart from the code under test."""

import struct

import numpy as np

TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
SRGB_TO_XYZ_D50 = np.array([[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7141]])
COLOUR = (200, 70, 110)


def light(pixels):
    signal = np.asarray(pixels) / 255
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def srgb(light):
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def pq(light):
    power = (light * 203 / 10000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(light):
    scene = (light * 0.203) ** (1 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


SPACES = {
    "Display P3": (12, 13, TO_P3, srgb),
    "BT.2020": (9, 14, TO_BT2020, srgb),
    "PQ": (9, 16, TO_BT2020, pq),
    "HLG": (9, 18, TO_BT2020, hlg),
}
"""H.273's numbers for the primaries and the transfer, the matrix from sRGB, and the curve."""


def signal_in(space, pixels):
    *_, matrix, curve = SPACES[space]
    return curve(light(pixels) @ matrix.T)


def _fixed(values):
    return np.round(np.asarray(values) * 65536).astype(">i4").tobytes()


def _icc_profile(kind, space, connection, tags):
    white = _fixed([0.9642, 1, 0.8249])
    tags = {b"wtpt": b"XYZ \0\0\0\0" + white, **tags}
    table, data, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, body in tags.items():
        table += struct.pack(">4sII", name, start + len(data), len(body))
        data += body + bytes(-len(body) % 4)
    header = struct.pack(">I4xI4s4s4s12x4s28x", start + len(data), 0x02100000, kind, space, connection, b"acsp")
    return (header + white).ljust(128, b"\0") + table + data


def rgb_profile(from_srgb, gamma):
    columns = (SRGB_TO_XYZ_D50 @ np.linalg.inv(from_srgb)).T
    tags = {name + b"XYZ": b"XYZ \0\0\0\0" + _fixed(xyz) for name, xyz in zip((b"r", b"g", b"b"), columns, strict=True)}
    curve = struct.pack(">4s4xIH", b"curv", 1, round(gamma * 256))
    return _icc_profile(b"mntr", b"RGB ", b"XYZ ", tags | dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), curve))


def grey_press_profile():
    """A press whose cyan prints as a grey of lightness 50, whose black is black, and whose other inks are clear."""
    cyan, _, _, black = np.indices((2, 2, 2, 2)).reshape(4, -1)
    lab = np.stack([(255 - 127 * cyan) * (1 - black), 128 + 0 * cyan, 128 + 0 * cyan], -1).astype(np.uint8)
    ramp = bytes(range(256))
    table = b"mft1\0\0\0\0\4\3\2\0" + _fixed(np.eye(3)) + 4 * ramp + lab.tobytes() + 3 * ramp
    return _icc_profile(b"prtr", b"CMYK", b"Lab ", {b"A2B0": table})
