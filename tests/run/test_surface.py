"""What an editor shows of the client."""

import inspect
import re
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

from forewarn import Guard, Monitor, Review, Run, SyncGuard, SyncRun
from forewarn._facts import Facts, SyncFacts
from forewarn._guard_settings import GuardOptions, LoopOptions
from forewarn_shared.settings import Settings
from forewarn_shared.settings.loops import LoopSettings
from support import ROOT


def test_the_typed_settings_are_those_that_a_client_acts_on():
    page = (ROOT / "docs" / "reference.md").read_text()
    for_clients = page[page.index("### What to do") : page.index("### Embeddings")]
    for_workers = {"burst_writes", "burst_seconds", "trust_threshold", "fix_min_runs"}
    for_workers |= {"lessons_per_action", *re.findall(r"similarity_threshold_\w+", page)}
    named = set(re.findall(r"^- `(\w+)`", for_clients, re.MULTILINE)) - for_workers
    assert GuardOptions.__optional_keys__ == {
        "data_dir",
        "source",
        *named,
        *LoopSettings.model_fields,
    }
    assert LoopOptions.__optional_keys__ == LoopSettings.model_fields.keys()
    for name, hint in get_type_hints(GuardOptions).items():
        checked = Settings.model_fields[name].annotation
        if get_origin(checked) is Literal or checked in (bool, int, float):
            assert (hint, get_args(hint)) == (checked, get_args(checked)), name


@pytest.mark.parametrize(
    "kind", [Guard, SyncGuard, Run, SyncRun, Facts, SyncFacts, Review, Monitor]
)
def test_every_public_method_describes_its_parameters(kind):
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if not name.startswith("_") or (name == "__init__" and kind in (Guard, Monitor)):
            assert method.__doc__, name
            for parameter in list(inspect.signature(method).parameters)[1:]:
                assert f"{parameter}: " in method.__doc__, (name, parameter)
