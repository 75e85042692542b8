import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from embedding_server import EmbeddingServer

from memlode.embedding import DEFAULT_MODEL, OnnxEmbedder, from_record, resolve
from memlode.embedding.files import locate
from memlode.embedding.network import Network
from memlode.embedding.reader import Reader
from memlode.embedding.recipe import Recipe
from memlode.model.errors import EmbeddingError, InvalidInput

OTHER_SCRIPTS = [
    "我喜欢在周末去爬山",
    "わたしはねこがすきです",
    "コンピューター",
    "Я люблю гулять по вечерам",
    "मुझे चाय पसंद है",
    "ฉันชอบกินข้าว",
    "أحب القراءة في المساء",
    "나는 커피를 좋아한다",
    "Μου αρέσει η θάλασσα",
]


@pytest.fixture(scope="module")
def model():
    return OnnxEmbedder()


@pytest.fixture
def folder_with(tmp_path):
    """A copy of the default model, with the given settings files."""

    def make(settings, name="model"):
        source, graph = locate(DEFAULT_MODEL, None)
        folder = tmp_path / name
        (folder / "1_Pooling").mkdir(parents=True)
        (folder / "model.onnx").symlink_to(source / graph)
        (folder / "tokenizer.json").symlink_to(source / "tokenizer.json")
        for file, content in settings.items():
            (folder / file).write_text(json.dumps(content))
        return folder

    return make


def run_python(code, **environment):
    command = [sys.executable, "-c", f"import os, sys\nfrom memlode.embedding import *\n{code}"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_meaning_is_nearer_than_chance(model):
    vectors = model.embed(["I adopted a puppy", "We have a new dog", "The invoice is overdue"])
    assert (vectors.shape, vectors.dtype) == ((3, 384), np.float32)
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert vectors[0] @ vectors[1] > 0.4 > 0.2 > vectors[0] @ vectors[2]
    assert model.embed([]).shape == (0, 384)


def test_a_vector_depends_on_its_text_alone(model):
    texts = [f"Note {n}: " + "the boiler was serviced " * (n % 7) for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: model.embed([text])[0], texts))
    assert np.array_equal(model.embed(texts), alone)


def test_the_end_of_a_long_text_counts(model):
    start = "The quarterly tax return is due in April. " * 60
    whole, cut, topic = model.embed([start + "Penguins dive for fish. " * 100, start, "penguins"])
    assert whole @ topic > cut @ topic + 0.2


def test_a_long_query_is_one_window_of_its_head_and_tail(model):
    def prompt(middle="tax", end="penguins"):
        return "hello " + "filler " * 5000 + middle + " filler" * 5000 + f" {end}"

    first, second, third = model.embed([prompt(), prompt(middle="jam"), prompt(end="rockets")], query=True)
    assert np.array_equal(first, second)
    assert not np.array_equal(first, third)
    assert len(next(model.token_vectors([prompt()], query=True))) == 126


@pytest.mark.parametrize("text", [*OTHER_SCRIPTS, "🎉🎉", "❤️", "?!...", "", " \n", "\ud800", "Я люблю git"])
def test_unreadable_text_gets_no_vector(model, text):
    assert not model.embed([text]).any()
    assert next(model.token_vectors([text])).shape == (0, 384)


@pytest.mark.parametrize(
    "text", ["green tea party 绿茶", "green🍵 tea party", "ｇｒｅｅｎ tea párty", "green tea party चाय"]
)
def test_mixed_text_is_read_without_its_unreadable_runs(model, text):
    assert np.array_equal(model.embed([text]), model.embed(["green tea party"]))


def test_a_multilingual_vocabulary_reads_every_script():
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    file = ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "tokenizer.json")
    reader = Reader(try_to_load_from_cache(*file) or hf_hub_download(*file), Recipe())
    assert [text for text in OTHER_SCRIPTS if not reader.windows(text, query=False)] == []


def test_token_vectors_are_the_texts_own_tokens(model):
    rows = list(model.token_vectors(["red car", "tea " * 600, "a [SEP]"]))
    assert [len(each) for each in rows] == [2, 600, 4]
    assert np.allclose(np.linalg.norm(rows[1], axis=1), 1)


def test_a_folder_is_the_same_model_and_is_recorded(model, folder_with, monkeypatch, tmp_path):
    folder = folder_with({}, "models/mini")
    monkeypatch.chdir(tmp_path)
    name = resolve("models/mini#model.onnx").name
    assert name == f"{folder}#model.onnx"
    assert np.array_equal(from_record(name).embed(["tea"]), model.embed(["tea"]))


def test_cls_pooling_is_honoured(model, folder_with):
    embedder = resolve(folder_with({"1_Pooling/config.json": {"pooling_mode_cls_token": True}}))
    reader, network = model._loaded.get()
    first = network.tokens(reader.windows("green tea", query=False)[0])[0]
    assert np.allclose(embedder.embed(["green tea"])[0], first / np.linalg.norm(first), atol=1e-6)


