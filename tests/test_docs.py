"""The manual's code runs, and its links lead somewhere."""

import re
import runpy

import pytest

from forewarn_shared.settings import Settings
from support import ROOT, python

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
SNIPPETS = {
    f"{page.stem}-{number}": code
    for page in PAGES
    for number, code in enumerate(
        re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL), 1
    )
}


@pytest.mark.parametrize("name", SNIPPETS)
def test_each_python_snippet_runs(name, options, monkeypatch, tmp_path):
    for setting, value in options.items():
        monkeypatch.setenv(f"FOREWARN_{setting.upper()}", str(value))
    assert "internal_error" not in python(SNIPPETS[name], cwd=tmp_path).stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_link_leads_to_a_page_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
            assert anchor in slugs, f"{path}#{anchor}"


def test_the_reference_is_what_the_code_says():
    written = runpy.run_path(str(ROOT / "ops" / "release" / "reference.py"))["page"]()
    assert (ROOT / "docs" / "reference.md").read_text() == written, "run `make docs`"
    assert set(Settings.model_fields) <= set(re.findall(r"^- `(\w+)`", written, re.MULTILINE))


def test_the_manual_stays_short_enough_to_read():
    manual = [page for page in PAGES if page.parent != ROOT or page.stem == "README"]
    assert len(manual) <= 22
    assert sum(len(page.read_text().split()) for page in manual) <= 25_000


def test_every_page_that_the_code_names_exists():
    folders = ("client", "shared", "workers", "ops")
    sources = (path for folder in folders for path in (ROOT / folder).rglob("*.py"))
    named = {page for path in sources for page in re.findall(r"docs/[\w-]+\.md", path.read_text())}
    assert named and {page for page in named if not (ROOT / page).exists()} == set()
