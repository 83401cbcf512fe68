"""Small files of each kind that Errandry reads."""

import hashlib
import io
import wave
import zipfile
from xml.sax.saxutils import escape

_WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
_PASSWORD_PADDING = bytes.fromhex("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a")
SCAN = b"q 612 0 0 792 0 0 cm BI /W 2 /H 2 /BPC 8 /CS /G /F /AHx ID 00ffff00> EI Q\n"
"""A PDF page's content: one picture that covers it."""


def pdf(*page_texts):
    """The texts may hold line breaks, and the characters of Windows-1252."""
    return pdf_of(*map(printed, page_texts))


def scanned_pdf():
    return pdf_of(SCAN)


def encrypted_pdf(password="secret"):
    """With an empty password, only the owner has one, and anybody may read "Locked text"."""
    owner, file_id = bytes(32), bytes(16)
    padded = (password.encode() + _PASSWORD_PADDING)[:32]
    key = hashlib.md5(padded + owner + (-44).to_bytes(4, "little", signed=True) + file_id).digest()[:5]
    user = _rc4(key, _PASSWORD_PADDING)
    lock = f"/Encrypt <</Filter/Standard/V 1/R 2/P -44/O<{owner.hex()}>/U<{user.hex()}>>>"
    content_key = hashlib.md5(key + b"\x04\0\0\0\0").digest()[:10]
    return pdf_of(_rc4(content_key, printed("Locked text")), trailer=f"{lock}/ID[<{file_id.hex()}><{file_id.hex()}>]")


def printed(text):
    """A PDF page's content that shows `text`. The print is small, so that long lines stay on the page."""
    lines = " ".join(f"<{line.encode('cp1252').hex()}> Tj T*" for line in text.split("\n") if line)
    return f"BT /F 6 Tf 8 TL 20 770 Td {lines} ET\n".encode()


def pdf_of(*contents, trailer="", stream="", fields=()):
    """A PDF with these pages' contents. `fields` are the entries of form fields on its first page."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>"
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(contents)))
    widgets = " ".join(f"{3 + 2 * len(contents) + index} 0 R" for index in range(len(fields)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{f'/AcroForm<</Fields[{widgets}]>>' if fields else ''}>>".encode(),
        f"<</Type/Pages/Count {len(contents)}/Kids[{kids}]>>".encode(),
    ]
    for index, content in enumerate(contents):
        page = f"/Parent 2 0 R/MediaBox[0 0 612 792]/Resources{font}/Annots[{'' if index else widgets}]"
        objects.append(f"<</Type/Page{page}/Contents {len(objects) + 2} 0 R>>".encode())
        objects.append(f"<</Length {len(content)}{stream}>>\nstream\n".encode() + content + b"\nendstream")
    objects += [f"<</Type/Annot/Subtype/Widget/Rect[20 20 200 40]{field}>>".encode() for field in fields]
    data, table = bytearray(b"%PDF-1.4\n"), "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    size = len(objects) + 1
    end = f"xref\n0 {size}\n{table}trailer\n<</Size {size}/Root 1 0 R{trailer}>>\nstartxref\n{len(data)}\n%%EOF\n"
    return bytes(data) + end.encode()


def _rc4(key, data):
    box, j = list(range(256)), 0
    for i in range(256):
        j = (j + box[i] + key[i % len(key)]) % 256
        box[i], box[j] = box[j], box[i]
    result, j = bytearray(), 0
    for count, byte in enumerate(data, 1):
        i = count % 256
        j = (j + box[i]) % 256
        box[i], box[j] = box[j], box[i]
        result.append(byte ^ box[(box[i] + box[j]) % 256])
    return bytes(result)


def docx(*paragraphs):
    return docx_of("".join(f"<w:p><w:r><w:t>{escape(text)}</w:t></w:r></w:p>" for text in paragraphs))


def docx_of(body, **parts):
    """A Word file with this XML as its body, and further parts such as `styles` or `footnotes`."""
    parts["document"] = f"<w:body>{body}</w:body>"
    return office("word/document.xml", {f"word/{n}.xml": f"<w:{n} {_WORD}>{xml}</w:{n}>" for n, xml in parts.items()})


def office(main, parts):
    base = "http://schemas.openxmlformats.org"
    link = f'<Relationship Id="r" Type="{base}/officeDocument/2006/relationships/officeDocument" Target="{main}"/>'
    links = f'<Relationships xmlns="{base}/package/2006/relationships">{link}</Relationships>'
    return zipped({"_rels/.rels": links, **parts})


def zipped(parts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def xlsx(rows):
    import openpyxl

    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def photo(size=(3000, 2000), orientation=1):
    """A JPEG, red on the left and blue on the right, whose EXIF says where it was taken."""
    from PIL import ExifTags, Image

    image = Image.new("RGB", size, "blue")
    image.paste("red", (0, 0, size[0] // 2, size[1]))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (48.0, 51.0, 30.0), 3: "E", 4: (2.0, 17.0, 40.0)}
    image.save(buffer := io.BytesIO(), "JPEG", exif=exif)
    return buffer.getvalue()


def wav(seconds=0.5):
    """A tone of 400 Hz."""
    with wave.open(buffer := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes((b"\0\x10" * 20 + b"\0\xf0" * 20) * round(400 * seconds))
    return buffer.getvalue()
