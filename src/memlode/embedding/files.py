"""Where a model's files are: in a folder, in the hub's cache, or still to be downloaded."""

import json
import os
import re
from collections.abc import Collection
from pathlib import Path

from memlode.embedding.base import one_line
from memlode.model.errors import EmbeddingError

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
USUAL_GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
SETTINGS = (
    "config.json",
    "tokenizer_config.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
)
HUB_TIMEOUT = 5.0


def locate(model: str | Path, file: str | None) -> tuple[Path, str]:
    """The folder that holds `model`, and its ONNX file's path in there."""
    if isinstance(model, str):
        return _cached(model, file) or _download(model, file)
    if not model.is_dir():
        raise EmbeddingError(f"no model folder at {model}: give a folder, OWNER/NAME or openai:MODEL")
    present = [name for name in (file, "tokenizer.json", *USUAL_GRAPHS) if name and (model / name).is_file()]
    return model, _needed(str(model), present, file)[0]


def _needed(model: str, listing: Collection[str], file: str | None) -> list[str]:
    """Which of a model's files we read, the ONNX file first."""
    graph = next((name for name in ([file] if file else USUAL_GRAPHS) if name in listing), None)
    if graph is None:
        raise EmbeddingError(
            f"{model} has no {file or 'onnx/model.onnx'}: choose an ONNX export, "
            "or name its file as MODEL#path/to/file.onnx"
        )
    if "tokenizer.json" not in listing:
        raise EmbeddingError(f"{model} has no tokenizer.json: choose an export that includes it")
    extras = (f"{graph}_data", f"{graph}.data", *SETTINGS)  # large graphs keep their weights beside them
    return [graph, "tokenizer.json", *(name for name in extras if name in listing)]


def assets() -> Path:
    """Our part of the folder that huggingface_hub sets aside for what libraries derive from models."""
    return _hub_folder("assets", "HF_ASSETS_CACHE", "HUGGINGFACE_ASSETS_CACHE") / "memlode" / "graphs"


def _hub_cache() -> Path:
    return _hub_folder("hub", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")


def _hub_folder(name: str, variable: str, older: str) -> Path:
    """The folder that huggingface_hub would use. Importing it to ask costs more than loading the model."""
    home = os.getenv("HF_HOME") or f"{os.getenv('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    return Path(os.path.expandvars(os.getenv(variable) or os.getenv(older) or f"{home}/{name}")).expanduser()


def _cached(model: str, file: str | None) -> tuple[Path, str] | None:
    """The oldest complete download, so that vectors don't change when another program fetches an update."""
    repository = _hub_cache() / f"models--{model.replace('/', '--')}"
    for tree in sorted(repository.glob("trees/*.json"), key=lambda path: path.stat().st_mtime):
        try:
            needed = _needed(model, json.loads(tree.read_bytes())["files"], file)
        except (EmbeddingError, ValueError, KeyError):
            continue  # another revision may have the file; if none does, the download says what is wrong
        folder = repository / "snapshots" / tree.stem
        if all((folder / name).is_file() for name in needed):
            return folder, needed[0]
    return None


def _download(model: str, file: str | None) -> tuple[Path, str]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import httpx2
    import huggingface_hub as hub

    try:
        # Asked first because this call has a time limit and no retries: being offline shows at once.
        siblings = hub.model_info(model, timeout=HUB_TIMEOUT).siblings or []
        needed = _needed(model, [sibling.rfilename for sibling in siblings], file)
        folder = hub.snapshot_download(model, allow_patterns=needed, cache_dir=_hub_cache())
    except (OSError, ValueError, httpx2.HTTPError) as error:
        raise EmbeddingError(
            f"can't download {model} ({one_line(error)}): check the name and the network, "
            "or set MEMLODE_EMBEDDER to a model's folder, or to none for keyword search"
        ) from error
    return Path(folder), needed[0]
