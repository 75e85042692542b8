"""Text into the token windows that a model reads, without the parts that it can't read.

An English model spells out Russian letter by letter and sees Thai as unknown tokens, so that all
such texts look alike to it. They are better left to keyword search.
"""

import unicodedata
from collections import Counter
from functools import cached_property
from pathlib import Path

from tokenizers import Tokenizer

from memlode.embedding.recipe import Recipe

QUERY_TOKENS = 128
QUERY_CHARACTERS = 2048  # more than those tokens can span in ordinary text

# A vocabulary covers a script if it has this many pieces of words in it. Where one character is a
# word or a syllable, single characters count too, and many more are needed.
ENOUGH_PIECES = 50
ENOUGH_PIECES_IN = {"CJK": 1500, "HANGUL": 500}


def _script(character: str) -> str:
    return unicodedata.name(character, "UNNAMED").replace("-", " ").split()[0]


class Reader:
    def __init__(self, file: Path, recipe: Recipe) -> None:
        self._tokenizer = Tokenizer.from_file(file).compile()
        self._unknown = {self._tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>")}
        self._window = recipe.window
        bare, framed = self._encode("a"), self._tokenizer.encode("a", padding=None, truncation=None).ids
        start = framed.index(bare[0])
        self._closing = framed[start + len(bare) :]
        self._openings = {
            True: framed[:start] + self._encode(recipe.query_prefix.rstrip()),
            False: framed[:start] + self._encode(recipe.passage_prefix.rstrip()),
        }

    def windows(self, text: str, *, query: bool) -> list[list[int]]:
        """The model's inputs for `text`: none if it is unreadable, and at most one for a query."""
        opening = self._openings[query]
        room = (min(self._window, QUERY_TOKENS) if query else self._window) - len(opening + self._closing)
        if query and len(text) > QUERY_CHARACTERS:
            text = f"{text[: QUERY_CHARACTERS // 2]} {text[-QUERY_CHARACTERS // 2 :]}"
        ids = [token for token in self._encode(self._readable(text)) if token not in self._unknown]
        if query and len(ids) > room:  # a long prompt asks its question at the start or at the end
            ids = ids[: room // 2] + ids[-(room // 2) :]
        count = -(-len(ids) // room)
        # Windows of equal length, so that the last is not a few tokens without their context.
        return [
            opening + ids[len(ids) * part // count : len(ids) * (part + 1) // count] + self._closing
            for part in range(count)
        ]

    def body(self, *, query: bool) -> slice:
        """Where the text's own tokens are in a window."""
        return slice(len(self._openings[query]), -len(self._closing) or None)

    def _encode(self, text: str) -> list[int]:
        # encode_special_tokens keeps a "[SEP]" in the user's text as ordinary text.
        return self._tokenizer.encode(
            text, add_special_tokens=False, encode_special_tokens=True, padding=None, truncation=None
        ).ids

    def _readable(self, text: str) -> str:
        """`text` without what the model can't read, or "" if that is most of its letters."""
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text)
            unread = {ord(each): " " for each in set(text) if not each.isascii() and not self._reads(each)}
            if unread:
                letters = sum(map(str.isalpha, text))
                text = text.translate(unread)
                if 2 * sum(map(str.isalpha, text)) < letters:
                    return ""
        return text if any(map(str.isalnum, text)) else ""

    def _reads(self, character: str) -> bool:
        category = unicodedata.category(character)
        if category == "Cs":
            return False
        if category[0] in "LM" and (script := _script(character)) not in ("LATIN", "COMBINING", "VARIATION"):
            return script in self._scripts
        # One unknown emoji would make the whole word that it touches unknown.
        return self._unknown.isdisjoint(self._encode(character))

    @cached_property
    def _scripts(self) -> set[str]:
        """The scripts, other than Latin, that the vocabulary covers."""
        pieces: Counter[str] = Counter()
        for token, number in self._tokenizer.get_vocab().items():
            if token.isascii():
                continue
            piece = self._tokenizer.decode([number]).strip(
                "# "
            )  # byte-level tokens are unreadable as they are
            if piece[:1].isalpha() and (len(piece) > 1 or _script(piece) in ENOUGH_PIECES_IN):
                pieces[_script(piece[0])] += 1
        return {name for name, count in pieces.items() if count >= ENOUGH_PIECES_IN.get(name, ENOUGH_PIECES)}
