"""The default backend: a sentence model run by ONNX Runtime, with no torch."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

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
from forewarn_workers.embedders.model_files import onnx_files, space_name


class OnnxEmbedder:
    def __init__(self, model: str, device: str | None = None) -> None:
        # Or ONNX Runtime reports its use to its makers, from a worker that holds users' data.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        try:
            import onnxruntime
            from tokenizers import Tokenizer
        except ImportError as error:
            raise EmbedderError(
                f'embedding needs {error.name}: pip install "forewarn[server]"'
            ) from error
        provider = f"{(device or 'cpu').upper()}ExecutionProvider"
        providers = [
            p for p in onnxruntime.get_available_providers() if p.upper() == provider.upper()
        ]
        if not providers:
            raise EmbedderError(
                f"this ONNX Runtime cannot use embedding_device {device}; "
                'unset it, or set embedding_backend to "torch"'
            )
        files = onnx_files(model)
        options = onnxruntime.SessionOptions()
        # Workers scale by process; a thread pool in each would fight over the cores.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(str(files.graph), options, providers)
            self._inputs = [given.name for given in self._session.get_inputs()]
            outputs = [output.name for output in self._session.get_outputs()]
            self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
            self._first_token_only = _pools_by_first_token(files.pooling)
            self._tokenizer = Tokenizer.from_file(str(files.tokenizer))
            self._tokenizer.no_padding()
            self._tokenizer.enable_truncation(MAX_TOKENS)
            self.dimensions = len(self._embed_one("ready"))
        except Exception as error:  # Both libraries raise bare Exceptions.
            raise EmbedderError(
                f"embedding model {model} cannot be loaded ({summary(error)}); "
                f"replace the files in {files.tokenizer.parent} or choose another embedding_model"
            ) from error
        self.name = space_name(model)
        self._scripts = Scripts(self._tokenizer)

    def embed(self, texts: Sequence[str]) -> Vectors:
        # One at a time: on one thread a batch is no faster, and padding changes the last bits.
        rows = np.array([self._embed_one(text) for text in texts], dtype=np.float32)
        return unit_rows(rows.reshape(len(texts), self.dimensions))

    def reads(self, text: str) -> bool:
        return self._scripts.cover(text)

    def _embed_one(self, text: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(clip(text)).ids], dtype=np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        found: Vectors = self._session.run([self._output], {n: known[n] for n in self._inputs})[0][
            0
        ]
        if found.ndim == 2:
            found = found[0] if self._first_token_only else found.mean(axis=0)
        return found


def _pools_by_first_token(config: Path | None) -> bool:
    pooling = json.loads(config.read_bytes()) if config else {}
    return bool(pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls")
