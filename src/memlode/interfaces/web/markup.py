"""Markdown as HTML that can do nothing: no tags of its own, no images, and only plain kinds of link."""

import re
from collections.abc import Callable
from functools import cache
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

_LONGEST = 300_000  # characters; a longer text would keep the reader waiting, so it is shown as it is
_OUTSIDE = re.compile(r"(?:https?://|mailto:)", re.IGNORECASE)
_DOCUMENT = re.compile(r"([^:#?/][^:#?]*\.md)(?:#.*)?")
_FRONT_MATTER = re.compile(r"---\r?\n(.*?)\r?\n---\r?\n", re.DOTALL)


def rendered(text: str, link_to: Callable[[str], str]) -> Markup:
    """`link_to` gives the address of another document, from a path that is relative to this one."""
    if len(text) > _LONGEST:
        return Markup("<pre>{}</pre>").format(text)
    text, front = text.removeprefix("\ufeff"), Markup()
    if found := _FRONT_MATTER.match(text):
        text, front = text[found.end() :], Markup("<pre>{}</pre>").format(found[1])
    parser = _parser()
    tokens = parser.parse(text)
    for token in tokens:
        if style := token.attrs.pop("style", None):  # a table's alignment, which the policy would block
            token.attrs["class"] = str(style).removeprefix("text-align:")
        for child in token.children or ():
            _disarm(child, link_to)
    return front + Markup(parser.renderer.render(tokens, parser.options, {}))


def _disarm(token: Token, link_to: Callable[[str], str]) -> None:
    if token.type == "image":
        label = f"Image not loaded: {token.content} ({token.attrs['src']})"
        token.type, token.children = "html_inline", None
        token.content = str(Markup('<span class="image">{}</span>').format(label))
    elif token.type == "link_open":
        address = str(token.attrs.pop("href"))
        if _OUTSIDE.match(address):
            token.attrs |= {
                "href": address,
                "title": address,
                "rel": "noopener noreferrer",
                "target": "_blank",
            }
        elif path := _DOCUMENT.fullmatch(address):
            token.attrs["href"] = link_to(unquote(path[1]))


@cache
def _parser() -> MarkdownIt:
    return MarkdownIt("js-default", {"html": False, "breaks": True})  # a log has an entry on each line
