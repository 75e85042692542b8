"""One config file, with the environment above it and arguments above that."""

from dataclasses import dataclass

import pytest

import memlode
from memlode import InvalidInput, config


@dataclass(frozen=True)
class Feature:
    enabled: bool = True
    limit: int = 3
    share: float = 0.5
    words: tuple[str, ...] = ()


@pytest.fixture
def file(home, monkeypatch):
    monkeypatch.setenv("MEMLODE_CONFIG", "~/config.toml")
    return home / "config.toml"


def opened(*url, **options):
    with memlode.open(*url, **options) as mem:
        return mem.remember("one"), mem.status().location


def test_with_no_settings_the_store_is_in_the_data_folder(home):
    saved, location = opened()
    assert (saved.user, saved.namespace, saved.agent, saved.workspace) == ("default", "default", None, None)
    assert location == str(config.data_folder() / "memlode.db")
    assert location.startswith(str(home))


def test_arguments_beat_the_environment_which_beats_the_file(file, home, monkeypatch):
    file.write_text('db = "~/file.db"\nuser = "file"\nagent = "file"\nworkspace = "file"\n[other]\nx = 1')
    assert opened()[1] == str(home / "file.db")
    for name in ("USER", "AGENT"):
        monkeypatch.setenv(f"MEMLODE_{name}", "environment")
    monkeypatch.setenv("MEMLODE_DB", str(home / "environment.db"))
    saved, location = opened(user="argument")
    assert (saved.user, saved.agent, saved.workspace) == ("argument", "environment", "file")
    assert location == str(home / "environment.db")
    assert opened(home / "argument.db")[1] == str(home / "argument.db")


def test_a_file_saved_on_windows_reads_the_same(file):
    file.write_bytes('\ufeffuser = "Zoë"\r\nembedder = "none"\r\n'.encode())
    with memlode.open() as mem:
        assert (mem.remember("one").user, mem.flush()) == ("Zoë", 0)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (b"user = ada", "not valid TOML"),
        (b'usr = "ada"', "unknown setting 'usr'"),
        (b"user = 3", "user must be text"),
        (b'timezone = "Mars/Base"', "unknown time zone 'Mars/Base'"),
        ('user = "ada"'.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_named_and_no_store_is_made(file, path, written, cause):
    file.write_bytes(written)
    with pytest.raises(InvalidInput, match=cause):
        memlode.open(path)
    assert not path.exists()


def test_a_features_table_has_types(file, monkeypatch):
    file.write_text('[feature]\nshare = 1\nwords = ["a"]')
    monkeypatch.setenv("MEMLODE_FEATURE_ENABLED", "Off")
    monkeypatch.setenv("MEMLODE_FEATURE_LIMIT", "7")
    assert config.load(Feature, "feature") == Feature(enabled=False, limit=7, share=1, words=("a",))
    monkeypatch.setenv("MEMLODE_FEATURE_ENABLED", "perhaps")
    with pytest.raises(InvalidInput, match="MEMLODE_FEATURE_ENABLED must be true or false"):
        config.load(Feature, "feature")


def test_an_account_with_no_home_is_told_so(path, monkeypatch):
    monkeypatch.delenv("HOME")
    monkeypatch.setattr("os.getuid", lambda: 2_000_000_123)  # which no account has
    with pytest.raises(InvalidInput, match="set HOME"):
        memlode.open(path)
