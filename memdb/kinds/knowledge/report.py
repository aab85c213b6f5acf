"""What `ingest` reports."""

from pydantic import BaseModel, Field

from memdb.kinds.knowledge.documents import StoredDocument


class IngestFailure(BaseModel):
    """A file or folder that could not be read. An earlier version of it stays."""

    source: str
    reason: str


class IngestReport(BaseModel):
    """What `ingest` did, by source. `pages_without_text` names the scanned pages of PDFs that went in without them.

    `skipped` lists a folder's files of other types, and `unread` what a document holds besides the text that was read.
    """

    added: list[str] = Field(default_factory=list)
    updated: list[str] = Field(default_factory=list)
    unchanged: list[str] = Field(default_factory=list)
    removed: list[str] = Field(default_factory=list)
    failed: list[IngestFailure] = Field(default_factory=list)
    pages_without_text: dict[str, list[int]] = Field(default_factory=dict)
    skipped: list[str] = Field(default_factory=list)
    unread: dict[str, list[str]] = Field(default_factory=dict)
    guessed_encodings: dict[str, str] = Field(default_factory=dict)


def add_remarks(report: IngestReport, stored: StoredDocument) -> None:
    if stored.pages_without_text:
        report.pages_without_text[stored.source] = stored.pages_without_text
    if stored.reading and stored.reading.unread:
        report.unread[stored.source] = stored.reading.unread
    if stored.reading and stored.reading.guessed_encoding:
        report.guessed_encodings[stored.source] = stored.reading.guessed_encoding
