"""Small exports in the formats of other products."""

import json
import zipfile

# 2024-03-05 10:00 UTC
START = 1709632800


def node(name, parent, role, *parts, content=None, **fields):
    message = {"id": name, "author": {"role": role}, "content": content or {"content_type": "text", "parts": parts}}
    return {"id": name, "parent": parent, "message": message | fields}


def chatgpt(*nodes, name="c1", title="Bees", **fields):
    mapping = {"root": {"id": "root", "parent": None, "message": None}} | {each["id"]: each for each in nodes}
    own = {"conversation_id": name, "title": title, "create_time": START + 0.5, "current_node": nodes[-1]["id"]}
    return own | {"mapping": mapping} | fields


def exchange(name="c1", asked="I keep bees", **fields):
    return chatgpt(node("q", "root", "user", asked), node("a", "q", "assistant", "How many?"), name=name, **fields)


def archive(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in files.items():
            packed.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return path
