import inspect

import pytest

import forewarn
from forewarn_shared.errors import SettingsError
from forewarn_shared.settings import Settings, load_settings
from support import python


def test_the_public_names_are_these():
    assert set(forewarn.__all__) == {
        *("Briefed", "Briefing", "Hint"),
        *("Guard", "SyncGuard", "Run", "SyncRun", "guard_step", "testing"),
        *("Review", "StepWarning", "Reinforcement", "Related", "Decision", "Fact", "DriftResult"),
        *("ForewarnError", "InvalidInput", "SettingsError", "Unavailable", "GuardrailError"),
        *("GuardrailTriggered", "GuardrailAcknowledgementRequired", "GuardrailUnchecked"),
        *("Monitor", "LoopReport", "Signal", "ObservedStep", "LoopInterrupted"),
        *("analyze_trace", "analyze_file", "convergence_score"),
    }


@pytest.mark.parametrize(
    "pair", [(forewarn.Guard, forewarn.SyncGuard), (forewarn.Run, forewarn.SyncRun)]
)
def test_the_sync_classes_have_the_same_methods(pair):
    def methods(kind):
        found = inspect.getmembers(kind, inspect.isfunction)
        return {name: inspect.signature(one).parameters for name, one in found if name[0] != "_"}

    assert methods(pair[0]) == methods(pair[1])


def test_using_the_client_loads_nothing_heavy(options):
    code = """
import sys, forewarn
assert forewarn.SyncGuard(*sys.argv[1:], deadline=30).before_step(tool="ls").status == "checked"
print(*sys.modules)
"""
    loaded = set(python(code, options["url"], options["namespace"]).stdout.split())
    assert not loaded & {"numpy", "faiss", "spacy", "onnxruntime", "sqlalchemy", "forewarn_workers"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_arguments_beat_variables_which_beat_the_file(tmp_path, encoding):
    file = tmp_path / "forewarn.toml"
    file.write_text('policy = "block"\r\ndeadline = 1\r\nnamespace = "file"\r\n', encoding)
    variables = {
        "FOREWARN_CONFIG": str(file),
        "FOREWARN_DEADLINE": "2",
        "FOREWARN_NAMESPACE": "env",
    }
    settings = load_settings(None, variables, namespace="given", url=None)
    assert (settings.policy, settings.deadline, settings.namespace) == ("block", 2, "given")


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"FOREWARN_POLCY": "warn"}, "FOREWARN_POLCY; did you mean FOREWARN_POLICY"),
        ({"FOREWARN_POLICY": "wran"}, "FOREWARN_POLICY: input should be 'shadow'"),
        ({"FOREWARN_NAMESPACE": "a:b"}, "FOREWARN_NAMESPACE"),
        ({"FOREWARN_CONFIG": "/nowhere.toml"}, "cannot read settings file"),
    ],
)
def test_a_bad_setting_is_named(variables, message):
    with pytest.raises(SettingsError, match=message):
        load_settings(None, variables)


def test_the_variables_of_a_kubernetes_service_are_no_settings():
    variables = {
        "FOREWARN_SERVICE_HOST": "10.0.0.1",
        "FOREWARN_WEB_SERVICE_PORT_HTTP": "80",
        "FOREWARN_PORT": "tcp://10.0.0.1:80",
        "FOREWARN_HTTP_PORT": "tcp://10.0.0.2:80",
        "FOREWARN_PORT_80_TCP_ADDR": "10.0.0.1",
    }
    assert load_settings(None, variables) == Settings()
