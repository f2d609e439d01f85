"""The manual's code runs, and its links lead somewhere."""

import re

import pytest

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
