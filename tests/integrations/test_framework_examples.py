import runpy

import pytest

from support import ROOT


@pytest.mark.parametrize(
    "name", ["langchain_agent", "langgraph_planner", "openai_agents_sdk", "pydantic_ai_agent"]
)
def test_the_example_shows_what_the_model_is_told(name, options, monkeypatch, capsys):
    for setting, value in options.items():
        monkeypatch.setenv(f"FOREWARN_{setting.upper()}", str(value))
    runpy.run_path(str(ROOT / "examples" / name / "main.py"), run_name="__main__")
    told = "Forewarn notes" if name == "langgraph_planner" else "git: command not found"
    assert told in capsys.readouterr().out
