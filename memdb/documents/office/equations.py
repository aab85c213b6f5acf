"""An equation of Word or PowerPoint on one line, with the operators that its layout stands for."""

from xml.etree.ElementTree import Element

from memdb.documents.office.package import find, value
from memdb.documents.styled import one_term

_FORMS = {
    "f": "{num}/{den}",
    "sSup": "{e}^{sup}",
    "sSub": "{e}_{sub}",
    "sSubSup": "{e}_{sub}^{sup}",
    "sPre": "_{sub}^{sup} {e}",
    "limLow": "{e}_{lim}",
    "limUpp": "{e}^{lim}",
    "func": "{fName} {e}",
}
# The tag of each one's items, and what stands between them.
_LISTS = {"m": ("mr", "; "), "mr": ("e", ", "), "eqArr": ("e", "; ")}
_TERMS = ("e", "num", "den", "sub", "sup", "deg", "lim", "fName")
_BRACKETS = (("beg", "("), ("sep", "|"), ("end", ")"))


def equation_text(element: Element | None) -> str:
    text = ""
    for part in find(() if element is None else element, "t", "rad", "d", "nary", "acc", "bar", *_FORMS, *_LISTS):
        written = _written(part)
        # 3 before the fraction 1/2 is not 31/2.
        text += f" {written}" if part.tag != "t" and text[-1:].isdigit() and written[:1].isdigit() else written
        text += " " if part.tag in _FORMS else ""
    return " ".join(text.split())


def _written(part: Element) -> str:
    if part.tag == "t":
        return part.text or ""
    if part.tag in _LISTS:
        tag, separator = _LISTS[part.tag]
        return separator.join((_written if tag == "mr" else equation_text)(item) for item in part.findall(tag))
    if part.tag == "d":
        start, between, end = (_sign(part, f"dPr/{name}Chr", usual) for name, usual in _BRACKETS)
        return start + between.join(map(equation_text, part.findall("e"))) + end
    if part.tag in ("acc", "bar"):
        # A bar over the 3 of 0.3 makes it a third.
        bar = "\u0305" if value(part, "barPr/pos") == "top" else "\u0332"
        mark = bar if part.tag == "bar" else _sign(part, "accPr/chr", "\u0302")
        return "".join(sign + mark for sign in equation_text(part.find("e")))
    terms = {name: one_term(equation_text(part.find(name))) for name in _TERMS}
    if part.tag == "rad":
        return (f"{terms['e']}^(1/{terms['deg']})" if terms["deg"] else f"√{terms['e']}") + " "
    if part.tag == "nary":
        limits = "".join(mark + terms[name] for mark, name in (("_", "sub"), ("^", "sup")) if terms[name])
        return f"{_sign(part, 'naryPr/chr', '∫')}{limits} {terms['e']} "
    if value(part, "fPr/type") == "noBar":
        return "{num} atop {den}".format_map(terms)
    return _FORMS[part.tag].format_map(terms)


def _sign(part: Element, path: str, usual: str) -> str:
    sign = value(part, path)
    return usual if sign is None else sign
