"""Write small PDF and Office files, for tests and benchmarks."""

import zipfile
import zlib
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


def write_raw_pdf(path, content, meanings=None):
    """One page of drawing operators. The font /F is Helvetica, and `meanings` says what its letters stand for."""
    pairs = "".join(f"<{ord(a):02x}> <{b.encode('utf-16-be').hex()}>\n" for a, b in (meanings or {}).items())
    cmap = f"begincmap {len(meanings or {})} beginbfchar\n{pairs}endbfchar endcmap"
    streams = [zlib.compress(text.encode()) for text in (content, cmap)]
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 5 0 R/Resources<</Font<</F 4 0 R>>>>>>",
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/ToUnicode 6 0 R>>",
        *(b"<</Length %d/Filter/FlateDecode>>stream\n%s\nendstream" % (len(data), data) for data in streams),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    path.write_bytes(b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>")
    return path


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def paragraph(text, *, style=None):
    properties = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f"<w:p>{properties}{run(text)}</w:p>"


def table(*rows):
    """Each row is a list of cells, and each cell is XML."""
    cells = ("".join(f"<w:tc>{cell}</w:tc>" for cell in row) for row in rows)
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in cells) + "</w:tbl>"


_SCHEMAS = "http://schemas.openxmlformats.org"
_NAMESPACES = " ".join(
    f'xmlns:{prefix}="{_SCHEMAS}/{name}"'
    for prefix, name in {
        "w": "wordprocessingml/2006/main",
        "mc": "markup-compatibility/2006",
        "m": "officeDocument/2006/math",
        "r": "officeDocument/2006/relationships",
        "p": "presentationml/2006/main",
        "a": "drawingml/2006/main",
    }.items()
)


def _relationships(targets):
    links = "".join(
        f'<Relationship Id="{kind}" Target="{target}" '
        f'Type="{_SCHEMAS}/officeDocument/2006/relationships/{kind.rstrip("0123456789")}"/>'
        for kind, target in targets.items()
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{links}</Relationships>'


def write_docx(path, body, *, main="document.xml", inserted=None, **parts):
    """`body` is XML, as are the other parts: `styles`, `footnotes`, `endnotes`, `header` and `footer`.

    `inserted` is the name and content of a file that `<w:altChunk r:id="aFChunk"/>` stands for.
    """
    kinds = {main: "document.main", **{f"{kind}1.xml": kind for kind in parts}}
    types = '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    for name, kind in kinds.items():
        content_type = f"application/vnd.openxmlformats-officedocument.wordprocessingml.{kind}+xml"
        types += f'<Override PartName="/word/{name}" ContentType="{content_type}"/>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">{types}</Types>')
        archive.writestr("_rels/.rels", _relationships({"officeDocument": f"word/{main}"}))
        links = {kind: f"{kind}1.xml" for kind in parts}
        if inserted:
            links["aFChunk"] = inserted[0]
            archive.writestr(f"word/{inserted[0]}", inserted[1])
        archive.writestr(f"word/_rels/{main}.rels", _relationships(links))
        archive.writestr(f"word/{main}", f"<w:document {_NAMESPACES}><w:body>{body}</w:body></w:document>")
        for kind, content in parts.items():
            root = {"header": "hdr", "footer": "ftr"}.get(kind, kind)
            archive.writestr(f"word/{kind}1.xml", f"<w:{root} {_NAMESPACES}>{content}</w:{root}>")
    return path


def shape(text, role=None):
    placeholder = f'<p:nvSpPr><p:nvPr><p:ph type="{role}"/></p:nvPr></p:nvSpPr>' if role else ""
    runs = text if text.startswith("<") else f"<a:r><a:t>{text}</a:t></a:r>"
    return f"<p:sp>{placeholder}<p:txBody><a:p>{runs}</a:p></p:txBody></p:sp>"


def write_pptx(path, *slides):
    """Each slide is a dict: `shapes`, `notes` and `layout` as XML, and whether it is `hidden` or has a `picture`."""
    # Stored in reverse, since the order of the slides is not that of their names.
    names = [f"slide{number}" for number in range(len(slides), 0, -1)]
    order = "".join(f'<p:sldId id="{number}" r:id="{name}"/>' for number, name in enumerate(names, 256))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", _relationships({"officeDocument": "ppt/presentation.xml"}))
        listing = f"<p:presentation {_NAMESPACES}><p:sldIdLst>{order}</p:sldIdLst></p:presentation>"
        archive.writestr("ppt/presentation.xml", listing)
        archive.writestr("ppt/_rels/presentation.xml.rels", _relationships({name: f"{name}.xml" for name in names}))
        for name, slide in zip(names, slides, strict=True):
            shown = int(not slide.get("hidden"))
            archive.writestr(f"ppt/{name}.xml", f'<p:sld {_NAMESPACES} show="{shown}">{slide["shapes"]}</p:sld>')
            archive.writestr(f"ppt/notes-{name}.xml", f"<p:notes {_NAMESPACES}>{slide.get('notes', '')}</p:notes>")
            links = {"notesSlide": f"notes-{name}.xml"} | ({"image": "a.png"} if slide.get("picture") else {})
            if layout := slide.get("layout"):
                links["slideLayout"] = f"layout-{name}.xml"
                archive.writestr(f"ppt/layout-{name}.xml", f"<p:sldLayout {_NAMESPACES}>{layout}</p:sldLayout>")
            archive.writestr(f"ppt/_rels/{name}.xml.rels", _relationships(links))
    return path
