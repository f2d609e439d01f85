"""What the tests of this folder ask of tools and of a health port."""

import os
import shutil
import socket
import subprocess

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def tool(name, *arguments, check=True, **options):
    need(shutil.which(name), f"{name} on PATH")
    result = subprocess.run([name, *map(str, arguments)], capture_output=True, text=True, **options)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def certificate_in(folder):
    """The paths of a key and of a certificate for the loopback address."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    tool("openssl", *request.split(), *files)
    return key, certificate


def get(port, path):
    return httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False, timeout=30)


def status(port, path):
    try:
        return get(port, path).status_code
    except httpx.TransportError:
        return None


def samples(text):
    """Each value, by its name without the prefix and then its labels' values."""
    return {
        (sample.name.removeprefix("forewarn_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
