"""The search models, loaded once in each process. Whatever goes wrong, keywords still work."""

import hashlib
import json
import logging
import os
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from django.conf import settings

if TYPE_CHECKING:  # the `embeddings` extra may be missing
    from fastembed import TextEmbedding
    from fastembed.rerank.cross_encoder import TextCrossEncoder

T = TypeVar("T")

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 5  # enough to read a model from disk; a download goes on in the background
RETRY_SECONDS = 60


@dataclass(frozen=True)
class Model:
    encoder: "TextEmbedding"
    fingerprint: str  # vectors compare only with those of the same fingerprint


class _Loader(Generic[T]):
    """Loads the model that a setting names, in the background, until that works."""

    def __init__(self, setting: str, load: Callable[[str], T]) -> None:
        self.setting, self.name = setting, getattr(settings, setting)
        self.model: T | None = None
        self.wait_until = time.monotonic() + PATIENCE_SECONDS
        self.tried = threading.Event()
        threading.Thread(target=self._run, args=[load], name="search-model", daemon=True).start()

    def _run(self, load: Callable[[str], T]) -> None:
        while self.model is None and self.name == getattr(settings, self.setting):
            try:
                self.model = load(self.name)
            except Exception as error:  # noqa: BLE001 - ONNX Runtime's errors share no other base
                log.error("Searching without a model. %s", explain(self.name, error))
            self.tried.set()
            if self.model is None:
                time.sleep(RETRY_SECONDS)


_loaders: dict[str, _Loader[Any]] = {}
_lock = threading.Lock()


def current() -> Model | None:
    """Return the embedding model, or None if it is unset, broken or still loading."""
    return _loaded("EMBEDDING_MODEL", load)


def cross_encoder() -> "TextCrossEncoder | None":
    """As `current`, for the model that reranks."""
    return _loaded("RERANK_MODEL", load_cross_encoder)


def _loaded(setting: str, load: Callable[[str], T]) -> T | None:
    if not (name := getattr(settings, setting)):
        return None
    with _lock:
        if setting not in _loaders or _loaders[setting].name != name:
            _loaders[setting] = _Loader(setting, load)
        loader: _Loader[T] = _loaders[setting]
    loader.tried.wait(max(loader.wait_until - time.monotonic(), 0))
    return loader.model


def explain(name: str, error: Exception) -> str:
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, ModuleNotFoundError):
        cause += ". Install pratique[embeddings]."
    return f"The model {name} cannot be loaded. {cause}"


def load(name: str) -> Model:
    """Load a folder, one of fastembed's models, or a Hugging Face repository with an ONNX file."""
    folder, file = _locate(name)
    from fastembed import TextEmbedding

    identity = name.lower()
    if folder:
        first_token = _pools_first_token(folder)
        identity = f"{_digest(folder / file)} {_digest(folder / 'tokenizer.json')} {first_token}"
        name = _register(name, file=file, first_token=first_token)
    elif not _is_listed(name, TextEmbedding.list_supported_models()):
        name = _register(name, file=file, first_token=False)
    encoder = TextEmbedding(name, **_options(folder))
    list(encoder.query_embed("Does it run?"))
    return Model(encoder, hashlib.sha256(identity.encode()).hexdigest()[:16])


def load_cross_encoder(name: str) -> "TextCrossEncoder":
    """As `load`, for a model that scores a query and a text together."""
    folder, file = _locate(name)
    from fastembed.common.model_description import ModelSource
    from fastembed.rerank.cross_encoder import TextCrossEncoder

    if folder or not _is_listed(name, TextCrossEncoder.list_supported_models()):
        source, name = ModelSource(hf=name), _alias(name)
        TextCrossEncoder.add_custom_model(name, source, file)
    encoder = TextCrossEncoder(name, **_options(folder))
    list(encoder.rerank("Does it run?", ["It does."]))
    return encoder


def _locate(name: str) -> tuple[Path | None, str]:
    """Return the model's folder, if it is one, and its ONNX file. Call before any import of it."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    folder = Path(name).expanduser()
    if not (folder.is_dir() or name.startswith(("/", ".", "~"))):
        return None, "onnx/model.onnx"
    return folder, "model.onnx" if (folder / "model.onnx").exists() else "onnx/model.onnx"


def _is_listed(name: str, models: list[dict[str, Any]]) -> bool:
    return any(each["model"].lower() == name.lower() for each in models)


def _options(folder: Path | None) -> dict[str, Any]:
    # One thread for each text: requests already run in parallel, and a backlog must not starve
    # them.
    path = folder and str(folder)
    return {"cache_dir": str(settings.HOME / "models"), "threads": 1, "specific_model_path": path}


def _alias(source: str) -> str:
    return f"{source} ({secrets.token_hex(4)})"  # fastembed takes a name only once


def _register(source: str, *, file: str, first_token: bool) -> str:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    alias = _alias(source)
    pooling = PoolingType.CLS if first_token else PoolingType.MEAN
    TextEmbedding.add_custom_model(alias, pooling, True, ModelSource(hf=source), 0, file)
    return alias


def _pools_first_token(folder: Path) -> bool:
    config = folder / "1_Pooling" / "config.json"  # where sentence-transformers says so
    return config.exists() and bool(json.loads(config.read_bytes()).get("pooling_mode_cls_token"))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
