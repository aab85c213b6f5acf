"""Reading a folder of skills in the Agent Skills format: a SKILL.md, with YAML front matter, in each skill's folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from memdb.documents.decoding import decode
from memdb.errors import DocumentError, InvalidInputError
from memdb.records import Skill

FILE_NAME = "SKILL.md"
# The body is stored in metadata, which holds 1 MiB of JSON. The format advises under 5,000 tokens.
MAX_FILE_BYTES = 512 * 2**10

# The hidden folders in which agents keep a project's skills. Only their folder "skills" is read.
_AGENT_FOLDERS = {".agents", ".claude", ".codex", ".cursor", ".gemini", ".github", ".opencode"}
# What package managers install is not the project's own.
_INSTALLED = {"node_modules", "site-packages", "__pycache__"}

# A field at the margin, whose value starts on its line, with the indented lines that follow.
_FIELD = re.compile(r"^([\w-]+):[ \t]+(\S.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_FRONT_MATTER = re.compile(r"\ufeff?(\s*---[ \t]*\n.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


def read_skills(folder: str | os.PathLike[str]) -> list[Skill]:
    """The skills at or below `folder`, in order of path."""
    # An empty path is most likely a variable that was not set, and would stand for the working folder.
    if not isinstance(folder, str | os.PathLike) or not os.path.isdir(root := os.path.expanduser(folder)):  # noqa: PTH111, PTH112
        raise InvalidInputError(f"{folder!r} is not a folder. Give one that holds {FILE_NAME}, or folders that do.")
    skills: dict[str, Skill] = {}
    for file in _skill_files(Path(root).resolve()):
        try:
            skill = _read_skill(file)
        except (DocumentError, OSError) as error:
            raise DocumentError(f"{file}: {error}") from error
        # Installers put a copy of one skill into each agent's folder.
        first = skills.setdefault(skill.name, skill)
        if first is not skill and not _is_copy(first, skill):
            raise DocumentError(f"{first.entrypoint} and {file} both have the name {skill.name!r}. Rename one.")
    if not skills:
        raise InvalidInputError(f"There is no {FILE_NAME} in {root} or below it, outside hidden and installed folders.")
    return list(skills.values())


def _is_copy(first: Skill, second: Skill) -> bool:
    installed = any(_AGENT_FOLDERS.intersection(Path(str(each.entrypoint)).parts) for each in (first, second))
    return installed and (first.desc, first.metadata) == (second.desc, second.metadata)


def _skill_files(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise DocumentError(f"A folder cannot be listed: {error}") from error

    visited = set()
    # Skills are often installed as links to a shared copy.
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        found = sorted(name for name in names if name.lower() == FILE_NAME.lower())
        # What lies below a skill is its resources, which may include a sample SKILL.md.
        subfolders[:] = [] if found else sorted(name for name in subfolders if _is_searched(Path(folder, name), root))
        if found:
            yield Path(folder, found[0])


def _is_searched(folder: Path, root: Path) -> bool:
    if folder.parent != root and folder.parent.name in _AGENT_FOLDERS:
        return folder.name == "skills"
    return folder.name in _AGENT_FOLDERS or not (folder.name.startswith(".") or folder.name in _INSTALLED)


def _read_skill(file: Path) -> Skill:
    if not file.is_file():
        raise DocumentError("It is a broken link, or not a regular file. Mend or remove it.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise DocumentError(f"It is larger than {MAX_FILE_BYTES // 2**10} KiB. Move details to files beside it.")
    text = re.sub(r"\r\n?", "\n", decode(file.read_bytes(), None)[0])
    if not (parts := _FRONT_MATTER.match(text)):
        raise DocumentError("It has no front matter. Begin it with a name and a description between two lines of ---.")
    fields = _parse_front_matter(parts[1])
    name, desc = fields.pop("name", "") or file.parent.name, fields.pop("description", "")
    if not (isinstance(name, str) and isinstance(desc, str) and desc.strip()):
        raise DocumentError("Its front matter needs a description, and a name if it has one, as text. Add or quote it.")
    metadata = {"body": parts[2].strip("\n").rstrip(), "frontmatter": fields}
    return Skill(name=name.strip(), desc=desc.strip(), entrypoint=str(file), metadata=metadata)


def _parse_front_matter(text: str) -> dict[str, Any]:
    try:
        try:
            fields = _load(text)
        except yaml.YAMLError:
            fields = _load(_FIELD.sub(_quoted_unless_yaml, text))
    except RecursionError as error:
        raise DocumentError("Its front matter is nested too deeply. Flatten it.") from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"{getattr(error, 'problem', '')} on line {mark.line + 1}" if mark else str(error).split("\n")[0]
        raise DocumentError(f"Its front matter is not YAML: {problem}. Quote a value that has a colon.") from error
    if not isinstance(fields, dict):
        return {}
    return {key.lower() if key.lower() in ("name", "description") else key: value for key, value in fields.items()}


def _load(text: str) -> object:
    # Aliases let a few lines stand for gigabytes.
    if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, yaml.BaseLoader)):
        raise DocumentError("Its front matter has a YAML alias. Write the value out, or quote one that begins with *.")
    # This loader builds only strings, lists and dicts: no tag runs code, and `no` or `1.10` stays as written.
    return yaml.load(text, yaml.BaseLoader)


def _quoted_unless_yaml(field: re.Match[str]) -> str:
    """Agents read a value such as `Use when: asked` or `[env] [tag]` as text, so people write them unquoted."""
    try:
        list(yaml.parse(field[0], yaml.BaseLoader))
    except yaml.YAMLError:
        value = " ".join(line.strip() for line in field[2].split("\n")).replace("'", "''")
        # The blank lines keep the line numbers of later errors right.
        return f"{field[1]}: '{value}'" + "\n" * field[2].count("\n")
    return field[0]
