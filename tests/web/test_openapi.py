import subprocess
import sys


async def test_the_routes_are_these_and_no_page_loads_outside_assets(api, agent):
    paths = (await agent.get("/openapi.json")).json()["paths"]
    assert {path: sorted(methods) for path, methods in paths.items()} == {
        "/v1/briefings": ["post"],
        "/v1/events": ["post"],
        "/v1/reviews": ["post"],
        "/v1/facts": ["get"],
        "/v1/facts/{key}": ["delete", "get", "put"],
        "/v1/quarantine": ["get", "post"],
        "/v1/traces": ["post"],
    }
    for viewer in "docs", "redoc":
        assert (await agent.get(f"{api}/{viewer}")).status_code == 404


async def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(api, holder, tmp_path):
    operator = await holder("fuzzer", "operator")
    options = {
        "--header": f"Authorization: {operator.headers['Authorization']}",
        "--checks": "not_a_server_error,status_code_conformance,response_schema_conformance",
        "--phases": "fuzzing",
        "--max-examples": "10",
        "--seed": "1",
        "--request-timeout": "60",
        "--suppress-health-check": "all",
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api}/v1/openapi.json"]
    command += [part for option in options.items() for part in option]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 10" in result.stdout
