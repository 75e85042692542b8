"""Working out the edits that register Memlode with a host, or take it out again."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from memlode.interfaces.hooks.hosts import Host
from memlode.interfaces.setup import launch
from memlode.interfaces.setup.files import Change, ConfigFile
from memlode.interfaces.setup.jsonc import Keys
from memlode.interfaces.setup.targets import Target

SERVER = "memlode"


def plan(target: Target, variables: Mapping[str, str], *, remove: bool = False) -> list[Change]:
    """The files that would change. All are read first, so one that can't be edited stops the whole."""
    servers = ConfigFile(target.locate(target.servers_file))
    files = {servers.path: servers}
    if remove:
        _remove_server(servers, target)
    else:
        _register_server(servers, target, variables)
    if host := target.hooks:
        path = target.locate(host.hooks_file)
        hooks = files[path] = files.get(path) or ConfigFile(path)
        if not remove:
            _register_hooks(hooks, host, launch.hook_command(host.name, variables))
        _remove_hooks(hooks, host, keep=() if remove else tuple(host.events))
    return [change for file in files.values() if (change := file.change())]


def _register_server(file: ConfigFile, target: Target, variables: Mapping[str, str]) -> None:
    """Field by field, so that what the user has added to the entry stays."""
    entry = [target.servers_key, SERVER]
    before = file.get(entry, dict)
    if before and "command" not in before:
        raise file.refusal(f"it has a server named {SERVER} that is not a command; rename or remove that")
    command, *arguments = [*launch.PROGRAM, "mcp", "--host", target.name]
    environment = {**target.server_variables, **variables}
    for name, value in {**target.server_fields, "command": command, "args": arguments}.items():
        file.put([*entry, name], value)
    for name, value in environment.items():
        file.put([*entry, "env", name], value)
    for name in set(launch.CARRIED) - set(environment):
        file.remove([*entry, "env", name])
    if file.get(entry) != before:
        words = [*(f"{name}={value}" for name, value in environment.items()), command, *arguments]
        file.steps.append(f"{'update' if before else 'add'} the MCP server {SERVER}: {shlex.join(words)}")


def _remove_server(file: ConfigFile, target: Target) -> None:
    if "command" in (file.get([target.servers_key, SERVER], dict) or {}):
        file.remove([target.servers_key, SERVER])
        file.prune([target.servers_key])
        file.steps.append(f"remove the MCP server {SERVER}")


def _register_hooks(file: ConfigFile, host: Host, command: str) -> None:
    changed = []
    if host.flat and file.get(["version"]) is None:
        file.put(["version"], 1)
    for name, event in host.events.items():
        before = file.get(["hooks", name], list)
        if keys := next(_handlers(file, host, name), None):
            file.put([*keys, "command"], command)
        else:
            handler: dict[str, Any] = {"command": command, "timeout": event.timeout * host.timeout_unit}
            matcher = {"matcher": event.trigger} if event.trigger else {}
            group = matcher | {"hooks": [{"type": "command"} | handler]}
            file.append(["hooks", name], handler if host.flat else group)
        if file.get(["hooks", name]) != before:
            changed.append(name)
    if changed:
        file.steps.append(f"on {', '.join(changed)}, run: {command}")


def _remove_hooks(file: ConfigFile, host: Host, *, keep: tuple[str, ...]) -> None:
    """Take out Memlode's handlers, but for one on each event to keep."""
    removed = []
    for name in file.get(["hooks"], dict) or {}:
        surplus = list(_handlers(file, host, name))[name in keep :]
        for keys in reversed(surplus):
            file.remove(keys)
            if not host.flat and not file.get(keys[:-1]) and not file.has_comments(keys[:-2]):
                file.remove(keys[:-2])
        if surplus:
            file.prune(["hooks", name])
            removed.append(name)
    if removed:
        if not host.flat:
            file.prune(["hooks"])
        file.steps.append(f"remove Memlode's {'surplus ' if keep else ''}hooks on {', '.join(removed)}")


def _handlers(file: ConfigFile, host: Host, event: str) -> Iterator[Keys]:
    """Where Memlode's handlers of an event are."""
    for index, entry in _objects(file.get(["hooks", event])):
        if host.flat and launch.is_hook_command(entry.get("command")):
            yield ["hooks", event, index]
        for inner, handler in _objects(None if host.flat else entry.get("hooks")):
            if launch.is_hook_command(handler.get("command")):
                yield ["hooks", event, index, "hooks", inner]


def _objects(items: object) -> list[tuple[int, dict[str, Any]]]:
    listed = items if isinstance(items, list) else []
    return [(index, item) for index, item in enumerate(listed) if isinstance(item, dict)]
