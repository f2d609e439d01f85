import pytest

from forewarn import SettingsError, SyncGuard
from support import python

FILE = """
topology:
  id: swarm
  intent_monitoring: {enabled: true, default_strategy: nudge, default_threshold: 0.25}
agents:
  - id: researcher
    archetype: deep-researcher
    depends_on: [planner]
    intent_monitoring: {enabled: true, threshold: auto, on_drift: warn}
  - id: formatter
    intent_monitoring: {enabled: false}
"""


@pytest.fixture
def monitoring(tmp_path):
    def of(text, agent, **settings):
        (path := tmp_path / "topology.yaml").write_text(text)
        core = SyncGuard(topology=path, **settings)._core
        found = core.topology.monitoring(agent, core.settings)
        return found and (found.on_drift, found.threshold)

    return of


def test_an_agents_entry_beats_the_topology_which_beats_the_settings(monitoring):
    assert monitoring(FILE, "researcher") == ("warn", "auto")
    assert monitoring(FILE, "unlisted", on_drift="log", drift_threshold=0.9) == ("nudge", 0.25)
    assert monitoring(FILE, "formatter", on_drift="nudge") is None


def test_an_agent_may_opt_in_alone_and_then_logs_with_auto(monitoring):
    text = "agents: [{id: one, intent_monitoring: {enabled: true}}, {id: two}]"
    assert (monitoring(text, "one"), monitoring(text, "two")) == (("log", "auto"), None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FILE.replace("on_drift: warn", "on_drift: block"), "agents.0.intent_monitoring.on_drift"),
        (FILE.replace("threshold: auto", "treshold: 0.3"), "treshold: unknown key"),
        (FILE.replace("0.25", "-1"), "default_threshold: "),
        (FILE.replace("intent_monitoring", "intent_monitor"), "did you mean intent_monitoring"),
        (FILE.replace("formatter", "researcher"), "listed twice"),
        (FILE + "agents: [{id: other}]", "agents is given twice"),
        ("agents: [", "not valid YAML"),
        ("", "neither"),
    ],
)
def test_a_mistake_in_the_file_is_named(monitoring, text, message):
    with pytest.raises(SettingsError, match=message):
        monitoring(text, "researcher")


def test_names_and_versions_are_read_as_they_were_typed(tmp_path):
    text = "topology: {id: no, version: 1.10}\nagents:\n\u00a0 - id: \u201ccoder\u201d\n"
    (path := tmp_path / "topology.yaml").write_text(text + "    archetype: 007", "utf-8")
    core = SyncGuard(topology=path, on_drift="log")._core
    found = core.topology.monitoring("coder", core.settings)
    assert (found.topology, found.version, found.archetype) == ("no", "1.10", "007")


def test_a_client_with_drift_off_loads_neither_yaml_nor_the_rules():
    loaded = python("import sys, forewarn; forewarn.SyncGuard(); print(*sys.modules)").stdout
    assert not {"yaml", "forewarn_shared.drift.topology"} & set(loaded.split())
