"""Whatever comes in, the readers of text keep their promises and an import ends well.

The date reader's and the redactor's properties are with their other tests.
"""

import copy
import csv
import io
import json
import uuid
import zipfile
from pathlib import Path
from typing import get_args

import pytest
from fleet import histories, opened
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from stores import LONG, faults

from memlode import InvalidInput
from memlode.features.transfer import Format
from memlode.text.chunks import SIZE, chunks
from memlode.text.markdown import first_heading, markdown_chunks
from memlode.text.terms import MAX_TERM, analyse

SYNTAX = [
    "# ",
    "```",
    "~~~",
    "\n",
    "\r\n",
    "\r",
    "\n\n",
    "> ",
    "- ",
    "|",
    "[",
    "<a>",
    ". ",
    " ",
    "\ufeff",
    "会议",
]
storable = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12)
runs = st.tuples(st.sampled_from(SYNTAX) | storable, st.sampled_from([1, 1, 2, 40, 500]))
long_texts = st.lists(runs, max_size=12).map(lambda parts: "".join(text * times for text, times in parts))
many = settings(max_examples=3_000 if LONG else 40)


def letters(text):
    return {character for character in text if character.isalnum()}


@many
@given(long_texts, long_texts)
def test_the_terms_of_a_text_are_those_of_its_words(one, other):
    terms = analyse(f"{one} {other}")
    assert terms.strong == analyse(one).strong + analyse(other).strong
    assert all(0 < len(term) <= MAX_TERM and term.split() == [term] for term in terms.strong + terms.weak)


@many
@given(long_texts)
def test_chunks_fit_leave_nothing_out_and_name_their_lines(text):
    found, lines = chunks(text), text.split("\n")
    assert letters("".join(chunk.text for chunk in found)) == letters(text)
    for chunk in found:
        assert 0 < len(chunk.text) <= SIZE
        assert chunk.text in "\n".join(lines[chunk.first_line - 1 : chunk.last_line])


@many
@given(long_texts)
def test_markdown_chunks_fit_leave_nothing_out_and_name_their_lines(text):
    found = markdown_chunks(text)
    assert letters("".join(chunk.text for chunk in found)) == letters(text)
    assert first_heading(text) in text
    for chunk in found:
        assert 0 < len(chunk.text) <= SIZE
        assert 1 <= chunk.first_line <= chunk.last_line <= text.count("\n") + 1


WHEN, SAID = "2026-02-03T09:00:00Z", [{"type": "text", "text": "The shop sells loose tea"}]
NOTE = {"content": "Tea is loose", "tags": ["a"], "at": WHEN, "expires_at": "2999-01-01", "importance": 0.5}
NOTE |= {"key": "k", "type": "semantic", "summary": "s", "speaker": "ann", "metadata": {"a": 1}, "more": 1}
CLAUDE = {
    "type": "user",
    "uuid": "u1",
    "parentUuid": "u0",
    "sessionId": "s",
    "cwd": "/gone",
    "timestamp": WHEN,
}
NODE = {"author": {"role": "user"}, "content": {"parts": ["Figs like sun"]}, "create_time": 1767225600.5}
MESSAGE = {"role": "user", "content": SAID, "name": "Kim", "timestamp": WHEN}
EXPORT = Path(__file__).parent / "data" / "format-1" / "export.jsonl"
SAMPLES = {
    "memlode": list(map(json.loads, EXPORT.read_bytes().splitlines())),
    "claude-code": [
        CLAUDE | {"message": {"role": "user", "content": "Why does checkout fail?"}},
        CLAUDE | {"type": "assistant", "uuid": "u2", "message": {"content": SAID, "id": "m"}},
    ],
    "codex": [
        {"type": "session_meta", "payload": {"id": "s", "cwd": "/gone"}},
        {"type": "response_item", "timestamp": WHEN, "payload": {"type": "message"} | MESSAGE},
    ],
    "chatgpt": [{"id": "c", "current_node": "a", "mapping": {"a": {"parent": None, "message": NODE}}}],
    "mcp": [
        {"type": "entity", "name": "Mira", "entityType": "person", "observations": ["Paints"]},
        {"type": "relation", "from": "Mira", "to": "Kiln", "relationType": "works_at"},
    ],
    "mem0": [
        {"results": [{"memory": "Is vegan", "user_id": "ann", "created_at": WHEN, "categories": ["a"]}]}
    ],
    "messages": [{"id": "c", "created_at": WHEN, "user_id": "ann", "messages": [MESSAGE]}],
    "json": [NOTE],
    "jsonl": [NOTE, {"text": "Likes jam", "date": "25/03/2026"}],
    "csv": [NOTE, NOTE | {"content": "Likes jam", "at": "March 25, 2026 2:30 PM"}],
}
ODD = [
    *(
        "",
        " ",
        "\0",
        "a\0b",
        "\ud83d",
        "x" * 2_000,
        "/" + "x" * 300,
        "/a\0",
        "../up",
        "~nobody",
        "{",
        "[[1]]",
    ),
    *("0001-01-01", "9999-12-31T23:59:59-12:00", "31/31/2026", "1/2/3", "99999", "²", "1e999", "9" * 5_000),
    *(-1, 0, 2**31, 2**63, 10**400, 1e308, -1e308, float("inf"), float("nan"), [], {}, [[]], [{}], [None]),
    *("turn", "document", "deleted", "rules", "payload", "session", "global", "working", "user", "assistant"),
]
scalars = st.sampled_from(ODD) | st.none() | st.booleans() | st.integers() | st.floats() | st.text()


