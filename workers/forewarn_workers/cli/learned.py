"""Tells the user what their saved transcripts have taught."""

from forewarn_shared.prompt import printable
from forewarn_workers.cli.terminal import counted, print_note
from forewarn_workers.replay.past import Learned

_MOST_NAMED = 5


def show_learned(learned: Learned) -> None:
    problems = list(learned.damaged.values())
    for problem in problems[:_MOST_NAMED]:
        print_note(printable(problem))
    if learned.steps:
        print(
            f"Learned from {counted(learned.conversations, 'conversation')}: "
            f"{counted(learned.steps, 'call')}, of which {learned.failures:,} failed."
        )
    else:
        print("The transcripts hold nothing new.")
    left_out = {
        f"{counted(learned.known, 'call')} that it already knew": learned.known,
        f"{counted(learned.too_large, 'call')} too large to store": learned.too_large,
        f"what is over {learned.retention_days} days old in "
        f"{counted(learned.old, 'transcript')}": learned.old,
        f"what could not be read of {counted(len(problems), 'file')}": len(problems),
    }
    if said := [words for words, count in left_out.items() if count]:
        print(f"Left out: {'; '.join(said)}.")
    if not learned.settled:
        print("The workers have not counted all of it yet, so briefings will still grow.")
    for name, briefing in learned.briefings.items():
        print(f"\n{printable(name)} ({counted(learned.repositories[name], 'conversation')})")
        for item in briefing.items:
            print(f"  - {printable(item.text)}")
        if not briefing:
            print(
                f"  {briefing.reason or 'Nothing has gone wrong often enough to tell an agent of.'}"
            )
