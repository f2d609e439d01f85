import pytest

from forewarn_shared.errors import InvalidInput
from forewarn_workers.cli.briefing import keep_block
from support import teach_remedy


async def test_it_prints_a_contexts_briefing_and_keeps_it_in_a_file(guard, operator, tmp_path):
    await teach_remedy(guard, context={"repo": "shop"})
    assert operator("brief", "--context", "repo=blog")["items"] == []
    path = tmp_path / "AGENTS.md"
    told = operator("brief", "--context", "repo=shop", "--write", path)
    assert "apt-get install -y git" in told["prompt"] in path.read_text()

    [cause] = operator("lessons", "causes")
    assert cause["cause_id"] == told["items"][0]["id"]
    assert "environment" in operator("lessons", "list", text=True)
    said = operator("explain", "git clone x", "--tool=bash", "--context=repo=shop", text=True)
    assert f"Cause {cause['cause_id']}" in said


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_the_rest_of_the_file_stays_as_it_was(tmp_path, encoding, end):
    path, link = tmp_path / "AGENTS.md", tmp_path / "CLAUDE.md"
    link.symlink_to(path)
    before, after = f"# Café{end}{end}Use tabs.", f"## Später{end}"
    path.write_bytes(before.encode(encoding))
    assert not keep_block(link, "")
    assert keep_block(link, "Heading\n- old…")
    path.write_bytes((path.read_bytes().decode(encoding) + after).encode(encoding))

    assert keep_block(link, "Heading\n- new")
    assert not keep_block(link, "Heading\n- new")
    text = path.read_bytes().decode(encoding)
    assert text.startswith(before + end * 2) and text.endswith(f"-->{end}{after}")
    assert f"{end}Heading{end}- new{end}" in text and "old" not in text
    assert keep_block(link, "")
    assert "new" not in path.read_bytes().decode(encoding)
    assert link.is_symlink() and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    "content", [b"<!-- forewarn:begin -->\nMy notes\n", "Notes".encode("utf-16-le")]
)
def test_a_file_that_could_lose_something_is_refused(tmp_path, content):
    path = tmp_path / "AGENTS.md"
    path.write_bytes(content)
    with pytest.raises(InvalidInput, match=r"AGENTS\.md"):
        keep_block(path, "Heading\n- line")
    assert path.read_bytes() == content
