import pytest

from memdb import DocumentError, InvalidInputError, Skill

FORMS = """\
---
name: pdf-forms
description: >
  Fill in PDF forms,
  even a résumé.
license: MIT
metadata:
  version: 1.10
---

# Steps

---
Run scripts/fill.py.
"""


@pytest.fixture
def skills(shared_db, own_name):
    return shared_db.skills(own_name)


def write(folder, content, name="SKILL.md"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (FORMS, "SKILL.md"),
        ("\ufeff" + FORMS.replace("\n", "\r\n"), "skill.md"),
        (f"\n{FORMS}\n\n".encode("utf-16"), "Skill.MD"),
        (FORMS.replace("name:", "Name:").replace("description:", "DESCRIPTION:"), "SKILL.md"),
    ],
)
def test_a_skill_is_stored_whole_however_it_was_saved(skills, tmp_path, content, name):
    file = write(tmp_path / "forms", content, name)
    assert skills.add_folder(tmp_path) == 1
    assert skills.get("pdf-forms") == Skill(
        name="pdf-forms",
        desc="Fill in PDF forms, even a résumé.",
        entrypoint=str(file),
        metadata={
            "body": "# Steps\n\n---\nRun scripts/fill.py.",
            "frontmatter": {"license": "MIT", "metadata": {"version": "1.10"}},
        },
    )


async def test_name_and_description_are_searched_but_not_the_body(skills, tmp_path):
    write(tmp_path, FORMS)
    await skills.aadd_folder(str(tmp_path))
    assert [len(skills.search(word, mode="keyword")) for word in ("pdf", "résumé", "steps")] == [1, 1, 0]


def test_links_are_followed_once_and_resources_and_hidden_folders_are_passed_over(skills, tmp_path):
    root = tmp_path / ".agent"
    for folder in ("team/deploy", "team/deploy/assets/sample", ".git/old", "../shared/review"):
        write(root / folder, "---\ndescription: Work\n---")
    (root / "review").symlink_to(tmp_path / "shared/review")
    (root / "team/loop").symlink_to(root)
    skills.add_folder(root)
    assert [skill.name for skill in skills.scan()] == ["deploy", "review"]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Deploy the site. Use when: a release is tagged", None),
        ("[env] [tag]", None),
        ('"Ship it" or "it\'s done": both count', None),
        ("`deploy` the site", None),
        ("**Deploy** the site", None),
        ("Deploy.\n  Use when: asked", "Deploy. Use when: asked"),
    ],
)
def test_a_value_that_is_not_yaml_is_read_as_text(skills, tmp_path, written, read):
    write(tmp_path, f"---\nname: a\ndescription: {written}\nargument-hint: {written}\ntools: [x, y]\n---")
    skills.add_folder(tmp_path)
    assert skills.get("a").desc == (read or written)
    assert skills.get("a").metadata["frontmatter"] == {"argument-hint": read or written, "tools": ["x", "y"]}


def test_a_project_gives_its_agents_skills_and_not_those_of_its_packages(skills, tmp_path):
    own = (".agents/skills/deploy", ".claude/skills/deploy", "web/.claude/skills/review")
    for folder in (*own, "node_modules/pkg", "venv/lib/site-packages/lib", ".claude/worktrees/old"):
        write(tmp_path / folder, "---\ndescription: Work\n---")
    skills.add_folder(tmp_path)
    assert [skill.name for skill in skills.scan()] == ["deploy", "review"]
    assert skills.add_folder(tmp_path / "node_modules/pkg") == 1


def test_a_tag_runs_nothing(skills, tmp_path):
    write(tmp_path / "a", f"---\ndescription: Work\nsetup: !!python/object/apply:os.mkdir ['{tmp_path}/ran']\n---")
    assert skills.add_folder(tmp_path) == 1
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no front matter"),
        ("---\nname: b\ndescription: never closed", "no front matter"),
        ("---\n---\nBody", "needs a description"),
        ("---\ndescription: [a, b]\n---", "needs a description"),
        ("---\nname: b\nhint: [a] [b]\nstray words\nc: d\n---", "not YAML: .* on line 5. Quote"),
        ("---\na: &x [1]\nb: *x\n---", "alias"),
        ("---\n" + "- " * 2000 + "\n---", "nested too deeply"),
        (FORMS + "x" * 2**19, "larger than 512 KiB"),
        (FORMS, "both have the name 'pdf-forms'"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_and_nothing_is_stored(skills, tmp_path, content, cause):
    write(tmp_path / "a", FORMS)
    file = write(tmp_path / "b", content)
    with pytest.raises(DocumentError, match=cause) as caught:
        skills.add_folder(tmp_path)
    assert (str(file) in str(caught.value), skills.count()) == (True, 0)


def test_a_path_without_skills_is_refused(skills, tmp_path):
    with pytest.raises(InvalidInputError, match=r"no SKILL\.md in"):
        skills.add_folder(tmp_path)
    for path in ("", None, "a\x00", tmp_path / "missing", write(tmp_path, FORMS)):
        with pytest.raises(InvalidInputError, match="is not a folder"):
            skills.add_folder(path)


def test_the_command_adds_a_folder(run, db, tmp_path):
    write(tmp_path / "forms", FORMS)
    add = ("add", "skills/agent", tmp_path / "forms", "--embedder", "none")
    assert run(*add).out == "Added 1 record to skills/agent.\n"
    assert run(*add, "--on-conflict", "skip").out == "Added 0 records to skills/agent.\n"
    assert db.skills("agent").get("pdf-forms").metadata["frontmatter"]["license"] == "MIT"
    assert "is not a folder. Give one that holds SKILL.md" in run("add", "skills", tmp_path / "forms/SKILL.md").err
