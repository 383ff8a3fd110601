"""Every code block of the manual runs, and every link in it leads somewhere."""

import re
import shlex
import shutil
import sys
import types
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from ozgym.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md")), ROOT / "examples" / "README.md"]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def name(page):
    return str(page.relative_to(ROOT))


def run_commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        if line.startswith("ozgym "):
            with pytest.raises(SystemExit) as stop:
                main(shlex.split(line, comments=True)[1:])
            assert not stop.value.code, line


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=name)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "page", module := types.ModuleType("page"))
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        if block[1] == "sh":
            run_commands(block[2])
        else:  # blank lines in front, so that a traceback gives the page's own line numbers
            exec(compile("\n" * text.count("\n", 0, block.start(2)) + block[2], page, "exec"), vars(module))
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_of_a_page_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose) + re.findall(r'src="([^"]+)"', prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page_and_the_course_table_every_lesson():
    readme, course = ((ROOT / page).read_text("utf-8") for page in ("README.md", "docs/course.md"))
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"docs/{page.name}" not in readme] == []
    lessons = {script.name for script in (ROOT / "scripts" / "course").glob("*.py")} - {"figures.py"}
    assert [lesson for lesson in lessons if f"/{lesson})" not in course] == []
