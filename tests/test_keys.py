import json
import re
from contextlib import closing

import pytest
from stores import on_disk

import memlode
from memlode.features import keys
from memlode.storage.database import connect


def test_the_command(command, url):
    def run(*arguments, **options):
        return command("--db", url, *arguments, **options)

    secret = run("--agent", "bot", "keys", "create", "ada", "--read-only", "--name", "laptop").stdout
    assert re.fullmatch(r"mem_[\w-]{40,}\n", secret)
    [listed] = json.loads(run("keys", "list", "--json").stdout)
    assert listed.items() >= {"user": "ada", "agent": "bot", "read_only": True, "name": "laptop"}.items()
    assert listed["id"] in run("keys", "list", "ada").stdout
    assert "not to a workspace" in run("keys", "create", "ada", "--workspace", "shop", check=False).stderr
    assert "Revoked" in run("keys", "revoke", listed["id"]).stdout
    assert "no such key" in run("keys", "revoke", secret, check=False).stderr


def test_only_a_hash_is_stored(path):
    with memlode.open(path, embedder=None) as mem:
        secret, key = keys.create(mem.store, "ada")
        assert keys.find(mem.store, secret) == key
        assert keys.find(mem.store, key.hash) is None
        assert key.hash.encode() in on_disk(path)
        assert secret[4:].encode() not in on_disk(path)


@pytest.mark.parametrize("limits", [{"agent": ""}, {"namespace": " "}, {"agent": "memlode:owner"}])
def test_a_bad_tie_makes_no_key(mem, limits):
    with pytest.raises(memlode.InvalidInput):
        keys.create(mem.store, "ada", **limits)
    assert keys.listed(mem.store) == []


def test_a_backup_is_given_the_present_keys(path, tmp_path):
    with memlode.open(path, embedder=None) as mem:
        stale, kept = (keys.create(mem.store, user) for user in ("ada", "bob"))
        copy = mem.backup(tmp_path / "copy.db")
        keys.revoke(mem.store, stale[0])
        later = keys.create(mem.store, "cy")
        with closing(connect(copy)) as restored:
            keys.carry_over(mem.store.database, restored)
    with memlode.open(copy, embedder=None) as mem:
        assert keys.listed(mem.store) == [kept[1], later[1]]