def spots(data):
    """Every container in some data, with each of its keys."""
    for key in range(len(data)) if isinstance(data, list) else data if isinstance(data, dict) else ():
        yield data, key
        yield from spots(data[key])


names = st.sampled_from(sorted({key for _, key in spots(list(SAMPLES.values())) if isinstance(key, str)}))
values = scalars | st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names | scalars.map(str), inner, max_size=4),
    max_leaves=8,
)


def saved(format, records):
    if format == "csv" and records and all(isinstance(each, dict) for each in records):
        table = csv.DictWriter(text := io.StringIO(), list({name: 1 for each in records for name in each}))
        table.writeheader(), table.writerows(records)
        return text.getvalue().encode(errors="surrogatepass")
    if format in ("json", "chatgpt"):
        return json.dumps(records, indent=1).encode()
    return "".join(f"{json.dumps(each)}\n" for each in records).encode()


@st.composite
def with_other_values(draw, format):
    records = copy.deepcopy(SAMPLES[format])
    for _ in range(draw(st.integers(1, 3))):
        holder, key = draw(st.sampled_from(list(spots(records))))
        if isinstance(holder, dict) and draw(st.integers(0, 5)) == 5:
            key = draw(names)
        holder[key] = copy.deepcopy(draw(values))
    return saved(format, records)


@st.composite
def with_other_bytes(draw, whole):
    start = draw(st.integers(0, len(whole)))
    noise = draw(st.binary(max_size=4))
    return whole[:start] + noise + whole[start + draw(st.sampled_from([0, len(noise), 20, len(whole)])) :]


def files(format):
    anything = st.binary() | long_texts.map(str.encode)
    if format == "markdown":
        return anything
    other = anything | st.lists(values).map(lambda records: saved(format, records))
    kinds = [other, with_other_bytes(saved(format, SAMPLES[format])), *[with_other_values(format)] * 3]
    return st.sampled_from(kinds).flatmap(lambda kind: kind)


def assert_ends_well(mem, path, **options):
    """It is refused with a line that names the file and nothing stored, or stored once and readably."""
    mem = mem.bind(user=uuid.uuid4().hex)
    try:
        report = mem.import_path(path, users="merge", **options)
    except InvalidInput as error:
        refusal = str(error)
    else:
        stored, refusal = histories(mem), None
        assert len(stored) == report.added
        assert mem.import_path(path, users="merge", **options).added == 0
        json.dumps(report.to_dict())
        mem.bind(everything=True).search("tea"), mem.context()
        assert mem.export(path.with_name("export"), overwrite=True) == len(stored)
    assert refusal is None or (path.name in refusal and "\n" not in refusal and histories(mem) == {}), refusal


imports = settings(max_examples=600 if LONG else 15, suppress_health_check=list(HealthCheck))


@pytest.mark.parametrize("format", get_args(Format))
def test_any_file_is_imported_or_refused(path, format):
    suffix = {"markdown": "md", "csv": "csv", "json": "json", "chatgpt": "json"}.get(format, "jsonl")

    @imports
    @given(files(format), st.sampled_from([None, format]))
    def bring(content, named):
        (file := path.with_name(f"in.{suffix}")).write_bytes(content)
        assert_ends_well(mem, file, format=named)

    with opened(path) as mem:
        for format_, records in (
            SAMPLES.items() if format == "json" else ()
        ):  # so that they are worth changing
            path.with_name("sample").write_bytes(saved(format_, records))
            report = mem.bind(user=format_).import_path(path.with_name("sample"))
            assert (report.added > 0, report.reasons["invalid"], report.failures) == (True, 0, [])
        bring()
        assert faults(mem) == []


@pytest.mark.parametrize(
    ("after", "offset", "byte"),
    [(b"PK\1\2", 6, 65), (b"PK\1\2", 46, 0), (b"PK\1\2", 46, 255), (b"PK\3\4", 41, 0)],
    ids=["version", "no name", "name", "lzma"],
)
def test_a_wrong_byte_in_a_zip_is_refused(path, after, offset, byte):
    with zipfile.ZipFile(whole := io.BytesIO(), "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("café.csv", "text\ntea\n")
    content = bytearray(whole.getvalue())
    content[content.index(after) + offset] = byte
    (file := path.with_name("in.zip")).write_bytes(content)
    with opened(path) as mem, pytest.raises(InvalidInput, match=r"in\.zip"):
        mem.import_path(file)


@pytest.mark.parametrize("packing", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_any_damage_to_a_zip_is_named(path, packing):
    with zipfile.ZipFile(whole := io.BytesIO(), "w") as archive:
        for name, content in (("café.csv", saved("csv", [NOTE])), ("a.md", "# A")):
            archive.writestr(zipfile.ZipInfo(name), content, packing)

    @imports
    @given(with_other_bytes(whole.getvalue()))
    def bring(content):
        (file := path.with_name("in.zip")).write_bytes(content)
        assert_ends_well(mem, file)

    with opened(path) as mem:
        bring()
        assert faults(mem) == []
