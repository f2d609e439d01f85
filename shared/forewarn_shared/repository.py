"""Names the Git repository that a directory is in. Standard library only, for the hook's sake."""

import os
import re
from pathlib import Path

from forewarn_shared.hashing import digest, to_hex

_MOST_READ = 1 << 18
_LONGEST = 120
_REMOTE = re.compile(r'^[ \t]*\[remote[ \t]+"([^"\n]*)"\]([^\[]*)', re.MULTILINE | re.IGNORECASE)
_URL = re.compile(
    r'^[ \t]*url[ \t]*=[ \t]*(?:"([^"\n]*)"|([^\r\n#;]*))', re.MULTILINE | re.IGNORECASE
)
# `scheme://user:password@host:port/path`, or `user@host:path`. One letter is a drive, not a host.
_ADDRESS = re.compile(
    r"[a-z][a-z0-9+.-]*://(?:.*@)?([^/:@?#]+)(?::\d*)?/([^?#]*).*|(?:[^/]*@)?([^/:@]{2,}):(?!//)([^?#]*).*",
    re.IGNORECASE,
)


def label_of_remote(url: str) -> str | None:
    """`example.com/acme/shop`, however the address is spelt and without its credentials."""
    if not (found := _ADDRESS.fullmatch(url.strip())):
        return None
    host, path = found[1] or found[3], found[2] or found[4] or ""
    path = path.lower().strip("/").removesuffix(".git")
    return _bounded(f"{host.lower()}/{path}") if path else None


def repository_of(directory: str | os.PathLike[str]) -> str | None:
    """The same for all clones and worktrees of one repository, and `None` outside any.

    That is its remote's address. Without one it is the name of its folder, with a hash of the path.
    """
    try:
        start = Path(directory).resolve()
        common = next(filter(None, map(_git_folder, (start, *start.parents))), None)
        return None if common is None else _label(common, hops=4)
    except (OSError, ValueError, RuntimeError):
        return None


def _git_folder(folder: Path) -> Path | None:
    """That of the main checkout, if `folder` is the top of any."""
    git = folder / ".git"
    if git.is_file():
        git = folder / _read(git).removeprefix("gitdir:").strip()
    return (git / _read(git / "commondir").strip()).resolve() if (git / "HEAD").is_file() else None


def _label(git: Path, hops: int) -> str:
    urls = {
        name: (found[1] or found[2] or "").strip()
        for name, section in _REMOTE.findall(_read(git / "config"))
        if (found := _URL.search(section))
    }
    top = git.parent if git.name == ".git" else git
    if url := urls.get("origin") or next(iter(urls.values()), None):
        if label := label_of_remote(url):
            return label
        # A clone of a folder is the same repository as that folder.
        source = (top / url.removeprefix("file://")).resolve()
        if hops:
            return _label(_git_folder(source) or source, hops - 1)
    return _bounded(f"{top.name.removesuffix('.git')}-{to_hex(digest(str(top)))[:6]}")


def _read(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return file.read(_MOST_READ).decode("utf-8-sig", "replace")


def _bounded(label: str) -> str:
    return (
        label if len(label) <= _LONGEST else f"{label[: _LONGEST - 9]}-{to_hex(digest(label))[:8]}"
    )
