"""Which repository a folder is in. Git's files are read directly, because a hook has no time to start git."""

import re
from pathlib import Path
from typing import NamedTuple

_SECTION = re.compile(r'^[ \t]*\[[ \t]*(?:(?i:remote)[ \t]+"(.*?)"|[^\]\n]*)[ \t]*\]', re.MULTILINE)
_URL = re.compile(r'^[ \t]*url[ \t]*=[ \t]*(?:"(.*)"|([^#;\n]*))', re.MULTILINE | re.IGNORECASE)
_HOSTED = re.compile(
    r"(?:[\w+.-]+://(?:.*@)?(\[.*?\]|[^/:]+)(?::\d*)?/|(?:[^/]*@)?([^/:]{2,}):(?!//))([^?#]*)"
)
# Where a service spells one repository differently for ssh and for https.
_SPELLINGS = (
    (r"^(?:www|ssh|altssh)\.", ""),
    (r"^(dev\.azure\.com)/v3/", r"\1/"),
    (r"/_git/", "/"),
    (r"^([^/]+)/scm/(?=[^/]+/)", r"\1/"),
    (r"/?\.git$", ""),
)


class Repository(NamedTuple):
    root: Path  # the same for all of its worktrees
    remote: str | None  # normalised


def repository_of(folder: Path) -> Repository | None:
    for checkout in (folder, *folder.parents):
        marker = checkout / ".git"
        own = checkout / _read(marker).removeprefix("gitdir:").strip() if marker.is_file() else marker
        # A repository of dotfiles doesn't make one project of everything in the home folder.
        if not (own / "HEAD").exists() or (checkout != folder and checkout == Path.home().resolve()):
            continue
        root, common = checkout, own
        if (own / "commondir").exists():
            common = (own / _read(own / "commondir").strip()).resolve()
            root = common.parent if common.name == ".git" else common
        url = _remote_url(_read(common / "config"))
        return Repository(root, normalise_remote(url, root) if url else None)
    return None


def normalise_remote(url: str, root: Path) -> str:
    """host/path, with no scheme, credentials or port. For a remote on this machine, its folder."""
    if url.startswith("file://") or not (hosted := _HOSTED.match(url)):
        folder = (root / url.removeprefix("file://")).resolve()
        return str(folder.parent if folder.name == ".git" else folder)
    name = f"{hosted[1] or hosted[2]}/{hosted[3].strip('/')}".lower()
    for pattern, replacement in _SPELLINGS:
        name = re.sub(pattern, replacement, name)
    return name


def _remote_url(config: str) -> str | None:
    """The URL of `origin`, or else of the first remote."""
    urls: dict[str, str] = {}
    _, *sections = _SECTION.split(config)
    for remote, body in zip(sections[::2], sections[1::2], strict=True):
        if remote and (found := _URL.search(body)):
            urls.setdefault(remote, found[1] or (found[2] or "").strip())
    return urls.get("origin") or next(iter(urls.values()), None)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except FileNotFoundError:
        return ""
