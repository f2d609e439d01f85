"""Finds the lessons about a command that were taught by other calls which ran it."""

from collections.abc import Iterator
from dataclasses import replace

from forewarn_shared.actions import Action
from forewarn_shared.actions.parts import Part, other_signatures
from forewarn_shared.memory import Lesson, Memory, is_severe
from forewarn_shared.replica import Replica

# They start a program in another environment, which is often what mends it.
_RUNNERS = ("python", "uv", "npx", "poetry", "pipenv", "conda", "bundle", "pnpm")


def deliberate_memories(action: Action, replica: Replica) -> Iterator[Memory]:
    """Each holds only the recorded, pinned and severe lessons whose parts this action all runs."""
    if action.script is None and action.text is None:
        # A lesson on the call with its paths in their normal form needs no index.
        for part in action.parts:
            if part.signature != action.signature and (memory := replica.memory(part.signature)):
                yield memory
    if not replica.has_cues:
        return
    run: dict[int, list[Part]] = {}
    for part in action.parts:
        for signature in (part.signature, *other_signatures(part)):
            run.setdefault(signature, []).append(part)
    for signature in sorted({one for cue in run for one in replica.cued_by(cue)}):
        if signature != action.signature and (memory := replica.memory(signature)):
            lessons = [lesson for lesson in memory.mistakes if _strikes(lesson, run)]
            yield replace(memory, mistakes=lessons, reinforcements=[])


def _strikes(lesson: Lesson, run: dict[int, list[Part]]) -> bool:
    return bool(lesson.about) and all(
        any(not is_mended(lesson, part) for part in run.get(one, ())) for one in lesson.about
    )


def is_mended(lesson: Lesson, part: Part) -> bool:
    """Whether the command is run in the way that gets round the lesson. No way does for harm."""
    if is_severe(lesson.severity) or (command := part.command) is None:
        return False
    if any(wrapper.startswith(_RUNNERS) for wrapper in command.wrappers):
        return True
    manner = [*command.wrappers, *(name for name, _ in command.assignments), command.directory]
    advised = (lesson.fix or "").replace("=", " ").replace("`", " ").split()
    return lesson.fix_kind == "change" and any(word in advised for word in manner)