def message(*fields):
    """A short protobuf message, from (number, small integer or bytes) pairs."""
    return b"".join(
        bytes([n << 3, value]) if isinstance(value, int) else bytes([n << 3 | 2, len(value)]) + value
        for n, value in fields
    )


def test_a_graph_is_given_only_the_inputs_that_it_has(folder_with):
    def tensor(name, kind):
        shape = message((1, message((2, b"n"))), (1, message((2, b"t"))))
        return message((1, name), (2, message((1, message((1, kind), (2, shape))))))

    # The whole model: sentence_embedding = float(input_ids).
    to_float = message((1, b"to"), (3, 1)) + b"\xa0\x01\x02"
    node = message((1, b"input_ids"), (2, b"sentence_embedding"), (4, b"Cast"), (5, to_float))
    graph = message((1, node), (11, tensor(b"input_ids", 7)), (12, tensor(b"sentence_embedding", 1)))
    folder = folder_with({})
    (folder / "cast.onnx").write_bytes(message((1, 8), (7, graph), (8, message((2, 13)))))
    network = Network(folder / "cast.onnx", Recipe())
    assert network.sentence([3, 4]).tolist() == [3, 4]


def test_the_window_is_honoured(model, folder_with):
    embedder = resolve(folder_with({"sentence_bert_config.json": {"max_seq_length": 4}}))
    mean = model.embed(["green tea", "red car"]).sum(axis=0)
    assert embedder.embed(["green tea red car"])[0] @ mean / np.linalg.norm(mean) > 0.995


@pytest.mark.parametrize(
    "settings",
    [
        {"config.json": {"_name_or_path": "intfloat/e5-small-v2"}},
        {"config_sentence_transformers.json": {"prompts": {"query": "query: ", "document": "passage: "}}},
    ],
)
def test_prefixes_are_honoured(model, folder_with, settings):
    embedder = resolve(folder_with(settings))
    assert np.allclose(embedder.embed(["tea"], query=True), model.embed(["query: tea"]), atol=1e-6)
    assert np.allclose(embedder.embed(["tea"]), model.embed(["passage: tea"]), atol=1e-6)
    assert not embedder.embed(["绿茶"]).any()
    assert len(next(embedder.token_vectors(["tea"]))) == 1


@pytest.mark.parametrize(
    ("settings", "suffix", "cause"),
    [
        ({}, "-missing", "no model folder"),
        ({}, "#other.onnx", "has no other.onnx"),
        ({"broken.onnx": "text"}, "#broken.onnx", "can't load"),
        ({"1_Pooling/config.json": {"pooling_mode_max_tokens": True}}, "", "pools by max"),
        ({"modules.json": [{"type": "models.Dense"}]}, "", "no sentence vectors"),
    ],
)
def test_an_unusable_folder_names_the_cause(folder_with, settings, suffix, cause, capfd):
    with pytest.raises(EmbeddingError, match=cause):
        resolve(f"{folder_with(settings)}{suffix}").embed(["tea"])
    assert capfd.readouterr().out == ""


def test_a_cached_model_needs_no_hub_leaves_no_telemetry_and_survives_a_fork(tmp_path):
    folder, _ = locate(DEFAULT_MODEL, None)
    code = """
model = resolve(DEFAULT_MODEL)
assert not {"onnxruntime", "tokenizers", "httpx2"} & set(sys.modules)
texts = ["the boiler was serviced " * 20] * 8
before = model.embed(texts)
if not os.fork():
    sys.exit(0 if (model.embed(texts) == before).all() else 1)
assert os.wait()[1] == 0
assert "huggingface_hub" not in sys.modules
"""
    home = str(tmp_path)  # onnxruntime's telemetry would keep a device id here
    assert run_python(code, HOME=home, XDG_CACHE_HOME=home, HF_HUB_CACHE=str(folder.parents[2])) == ""
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def copies(tmp_path, monkeypatch):
    """Lists the optimised copies of models, in a folder that starts empty."""
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return lambda: sorted(tmp_path.glob("assets/memlode/graphs/*"))


def afresh(model=DEFAULT_MODEL):
    return OnnxEmbedder(model).embed(["the boiler was serviced"]).tolist()


def test_a_model_gives_the_same_vectors_with_a_copy_and_where_none_can_be_kept(copies, tmp_path):
    (tmp_path / "assets").write_text("a file in the folder's place")
    expected = afresh()
    (tmp_path / "assets").unlink()
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(afresh, [DEFAULT_MODEL] * 3)) == [expected] * 3
    [copy] = copies()
    made = (copy / "weights").stat().st_mtime_ns
    assert afresh() == expected
    assert (copy / "weights").stat().st_mtime_ns == made


