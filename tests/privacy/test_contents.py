import json

import pytest

from forewarn_shared.actions import parse_call
from forewarn_shared.calls.contents import as_stored, without_contents

HELD = "the harbour lease ends in spring"
FILE = f"# notes\n{HELD}\nsecond line"


def kept(tool, args, output="", *, ok=True, watched=False):
    return json.dumps(as_stored(tool, args, output, ok=ok, watched=watched))


WRITES = [
    ("Write", {"file_path": "a.md", "content": FILE}),
    ("MultiEdit", {"file_path": "a.md", "edits": [{"old_string": HELD, "new_string": FILE}]}),
    ("str_replace_editor", {"command": "create", "path": "a.md", "file_text": FILE}),
    ("mcp__fs__edit_file", {"path": "a.md", "edits": [{"oldText": "x", "newText": HELD}]}),
    ("push_files", {"files": [{"path": "a.md", "content": FILE}]}),
    ("apply_patch", {"input": f"*** Add File: a.md\n+{HELD}"}),
    ("bash", {"command": f"cd docs && cat > a.md <<'EOF'\n{FILE}\nEOF\nmake"}),
    ("bash", {"command": f"cat <<EOF | sudo tee -a a.md\n{FILE}\nEOF"}),
    ("bash", {"command": f"printf '{HELD}\\nsecond line\\n' > a.md"}),
    ("bash", {"command": f'echo "{HELD}" >> .env'}),
    ("shell", {"command": ["bash", "-lc", f"cat > a.md <<EOF\n{FILE}\nEOF"]}),
    ("shell", {"command": ["apply_patch", f"*** Add File: a.md\n+{HELD}"]}),
]


@pytest.mark.parametrize(("tool", "args"), WRITES)
def test_what_is_written_is_left_out_and_the_call_keeps_its_signature(tool, args):
    assert HELD not in kept(tool, args, f"Error: could not write\n{HELD}", ok=False)
    assert "could not write" in kept(tool, args, f"Error: could not write\n{HELD}", ok=False)
    stored = without_contents(tool, args)
    assert without_contents(tool, stored) == stored
    assert parse_call(tool, stored).signature == parse_call(tool, args).signature
    other = json.loads(json.dumps(args).replace("spring", "winter"))
    assert without_contents(tool, other) != stored


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("Read", {"file_path": "a.md"}),
        ("Edit", {"file_path": "a.md", "old_string": "a", "new_string": "b"}),
        ("Grep", {"pattern": "lease", "output_mode": "content"}),
        ("str_replace_editor", {"command": "view", "path": "a.md"}),
        ("get_file_contents", {"repo": "site", "path": "a.md"}),
        *(
            ("bash", {"command": command})
            for command in (
                "cat a.md",
                "cd docs && sudo head -n 40 a.md | grep -v x",
                "sed -n 1,9p a.md",
                "grep -rn lease .",
                "make && cat a.md",
                "docker exec web cat /a.md",
                "find . -name '*.md' | xargs cat",
                "git diff",
            )
        ),
    ],
)
def test_what_is_read_is_left_out_but_another_text_is_told_apart(tool, args):
    assert HELD not in kept(tool, args, FILE)
    assert kept(tool, args, FILE) != kept(tool, args, FILE.replace("spring", "winter"))


@pytest.mark.parametrize(
    ("command", "error", "ok"),
    [
        ("cat a.md b.md", "cat: b.md: No such file or directory", False),
        ("cat a.md && ./serve", "the port is taken", False),
        ("cat a.md; lint | tail -3", "bash: lint: command not found", True),
    ],
)
def test_an_error_beside_a_file_is_kept(command, error, ok):
    left = kept("bash", {"command": command}, f"{FILE}\n{error}", ok=ok)
    assert error in left and HELD not in left


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("bash", {"command": "pytest -q 2>&1 | tail -n 20"}),
        ("bash", {"command": "cat in.txt | ./solve"}),
        ("bash", {"command": "python - <<EOF > out.txt\nprint('the whole program')\nEOF"}),
        ("bash", {"command": "echo 'export PATH=$PATH:/opt/go' >> ~/.profile"}),
        ("http", {"method": "PUT", "path": "/orders/7", "body": "two crates"}),
        ("create_ticket", {"title": "Lease", "body": HELD}),
    ],
)
def test_other_steps_are_stored_whole(tool, args):
    assert as_stored(tool, args, FILE, ok=True, watched=False) == (args, FILE)


def test_a_watched_run_keeps_what_it_read_but_no_settings():
    text = f"{HELD}\nREGION=quayside"
    left = kept("Read", {"file_path": "a.md"}, text, watched=True)
    assert HELD in left and "quayside" not in left
    assert HELD not in kept("Read", {"file_path": "app/.env"}, text, watched=True)
    assert "quayside" not in kept("python", {"code": "print(open('.env').read())"}, text)


def test_the_answer_to_a_question_about_a_secret_is_left_out():
    assert "quayside" not in kept("bash", {"command": "echo $DEPLOY_TOKEN"}, "quayside7\n")
