"""An image as models take it: upright, small, JPEG or PNG, and with nothing in it but its pixels."""

import base64
import io
import re

from PIL import Image, ImageOps, ImageStat

from errandry.files import refusals
from errandry.files.results import Converted

MAX_SIDE = 1568
MAX_PIXELS = 80_000_000
"""As decoded. A JPEG is decoded at down to an eighth of its width, so it may have many more."""

_MAX_BYTES = 3_500_000
"""Some providers refuse an image of more than 5 MB in base64."""
_MAX_NEW_PNG_BYTES = 1_000_000
_PLAIN_CHUNKS = {b"IHDR", b"PLTE", b"IDAT", b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"sBIT", b"bKGD", b"pHYs"}
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
# Frames, tables and scans; JFIF's header without a thumbnail; Adobe's note on the colour space.
_PLAIN_SEGMENT = re.compile(rb"\xff([\xc0-\xc2\xc4\xda\xdb\xdd]|\xe0\0\x10JFIF|\xee\0\x0eAdobe)")
_MARKER = re.compile(rb"\xff[^\0\xd0-\xd7]")

Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit counts pixels that a JPEG need not decode.


def read_image(data: bytes, image_format: str) -> Converted:
    image = Image.open(io.BytesIO(data), formats=[image_format])
    page_count = getattr(image, "n_frames", 1) if image_format == "TIFF" else 1
    scale = min(1, MAX_SIDE / max(image.size))
    image.draft(None, (max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    if image.width * image.height > MAX_PIXELS:
        raise refusals.too_large(f"The image has more than {MAX_PIXELS // 10**6} megapixels", "Send a smaller copy.")
    image.load()
    if scale == 1 and len(data) <= _MAX_BYTES and _is_plain(data, image):
        url = _url(data, image_format)
    else:
        url = _encoded(_pixels(image), is_photo=image_format in ("JPEG", "AVIF"))
    return Converted(
        "image",
        f"image/{image_format.lower()}",
        image=url,
        page_count=page_count if page_count > 1 else None,
        unread_pages=list(range(2, page_count + 1)),
    )


def _is_plain(data: bytes, image: Image.Image) -> bool:
    if image.format == "PNG":
        return _is_plain_png(data) and not _is_cut_out(image)
    return image.format == "JPEG" and image.mode != "CMYK" and _is_plain_jpeg(data)


def _is_plain_png(data: bytes) -> bool:
    at = 8
    while data[at + 4 : at + 8] in _PLAIN_CHUNKS:
        at += 12 + int.from_bytes(data[at : at + 4])
    return data[at:] == _PNG_END


def _is_plain_jpeg(data: bytes) -> bool:
    """Pillow lists only the segments before the first scan, and nothing that follows the image."""
    at = 2
    while segment := _PLAIN_SEGMENT.match(data, at):
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
        if segment[1] == b"\xda" and (marker := _MARKER.search(data, at)):
            at = marker.start()
    return data[at:] == b"\xff\xd9"


def _is_cut_out(image: Image.Image) -> bool:
    """Whether it has no background. Many model servers ignore transparency, and would see black on black."""
    if not image.has_transparency_data:
        return False
    counts = image.convert("RGBA").getchannel("A").histogram()
    return counts[0] > 0 and any(counts[1:])


def _pixels(image: Image.Image) -> Image.Image:
    """Scaled, upright, in 8-bit RGB or grey, and without metadata."""
    if image.mode.startswith(("I", "F")):
        # `convert` would clip all values above 255. Scanners and cameras rarely use the whole range.
        image = image.convert("F")
        brightest = image.getextrema()[1]
        factor = 255 / brightest if isinstance(brightest, float) and brightest > 0 else 1
        image = image.point(lambda value: value * factor).convert("L")
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    ImageOps.exif_transpose(image, in_place=True)
    if mode != "RGBA":
        return Image.frombytes(mode, image.size, image.tobytes())
    alpha = image.getchannel("A")
    is_white = alpha.getbbox() and ImageStat.Stat(image.convert("L"), alpha).extrema[0][0] > 200
    background = Image.new("RGB", image.size, "dimgray" if is_white else "white")
    background.paste(image, mask=alpha)
    return background


def _encoded(image: Image.Image, *, is_photo: bool) -> str:
    """PNG keeps the small print of a screenshot sharp, and is too large for anything like a photo."""
    if not is_photo:
        image.save(png := io.BytesIO(), "PNG", compress_level=3)
        if png.tell() <= _MAX_NEW_PNG_BYTES:
            return _url(png.getvalue(), "PNG")
    image.save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return _url(jpeg.getvalue(), "JPEG")


def _url(data: bytes, image_format: str) -> str:
    return f"data:image/{image_format.lower()};base64,{base64.b64encode(data).decode()}"
