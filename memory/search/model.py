"""The embedding model, loaded once in each process. Whatever goes wrong, keywords still work."""

import hashlib
import json
import logging
import os
import secrets
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

if TYPE_CHECKING:  # the `embeddings` extra may be missing
    from fastembed import TextEmbedding

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 5  # enough to read a model from disk; a download goes on in the background
RETRY_SECONDS = 60


@dataclass(frozen=True)
class Model:
    encoder: "TextEmbedding"
    fingerprint: str  # vectors compare only with those of the same fingerprint


class _Loader:
    def __init__(self, name: str) -> None:
        self.name = name
        self.model: Model | None = None
        self.wait_until = time.monotonic() + PATIENCE_SECONDS
        self.tried = threading.Event()
        threading.Thread(target=self._run, name="embedding-model", daemon=True).start()

    def _run(self) -> None:
        while self.model is None and self.name == settings.EMBEDDING_MODEL:
            try:
                self.model = load(self.name)
            except Exception as error:  # noqa: BLE001 - ONNX Runtime's errors share no other base
                log.error("Searching by keyword only. %s", explain(self.name, error))
            self.tried.set()
            if self.model is None:
                time.sleep(RETRY_SECONDS)


_loader: _Loader | None = None
_lock = threading.Lock()


def current() -> Model | None:
    """Return the configured model, or None if it is unset, broken or still loading."""
    global _loader
    if not settings.EMBEDDING_MODEL:
        return None
    with _lock:
        if _loader is None or _loader.name != settings.EMBEDDING_MODEL:
            _loader = _Loader(settings.EMBEDDING_MODEL)
        loader = _loader
    loader.tried.wait(max(loader.wait_until - time.monotonic(), 0))
    return loader.model


def explain(name: str, error: Exception) -> str:
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, ModuleNotFoundError):
        cause += ". Install pratique[embeddings]."
    return f"The embedding model {name} cannot be loaded. {cause}"


def load(name: str) -> Model:
    """Load a folder, one of fastembed's models, or a Hugging Face repository with an ONNX file."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from fastembed import TextEmbedding

    folder = Path(name).expanduser()
    path, identity = None, name.lower()
    if folder.is_dir() or name.startswith(("/", ".", "~")):
        file = "model.onnx" if (folder / "model.onnx").exists() else "onnx/model.onnx"
        path, first_token = str(folder), _pools_first_token(folder)
        identity = f"{_digest(folder / file)} {_digest(folder / 'tokenizer.json')} {first_token}"
        name = _register(name, file=file, first_token=first_token)
    elif identity not in {
        known["model"].lower() for known in TextEmbedding.list_supported_models()
    }:
        name = _register(name, file="onnx/model.onnx", first_token=False)
    # One thread for each text: requests already run in parallel, and a backlog must not starve
    # them.
    encoder = TextEmbedding(name, str(settings.HOME / "models"), 1, specific_model_path=path)
    list(encoder.query_embed("Does it run?"))
    return Model(encoder, hashlib.sha256(identity.encode()).hexdigest()[:16])


def _register(source: str, *, file: str, first_token: bool) -> str:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    alias = f"{source} ({secrets.token_hex(4)})"  # fastembed takes a name only once
    pooling = PoolingType.CLS if first_token else PoolingType.MEAN
    TextEmbedding.add_custom_model(alias, pooling, True, ModelSource(hf=source), 0, file)
    return alias


def _pools_first_token(folder: Path) -> bool:
    config = folder / "1_Pooling" / "config.json"  # where sentence-transformers says so
    return config.exists() and bool(json.loads(config.read_bytes()).get("pooling_mode_cls_token"))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
