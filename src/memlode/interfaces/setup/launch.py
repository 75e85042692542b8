"""The commands that a host runs. They rely on neither its PATH, its folder nor the user's shell profile."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from memlode import config
from memlode.model.errors import InvalidInput
from memlode.text.redact import redact

# Without -P, a project's own json.py or memlode/ would be imported in place of the real one.
PROGRAM = (sys.executable, "-P", "-m", "memlode")

_SETTINGS = ("db", "user", "agent", "namespace", "embedder", "timezone")
_FOLDERS = ("MEMLODE_CONFIG", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE")
CARRIED = (*(f"MEMLODE_{name.upper()}" for name in (*_SETTINGS, "workspace")), *_FOLDERS)

_WORD = r"""(?:[^\s'"\\;&|]|\\.|'[^']*'|"[^"]*")++"""  # one word of a shell's, quoted or not
_HOOK = re.compile(rf"(?:\w+={_WORD} )*(?:{_WORD}(?: -\w)* -m memlode|(?P<script>{_WORD})) hook(?: {_WORD})*")


def carried_variables(options: Mapping[str, str]) -> dict[str, str]:
    """What chose this command's store, identity and model, for processes that won't inherit it.

    A workspace comes only from an option: one in the environment is usually meant for one project.
    """
    if "session" in options:
        raise InvalidInput("--session doesn't go with setup: each conversation is a session of its own")
    inherited = (name for name in CARRIED if name != "MEMLODE_WORKSPACE")
    chosen = {name: value for name in inherited if (value := os.environ.get(name))}
    chosen |= {f"MEMLODE_{name.upper()}": value for name, value in options.items()}
    for name, value in chosen.items():
        if "://" in value and redact(value)[1]:
            raise InvalidInput(
                f"{name} holds a password, which a hook's command line would show to other users; "
                f"set it in {config.config_file()} instead"
            )
    return {name: _anchored(name, chosen[name]) for name in CARRIED if name in chosen}


def hook_command(host: str, variables: Mapping[str, str]) -> str:
    """A line for the host's shell."""
    words = [*PROGRAM, "hook", host]
    if os.name != "nt":
        return " ".join([*(f"{name}={shlex.quote(v)}" for name, v in variables.items()), shlex.join(words)])
    if ours := [name for name in variables if name.startswith("MEMLODE_")]:
        raise InvalidInput(f"on Windows a hook can't be given {ours[0]}; set it in {config.config_file()}")
    return subprocess.list2cmdline(words)


def is_hook_command(command: object) -> bool:
    """Whether this runs Memlode's hook, from any installation, and does nothing else."""
    found = _HOOK.fullmatch(command.strip()) if isinstance(command, str) else None
    return bool(found and PureWindowsPath((found["script"] or "memlode").strip("'\"")).stem == "memlode")


def _anchored(name: str, value: str) -> str:
    """The value, with any path in it made absolute."""
    is_store_file = name == "MEMLODE_DB" and "://" not in value
    is_model_folder = name == "MEMLODE_EMBEDDER" and Path(value.partition("#")[0]).expanduser().is_dir()
    if name in _FOLDERS or is_store_file or is_model_folder:
        return str(Path(value).expanduser().absolute())
    return value
