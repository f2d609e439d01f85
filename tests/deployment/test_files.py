"""The deployment's files, as their own tools read them and against each other."""

import json
import os
import re

import pytest
import yaml

from deployment.composed import DOT_ENV, services
from deployment.probing import tool
from forewarn_shared.settings import Settings, load_settings
from forewarn_workers.monitoring.metrics import FLEET, PREFIX, WORKER
from forewarn_workers.runtime.roles import ROLES
from support import ROOT

PROMETHEUS = ROOT / "ops" / "prometheus"
NAMES = {PREFIX + metric.name for metric in (*FLEET, *WORKER)}


def compose_config(variables, **options):
    arguments = "--env-file", os.devnull, "config", "--format", "json"
    environment = {"PATH": os.environ["PATH"], **variables}
    return tool("docker-compose", *arguments, cwd=ROOT, env=environment, **options)


@pytest.fixture(scope="module")
def manifests():
    rendered = tool("kubectl", "kustomize", ROOT / "ops" / "kubernetes").stdout
    return {(one["kind"], one["metadata"]["name"]): one for one in yaml.safe_load_all(rendered)}


def of_kind(manifests, wanted):
    return {name: one for (kind, name), one in manifests.items() if kind == wanted}


def test_compose_reads_the_file_as_the_end_to_end_test_does():
    theirs = json.loads(compose_config(DOT_ENV).stdout)["services"]
    assert theirs.keys() == services().keys()
    for name, ours in services().items():
        assert theirs[name]["command"] == ours["command"]
        assert theirs[name]["environment"].items() >= ours["environment"].items()
        assert theirs[name].get("healthcheck", {}).get("test") == ours.get("healthcheck", {}).get(
            "test"
        )
    published = {
        (name, port["host_ip"], port["target"])
        for name, service in theirs.items()
        for port in service.get("ports", [])
    }
    assert published == {("redis", "127.0.0.1", 6379), ("web", "127.0.0.1", Settings().http_port)}


@pytest.mark.parametrize("password", DOT_ENV)
def test_compose_has_no_default_password(password):
    result = compose_config(DOT_ENV | {password: ""}, check=False)
    assert result.returncode != 0
    assert password in result.stderr


def test_compose_plays_every_role_and_keeps_the_model_where_the_image_looks():
    image = (ROOT / "ops" / "Dockerfile").read_text()
    assert re.findall(r"^USER (.*)", image, re.MULTILINE) == ["10001"]
    [cache] = re.findall(r"HF_HOME=(\S+)", image)
    assert set(ROLES) <= {word for one in services().values() for word in one["command"]}
    for service in services().values():
        if {"embed", "search"} & set(service["command"]):
            assert f"models:{cache}" in service["volumes"]


def test_the_image_is_built_from_files_that_exist_and_are_let_in():
    image = (ROOT / "ops" / "Dockerfile").read_text()
    copied = {word for line in re.findall(r"COPY ([^-].*) \S+", image) for word in line.split()}
    let_in = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert copied == set(let_in)
    assert all((ROOT / path).exists() for path in copied if "*" not in path)


def test_the_manifests_run_the_commands_and_settings_that_compose_does(manifests):
    [settings] = of_kind(manifests, "ConfigMap").values()
    port = load_settings(None, settings["data"]).health_port
    deployments = of_kind(manifests, "Deployment")
    assert deployments.keys() == {"worker", "search", "scheduler", "web"}
    for name, deployment in deployments.items():
        pod = deployment["spec"]["template"]["spec"]
        [container] = pod["containers"]
        assert container["command"] == services()[name]["command"]
        assert settings["data"].items() <= services()[name]["environment"].items()
        assert {"name": "health", "containerPort": port} in container["ports"]
        assert container["livenessProbe"]["httpGet"]["path"] == "/livez"
        assert container["readinessProbe"]["httpGet"]["path"] == "/readyz"


def test_each_service_and_trigger_leads_somewhere(manifests):
    pods = [one["spec"]["template"] for one in of_kind(manifests, "Deployment").values()]
    addresses = set()
    for name, service in of_kind(manifests, "Service").items():
        [port], selector = service["spec"]["ports"], service["spec"]["selector"]
        [pod] = [one for one in pods if selector.items() <= one["metadata"]["labels"].items()]
        assert port["targetPort"] in [one["name"] for one in pod["spec"]["containers"][0]["ports"]]
        addresses.add(f"http://{name}.{service['metadata']['namespace']}.svc:{port['port']}/lag")
    [scaled] = of_kind(manifests, "ScaledObject").values()
    assert {one["metadata"]["url"] for one in scaled["spec"]["triggers"]} <= addresses
    assert (
        "replicas" not in manifests["Deployment", scaled["spec"]["scaleTargetRef"]["name"]]["spec"]
    )


def test_prometheus_accepts_the_rules_and_each_alert_fires_when_it_should():
    tool("promtool", "check", "config", PROMETHEUS / "prometheus.yml")
    tool("promtool", "test", "rules", PROMETHEUS / "alerts.test.yml")


def test_every_alert_is_tested_and_reads_real_metrics():
    rules = (PROMETHEUS / "alerts.yml").read_text()
    assert set(re.findall(r"forewarn_\w+", rules)) <= NAMES
    alerts = set(re.findall(r"alert: (\w+)", rules))
    tested = (PROMETHEUS / "alerts.test.yml").read_text()
    assert set(re.findall(r"Forewarn[A-Z]\w+", tested)) == alerts
