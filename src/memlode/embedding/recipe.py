"""How a model is meant to be used, from the settings that are published with it."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memlode.model.errors import EmbeddingError

LONGEST_WINDOW = 512  # attention's memory grows with the square of the window
POOLINGS = {"mean_tokens": "mean", "cls_token": "cls", "lasttoken": "last"}

# ONNX exports often leave out the sentence-transformers settings. These families need them.
FAMILIES: dict[str, dict[str, Any]] = {
    r"\ball-minilm-l6": {"window": 256},
    r"\be5-(small|base|large)": {"query_prefix": "query: ", "passage_prefix": "passage: "},
    r"\bbge-(small|base|large|m3)": {"pooling": "cls"},
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe:
    window: int = LONGEST_WINDOW
    pooling: str = "mean"
    query_prefix: str = ""
    passage_prefix: str = ""
    projects: bool = False  # a dense layer follows the pooling


def read_recipe(folder: Path, name: str) -> Recipe:
    def settings(file: str) -> Any:
        return json.loads((folder / file).read_bytes()) if (folder / file).is_file() else {}

    config = settings("config.json")
    known_as = f"{name} {config.get('_name_or_path', '')}".lower()
    found = dict(next((usual for family, usual in FAMILIES.items() if re.search(family, known_as)), {}))
    limits = (
        settings("sentence_bert_config.json").get("max_seq_length") or found.get("window"),
        settings("tokenizer_config.json").get("model_max_length"),
        config.get("max_position_embeddings"),
        LONGEST_WINDOW,
    )
    found["window"] = int(min(filter(None, limits)))
    if pooling := settings("1_Pooling/config.json"):
        found["pooling"] = _pooling(pooling, name)
    prompts = settings("config_sentence_transformers.json").get("prompts") or {}
    if prefix := prompts.get("query"):
        found["query_prefix"] = prefix
    if prefix := prompts.get("document") or prompts.get("passage") or prompts.get("corpus"):
        found["passage_prefix"] = prefix
    projects = any(module["type"].endswith("Dense") for module in settings("modules.json"))
    return Recipe(**found, projects=projects)


def _pooling(settings: dict[str, Any], name: str) -> str:
    flags = [key for key, on in settings.items() if key.startswith("pooling_mode_") and on]
    mode = str(settings.get("pooling_mode") or "+".join(key.removeprefix("pooling_mode_") for key in flags))
    pooling = POOLINGS.get(mode, mode)
    if pooling not in POOLINGS.values():
        raise EmbeddingError(f"{name} pools by {mode}: choose a model with mean, CLS or last-token pooling")
    return pooling
