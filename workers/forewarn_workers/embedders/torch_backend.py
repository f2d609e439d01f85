"""The `[torch]` backend: any sentence-transformers model, on any device."""

import os
import threading
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from forewarn_workers.embedders.contract import (
    MAX_TOKENS,
    EmbedderError,
    Scripts,
    Vectors,
    clip,
    summary,
    unit_rows,
)
from forewarn_workers.embedders.model_files import local_folder, quiet, space_name


class TorchEmbedder:
    def __init__(self, model: str, device: str | None = None) -> None:
        try:
            self._model = _load(model, device)
        except EmbedderError:
            raise
        except Exception as error:  # Three libraries, each with errors of its own.
            raise EmbedderError(
                f"embedding model {model} cannot be loaded ({summary(error)}); check "
                "embedding_model, embedding_device and the network, or name a local folder"
            ) from error
        # The tokenizer is reconfigured by every call, which is not safe across threads.
        self._lock = threading.Lock()
        self.name = space_name(model)
        self.dimensions = int(self._encode(["ready"]).shape[1])
        tokenizer = self._model.tokenizer
        self._scripts = Scripts(getattr(tokenizer, "backend_tokenizer", tokenizer))

    def embed(self, texts: Sequence[str]) -> Vectors:
        if not texts:
            return np.empty((0, self.dimensions), dtype=np.float32)
        return self._encode([clip(text) for text in texts])

    def reads(self, text: str) -> bool:
        return self._scripts.cover(text)

    def _encode(self, texts: list[str]) -> Vectors:
        with self._lock:
            rows = self._model.encode(texts, show_progress_bar=False)
        return unit_rows(np.asarray(rows, dtype=np.float32))


def _load(model: str, device: str | None) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise EmbedderError(
            f'embedding_backend "torch" needs {error.name}: pip install "forewarn[torch]"'
        ) from error
    if "OMP_NUM_THREADS" not in os.environ:
        import_module("torch").set_num_threads(1)
    import_module("transformers.utils.logging").disable_progress_bar()
    source = str(local_folder(model) or model)
    with quiet("sentence_transformers", "transformers"):
        try:
            loaded = SentenceTransformer(source, device=device, local_files_only=True)
        except (OSError, ValueError, TypeError):  # Not cached, or only in part.
            loaded = SentenceTransformer(source, device=device)
    if (loaded.max_seq_length or 0) > MAX_TOKENS:
        loaded.max_seq_length = MAX_TOKENS
    return loaded
