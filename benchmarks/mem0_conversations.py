"""How much of a question's evidence is in the top 10 of mem0's `search`, beside memdb's, with the same model.

    .venv-bench/bin/python -m benchmarks.mem0_conversations FOLDER... [--url URL [--keep]]

The folders are those of `benchmarks.conversations`. mem0 stores each turn as "speaker: text" with `add(infer=False)`,
so no LLM is called. It scans its vectors exactly, since its HNSW index would lose hits to the filter on the user.
"""

from pathlib import Path
from statistics import fmean

from benchmarks.conversations import conversations_in, database, in_top, json_lines, load, parser_for
from benchmarks.servers import server_url
from benchmarks.speed.places import Place
from benchmarks.speed.stores.mem0 import memory
from memdb.inference.embedders import DEFAULT_MODEL, load_embedder

TOP = 10


def mem0_in_top(server: str, folder: Path) -> float:
    embed, shares = load_embedder(DEFAULT_MODEL).embed_query, []
    with Place(server, "quality_mem0").fresh() as place, memory(place.url, embed, ":memory:", hnsw=False) as peer:
        for name, turns in conversations_in(folder).items():
            for turn in turns:
                said = {"role": turn.role, "content": f"{turn.speaker}: {turn.text}" if turn.speaker else turn.text}
                peer.add([said], user_id=name, metadata={"key": turn.key}, infer=False)
        for row in json_lines(folder / "questions.jsonl"):
            hits = peer.search(row["question"], top_k=TOP, filters={"user_id": row["conversation"]})["results"]
            evidence = set(row["evidence"])
            shares.append(len(evidence & {hit["metadata"]["key"] for hit in hits}) / len(evidence))
    return fmean(shares)


def main() -> None:
    options = parser_for(__doc__).parse_args()
    with database(options) as db, server_url(options.url) as server:
        print("| | memdb | mem0 |\n|---|--:|--:|")
        for folder in options.folders:
            ours, theirs = in_top(TOP, load(db, folder)), mem0_in_top(server, folder)
            print(f"| {folder.resolve().name} | {ours:.3f} | {theirs:.3f} |", flush=True)


if __name__ == "__main__":
    main()
