"""The type and size of a raster image, read from its own bytes without decoding it."""

import struct
from typing import NamedTuple

_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}  # those three are tables


class Raster(NamedTuple):
    content_type: str
    width: int
    height: int


def identify(content: bytes) -> Raster | None:
    """Recognise PNG, JPEG, GIF and WebP. SVG is left out, as it can fetch and run scripts."""
    try:
        if content.startswith(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"):
            return Raster("image/png", *struct.unpack_from(">II", content, 16))
        if content.startswith((b"GIF87a", b"GIF89a")):
            return Raster("image/gif", *_gif_size(content))
        if content.startswith(b"\xff\xd8\xff"):
            return Raster("image/jpeg", *_jpeg_size(content))
        if content.startswith(b"RIFF") and content[8:12] == b"WEBP":
            return Raster("image/webp", *_webp_size(content))
    except (struct.error, IndexError, ValueError):
        pass  # cut short or malformed
    return None


def _gif_size(content: bytes) -> tuple[int, int]:
    """Return the canvas's size, which browsers grow to fit the first frame."""
    width, height, flags = struct.unpack_from("<HHB", content, 6)
    position = 13 + (3 << ((flags & 7) + 1) if flags & 0x80 else 0)  # past the palette
    while content[position] == ord("!"):  # an extension: blocks, each led by its length
        position += 2
        while content[position]:
            position += content[position] + 1
        position += 1
    kind, left, top, across, down = struct.unpack_from("<cHHHH", content, position)
    if kind != b",":
        raise ValueError("no frame")
    return max(width, left + across), max(height, top + down)


def _jpeg_size(content: bytes) -> tuple[int, int]:
    position = 2
    while content[position] == 0xFF:
        kind = content[position + 1]
        if kind in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", content, position + 5)
            return width, height
        if kind == 0xFF:  # padding
            position += 1
        elif kind < 0xC0 or 0xD0 <= kind <= 0xDA:  # has no length, or belongs after the frame
            break
        else:
            position += 2 + struct.unpack_from(">H", content, position + 2)[0]
    raise ValueError("no frame")


def _webp_size(content: bytes) -> tuple[int, int]:
    match content[12:16]:
        case b"VP8 ":
            width, height = struct.unpack_from("<HH", content, 26)
            return width & 0x3FFF, height & 0x3FFF
        case b"VP8L":
            (bits,) = struct.unpack_from("<I", content, 21)
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case b"VP8X":
            across, down = struct.unpack_from("3s3s", content, 24)
            return int.from_bytes(across, "little") + 1, int.from_bytes(down, "little") + 1
    raise ValueError("no frame")
