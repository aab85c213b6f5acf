"""Write small PDF and Word files, for tests and benchmarks."""

import zipfile
from dataclasses import dataclass
from xml.sax.saxutils import escape

from PIL import Image
from reportlab.lib.utils import ImageReader, simpleSplit
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas

# A PDF page that is one picture.
SCAN = object()
COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)
_CHINESE_FONT = "STSong-Light"
pdfmetrics.registerFont(UnicodeCIDFont(_CHINESE_FONT))


@dataclass
class At:
    """One line of text, in points from the bottom left of an A4 page."""

    x: float
    y: float
    text: str
    size: float = 11
    font: str | None = None


def lines_at(lines, *, x=72, y=760, size=11):
    return [At(x, y - number * size * 1.25, line, size) for number, line in enumerate(lines)]


def _font(text):
    return _CHINESE_FONT if any(letter >= "\u3000" for letter in text) else "Helvetica"


def _typeset(text):
    placed, y = [], 780
    for paragraph in filter(None, text.split("\n")):
        size = 16 if paragraph.startswith("# ") else 11
        paragraph = paragraph.removeprefix("# ")
        if _font(paragraph) == _CHINESE_FONT:
            lines = [paragraph[start : start + 38] for start in range(0, len(paragraph), 38)]
        else:
            lines = simpleSplit(paragraph, "Helvetica", size, 450)
        placed += lines_at(lines, y=y, size=size)
        y -= (len(lines) + 1) * size * 1.25
    return placed


def write_pdf(path, pages, *, password=None, rotation=0):
    """Each page is a text (a paragraph per line, "# " before a heading), `SCAN`, or a list of `At` and `SCAN`."""
    canvas = Canvas(str(path), encrypt=password, invariant=True)
    for page in pages:
        canvas.rotate(rotation)
        for item in [page] if page is SCAN else _typeset(page) if isinstance(page, str) else page:
            if item is SCAN:
                canvas.drawImage(ImageReader(Image.linear_gradient("L")), 0, 0, 595, 842)
            else:
                canvas.setFont(item.font or _font(item.text), item.size)
                canvas.drawString(item.x, item.y, item.text)
        canvas.showPage()
    canvas.save()
    return path


def run(text):
    return f'<w:r><w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def paragraph(text, *, style=None):
    properties = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f"<w:p>{properties}{run(text)}</w:p>"


def table(*rows):
    """Each row is a list of cells, and each cell is XML."""
    cells = ("".join(f"<w:tc>{cell}</w:tc>" for cell in row) for row in rows)
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in cells) + "</w:tbl>"


_SCHEMAS = "http://schemas.openxmlformats.org"
_NAMESPACES = f'xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main" xmlns:mc="{_SCHEMAS}/markup-compatibility/2006"'


def _relationships(targets):
    links = "".join(
        f'<Relationship Id="{kind}" Type="{_SCHEMAS}/officeDocument/2006/relationships/{kind}" Target="{target}"/>'
        for kind, target in targets.items()
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{links}</Relationships>'


def write_docx(path, body, *, main="document.xml", **parts):
    """`body` is XML, as are the other parts: `styles`, `footnotes`, `endnotes`, `header` and `footer`."""
    kinds = {main: "document.main", **{f"{kind}1.xml": kind for kind in parts}}
    types = '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    for name, kind in kinds.items():
        content_type = f"application/vnd.openxmlformats-officedocument.wordprocessingml.{kind}+xml"
        types += f'<Override PartName="/word/{name}" ContentType="{content_type}"/>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">{types}</Types>')
        archive.writestr("_rels/.rels", _relationships({"officeDocument": f"word/{main}"}))
        archive.writestr(f"word/_rels/{main}.rels", _relationships({kind: f"{kind}1.xml" for kind in parts}))
        archive.writestr(f"word/{main}", f"<w:document {_NAMESPACES}><w:body>{body}</w:body></w:document>")
        for kind, content in parts.items():
            root = {"header": "hdr", "footer": "ftr"}.get(kind, kind)
            archive.writestr(f"word/{kind}1.xml", f"<w:{root} {_NAMESPACES}>{content}</w:{root}>")
    return path
