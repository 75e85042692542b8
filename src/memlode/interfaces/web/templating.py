"""The templates, and the files that they refer to."""

from functools import cache
from pathlib import Path
from typing import get_args
from zlib import crc32

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from memlode.interfaces.web import wording
from memlode.model.records import MemoryType, Tier

_HERE = Path(__file__).parent

ASSETS = {"page.css": "text/css", "page.js": "text/javascript", "icon.svg": "image/svg+xml"}


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(**context)


@cache
def asset(name: str) -> bytes:
    return (_HERE / "static" / name).read_bytes()


@cache
def _asset_path(name: str) -> str:
    """It changes with the content, so browsers may keep the file for good."""
    return f"/static/{name}?{crc32(asset(name)):x}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {
        "asset": _asset_path,
        "notice": wording.notice,
        "TYPES": get_args(MemoryType),
        "TIERS": get_args(Tier),
    }
    environment.filters |= {each.__name__: each for each in wording.FILTERS}
    return environment
