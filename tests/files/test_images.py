import base64
import io

import pytest
from PIL import Image, PngImagePlugin

from tests.support.documents import photo

SECRET = b"48.8583N"


def saved(image, image_format, **options):
    image.save(buffer := io.BytesIO(), image_format, **options)
    return buffer.getvalue()


def red(image_format, **options):
    return saved(Image.new("RGB", (40, 20), "red"), image_format, **options)


def png_text():
    (info := PngImagePlugin.PngInfo()).add_text("Location", SECRET)
    return info


def exif():
    (tags := Image.Exif())[270] = SECRET.decode()
    return tags


def is_near(image, point, colour):
    return all(abs(a - b) < 12 for a, b in zip(image.convert("RGB").getpixel(point), colour, strict=True))


@pytest.fixture
def sent(converted):
    return lambda data: base64.b64decode(converted(data).image.partition(";base64,")[2])


@pytest.fixture
def seen(sent):
    return lambda data: Image.open(io.BytesIO(sent(data)), formats=["JPEG", "PNG"])


def test_a_photo_is_scaled_turned_upright_and_loses_its_place(seen):
    image = seen(photo(orientation=6))
    assert image.size == (1045, 1568)
    assert is_near(image, (500, 10), (255, 0, 0))
    assert is_near(image, (500, 1500), (0, 0, 255))
    assert not image.getexif()


@pytest.mark.parametrize(
    "data",
    [
        *(red(each, exif=exif()) for each in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF")),
        *(red(each, comment=SECRET) for each in ("JPEG", "GIF")),
        *(red(each) + SECRET for each in ("JPEG", "PNG", "BMP")),
        red("JPEG", xmp=SECRET),
        red("JPEG", icc_profile=SECRET),
        red("JPEG") + SECRET + b"\xff\xd9",
        red("JPEG", progressive=True)[:-2] + b"\xff\xfe\0\x0a" + SECRET + b"\xff\xd9",
        red("PNG", pnginfo=png_text()),
    ],
    ids=lambda _: "",
)
def test_no_metadata_is_passed_on(sent, seen, data):
    assert SECRET in data
    assert SECRET not in sent(data)
    assert is_near(seen(data), (5, 5), (255, 0, 0))


@pytest.mark.parametrize(
    "data",
    [red("PNG"), red("JPEG"), red("JPEG", progressive=True), saved(Image.new("RGBA", (9, 9), "#f008"), "PNG")],
    ids=lambda _: "",
)
def test_a_small_plain_image_is_passed_on_as_it_is(sent, data):
    assert sent(data) == data


@pytest.mark.parametrize(("ink", "paper"), [("black", (255, 255, 255)), ("white", (105, 105, 105))])
def test_a_drawing_with_no_background_gets_one_that_shows_it(seen, ink, paper):
    drawing = Image.new("RGBA", (20, 20))
    drawing.paste(ink, (0, 0, 10, 10))
    assert seen(saved(drawing, "PNG")).getpixel((15, 15)) == paper


def test_cmyk_and_16_bits_keep_their_tones(seen):
    image = seen(saved(Image.new("CMYK", (9, 9), (0, 255, 255, 0)), "JPEG"))
    assert image.mode == "RGB"
    assert is_near(image, (4, 4), (255, 0, 0))
    grey = Image.new("I;16", (2, 1), 65535)
    grey.putpixel((0, 0), 32768)
    assert is_near(seen(saved(grey, "TIFF")), (0, 0), (128, 128, 128))


def test_a_tiffs_further_pages_are_reported(converted):
    found = converted(red("TIFF", save_all=True, append_images=[Image.new("RGB", (9, 9))]))
    assert (found.page_count, found.unread_pages) == (2, [2])


def test_too_many_pixels_are_refused(refusal):
    assert refusal(saved(Image.new("1", (10_000, 10_000)), "PNG")).code == "file_too_large"
