"""A knowledge base: documents, cut into passages, searched and asked."""

from collections.abc import Iterable
from typing import Any

from memdb.arguments import Progress, Where
from memdb.collection import Collection
from memdb.connections.connection import Connection
from memdb.connections.long_calls import long_call
from memdb.connections.twins import twin
from memdb.documents.finding import Listing, PathArgument
from memdb.engine import values
from memdb.engine.catalog import Catalog
from memdb.engine.kind import Kind
from memdb.engine.recalled import Memory, Recalled
from memdb.engine.search.candidates import Candidate
from memdb.engine.search.searching import RerankerArgument
from memdb.inference.llms import as_llm
from memdb.kinds.knowledge import documents
from memdb.kinds.knowledge.answers import Answer, answer
from memdb.kinds.knowledge.hooks import DocumentHooks
from memdb.kinds.knowledge.ingestion import Ingestion, Outcome, check_text
from memdb.kinds.knowledge.report import IngestReport
from memdb.kinds.knowledge.sources import file_name
from memdb.kinds.knowledge.tables import PassageRow
from memdb.records import Passage


class _RecalledPassages(Recalled):
    def memory(self, candidate: Candidate[Passage]) -> Memory:
        # A passage is an excerpt already.
        passage = candidate.record
        return Memory(candidate, passage.text, f"{file_name(passage)}: ", room=len(passage.text))


class Knowledge(Collection[Passage]):
    """Documents, cut into passages that are found by heading and text."""

    kind = Kind(
        "knowledge",
        since="0003",
        record=Passage,
        table=PassageRow,
        searched=["heading", "text"],
        prefix_indexed=["source"],
        shown={"passage": "text", "file": "source", "page": "page"},
        expires=False,
        recalled=_RecalledPassages("Documents"),
        hooks=DocumentHooks(),
    )

    @long_call()
    def ingest(
        self,
        paths: PathArgument | Iterable[PathArgument],
        *,
        root: PathArgument | None = None,
        prune: bool = False,
        metadata: dict[str, Any] | None = None,
        password: str | None = None,
        encoding: str | None = None,
        progress: Progress | None = None,
    ) -> IngestReport:
        """Add files and folders, each file in one transaction. One that cannot be read is reported, not raised.

        A source is the file's resolved path, relative to `root` if that is given. `prune` removes the documents that
        are gone from the given folders. `progress` is told a stage, how much of it is done, and its size.
        """
        if not isinstance(prune, bool):
            raise values.wrong_type("prune", "True or False", prune)
        ingestion = Ingestion(self._ref, metadata, progress)
        return ingestion.add_files(Listing(paths, root), prune=prune, password=password, encoding=encoding)

    @long_call()
    def add_text(self, source: str, text: str, *, metadata: dict[str, Any] | None = None) -> Outcome:
        """Store a text as the document `source`, as Markdown if that ends in .md, and say what became of it."""
        check_text(source, text)
        return Ingestion(self._ref, metadata).add_text(source, text)

    def sources(self) -> list[str]:
        """The source of every document, sorted."""
        return self._ref.provider.read(lambda connection: documents.list_sources(connection, self._ref.address))

    def remove(self, source: str) -> int:
        """Remove the document that `sources()` lists under this name, and return how many passages it had."""
        source = values.clean_text(source, "source")

        def locked(connection: Connection, catalog: Catalog) -> int:
            documents.lock_source(connection, catalog.id, source)
            return documents.delete_source(connection, catalog.id, source)

        return self._ref.write(locked, exclusive=False) or 0

    def ask(
        self,
        question: str,
        *,
        llm: object | None = None,
        k: int = 5,
        where: Where | None = None,
        min_similarity: float | None = None,
        rerank: RerankerArgument = None,
    ) -> Answer:
        """An answer that cites the `k` best passages. Without an LLM, it is those passages."""
        model, question = as_llm(llm), values.clean_text(question, "question")
        return answer(
            question, self.search(question, k, where=where, min_similarity=min_similarity, rerank=rerank), model
        )

    aingest = twin(ingest)
    aadd_text = twin(add_text)
    asources = twin(sources)
    aremove = twin(remove)
    aask = twin(ask)
