"""Whether a worker on this machine would find its model."""

import importlib.util
import os

from forewarn_shared.settings import Settings
from forewarn_workers.doctor.finding import Finding
from forewarn_workers.embedders import EmbedderError, load_embedder
from forewarn_workers.embedders.model_files import local_folder


def local_model(settings: Settings) -> Finding:
    model, backend = settings.embedding_model, settings.embedding_backend
    try:
        if backend == "torch":
            local_folder(model)
            return _installed("sentence_transformers", 'pip install "forewarn[torch]"')
        if backend != "onnx":
            return _installed(backend.partition(":")[0], "install it, or mend embedding_backend")
        # Read as the hub's client is imported. A look must not start a download.
        os.environ["HF_HUB_OFFLINE"] = "1"
        dimensions = load_embedder(settings).dimensions
    except EmbedderError as error:
        found, _, mend = str(error).rpartition("; ")
        if "is not cached" not in found:
            return Finding("model", "fail", found, mend)
        mend = (
            "a worker downloads it as it starts; with no network, set embedding_model to a folder"
        )
        return Finding("model", "warn", f"{model} is not on this machine", mend)
    return Finding("model", "ok", f"{model} loads on this machine ({dimensions} dimensions)")


def _installed(module: str, mend: str) -> Finding:
    """Not loaded: torch takes long, and a user's own backend may call a service."""
    try:
        is_there = importlib.util.find_spec(module) is not None
    except (ImportError, ValueError):
        is_there = False
    if not is_there:
        return Finding("model", "fail", f"the backend needs {module}, which is missing here", mend)
    return Finding("model", "ok", f"{module} is installed here; the model itself was not tried")