@pytest.mark.parametrize("part", ["graph.onnx", "weights"])
def test_a_copy_that_is_cut_short_is_replaced(copies, part):
    expected = afresh()
    [copy] = copies()
    size = (copy / part).stat().st_size
    os.truncate(copy / part, size // 2)
    assert afresh() == afresh() == expected
    assert (copy / part).stat().st_size == size


def test_a_changed_model_gets_a_new_copy_and_old_ones_go(copies, folder_with):
    folder = folder_with({})
    graph = (folder / "model.onnx").read_bytes()
    afresh(folder)
    [old] = copies()
    os.utime(old, (0, 0))
    (folder / "model.onnx").unlink()
    (folder / "model.onnx").write_bytes(graph)
    afresh(folder)
    [new] = copies()
    assert new != old


def test_what_a_killed_process_left_of_a_copy_goes(copies):
    afresh()
    [copy] = copies()
    for name in ("unfinished-long-ago", "unfinished-just-now"):
        (copy.parent / name / "inner").mkdir(parents=True)
    os.utime(copy.parent / "unfinished-long-ago", (0, 0))
    afresh()
    assert [each.name for each in copies()] == [copy.name, "unfinished-just-now"]


def test_a_child_that_collects_a_dropped_model_does_not_hang():
    code = """
import gc, signal, time, warnings
warnings.simplefilter("ignore", DeprecationWarning)
os.register_at_fork(after_in_child=lambda: (signal.alarm(20), gc.collect()))
gc.disable()
OnnxEmbedder(threads=3).embed(["tea"])
time.sleep(0.1)  # for its threads to fall asleep
if not os.fork():
    os._exit(0)
print(os.wait()[1])
"""
    assert run_python(code) == "0\n"


def test_the_number_of_threads_never_changes_a_vector():
    one, three = OnnxEmbedder(threads=1), OnnxEmbedder(threads=3)
    for texts in (["tea"], ["the boiler was serviced " * 30] * 8):  # threads share one, or take one each
        assert one.embed(texts).tolist() == three.embed(texts).tolist()


def test_a_child_forked_in_the_middle_of_a_text_embeds_and_exits():
    code = """
import threading, warnings
warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads, which is the point
model, texts, done = OnnxEmbedder(threads=3), ["the boiler was serviced " * 20], threading.Event()
expected = model.embed(texts)
def keep_busy():
    while not done.is_set():
        model.embed(texts)
threading.Thread(target=keep_busy).start()
for uses_it in (True, False) * 4:
    if not os.fork():
        sys.exit(int(uses_it and (model.embed(texts) != expected).any()))
    print(os.wait()[1])
done.set()
"""
    assert run_python(code) == "0\n" * 8


def test_embedding_works_while_the_program_exits():
    code = "import atexit; atexit.register(lambda: print(OnnxEmbedder().embed(['tea ' * 99] * 4).shape))"
    assert run_python(code) == "(4, 384)\n"


def test_a_failed_download_names_the_fix_and_is_not_retried_at_once(tmp_path):
    code = """
model = resolve(DEFAULT_MODEL)
for _ in range(3):
    try:
        model.embed(["tea"])
    except Exception as error:
        print(type(error).__name__, error)
"""
    with EmbeddingServer() as hub:
        lines = run_python(code, HF_HUB_CACHE=str(tmp_path), HF_ENDPOINT=hub.url).splitlines()
    assert len(lines) == 3
    assert all(line.startswith("EmbeddingError can't download") and "EMBEDDER" in line for line in lines)
    assert len(hub.requests) == 1


def test_records_of_hub_models():
    assert resolve(f"{DEFAULT_MODEL}#onnx/model_quantized.onnx").name == DEFAULT_MODEL
    for name in (DEFAULT_MODEL, f"{DEFAULT_MODEL}#onnx/model.onnx"):
        assert from_record(name).name == name
    assert [from_record(name) for name in ("", "relative", "custom:a/b")] == [None] * 3


def lengths(texts):
    return [[len(text), 0] for text in texts]


def test_a_function_is_named_and_normalised():
    embedder = resolve(lengths)
    assert embedder.name == f"custom:{__name__}.lengths"
    assert embedder.embed(["tea", ""]).tolist() == [[1, 0], [0, 0]]
    assert from_record(embedder.name) is None
    assert resolve(lambda texts: lengths(texts)).name != resolve(lambda texts: np.ones((1, 2))).name


def test_an_object_keeps_its_name_and_learns_of_queries():
    class Own:
        name = "team/own"

        def embed(self, texts, *, query=False):
            return [[2 * query, 2 * (not query)]]

    embedder = resolve(Own())
    assert embedder.name == "custom:team/own"
    assert embedder.embed(["tea"], query=True).tolist() == [[1, 0]]


@pytest.mark.parametrize("result", [None, [[1]], [1, 2], [[], []], [[1], [1, 2]], [[1], [np.inf]], "ab"])
def test_a_functions_result_is_checked(result):
    with pytest.raises(EmbeddingError):
        resolve(lambda texts: result).embed(["a", "b"])


def test_a_functions_error_is_translated():
    with pytest.raises(EmbeddingError, match="ZeroDivisionError"):
        resolve(lambda texts: 1 / 0).embed(["a"])


@pytest.mark.parametrize("spec", ["", " ", 3, "openai:", "openai:small#many"])
def test_a_bad_spec_is_refused(spec):
    with pytest.raises(InvalidInput):
        resolve(spec)
