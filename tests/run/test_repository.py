import subprocess

import pytest

from forewarn_shared.repository import label_of_remote, repository_of


def git(folder, *words):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *who, "-C", folder, *words], check=True, capture_output=True)


@pytest.mark.parametrize(
    "url",
    [
        "https://example.com/acme/shop.git",
        "https://bot:hunter2@example.com:8443/Acme/Shop/",
        "https://bot:hun/t@er2@example.com/acme/shop?token=hunter2",
        "git@example.com:acme/shop.git",
        "ssh://git@example.com:22/acme/shop",
    ],
)
def test_every_spelling_of_a_remote_has_one_label_without_credentials(url):
    assert label_of_remote(url) == "example.com/acme/shop"


@pytest.mark.parametrize("remote", [None, "git@example.com:acme/shop.git"])
def test_clones_worktrees_and_subfolders_share_a_label(tmp_path, remote):
    shop, other = tmp_path / "shop", tmp_path / "elsewhere" / "shop"
    for folder in shop / "src", other:
        folder.mkdir(parents=True)
    git(shop, "init")
    git(other, "init")
    git(shop, "commit", "--allow-empty", "-m", "Start")
    if remote:
        git(shop, "remote", "add", "origin", remote)
    git(shop, "worktree", "add", "../branch")
    git(tmp_path, "clone", "shop", "copy")

    [label] = {repository_of(tmp_path / one) for one in ("shop", "shop/src", "branch", "copy")}
    assert label == "example.com/acme/shop" if remote else label.startswith("shop-")
    assert repository_of(other) != label
    assert repository_of(tmp_path) is repository_of(tmp_path / "gone") is None
