"""Who is calling, where a memory lives, and the one rule of who sees what."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from memlode.model import values
from memlode.model.errors import InvalidInput

Scope = Literal["global", "workspace", "session"]
DEFAULT = "default"
OWNERS_AGENT = "memlode:owner"  # holds the owner's rules; no caller may act as it


class Place(NamedTuple):
    """Where one user's memory lives. `anchor` is the scope's workspace or session."""

    namespace: str
    agent: str | None
    scope: Scope
    anchor: str | None


@dataclass(frozen=True, slots=True)
class Identity:
    """Whom a call acts as.

    `everything` is the owner's view: all that the user has, in any place. `shared` is for an audience
    of others, as in a group chat: any other place may hold something personal, so it has only its session.
    """

    user: str = DEFAULT
    agent: str | None = None
    workspace: str | None = None
    session: str | None = None
    namespace: str = DEFAULT
    everything: bool = False
    shared: bool = False

    def __post_init__(self) -> None:
        if self.shared and self.everything:
            raise InvalidInput("a shared audience can't see everything")
        values.name("user", self.user)
        values.name("namespace", self.namespace)
        for field in ("agent", "workspace", "session"):
            if (value := getattr(self, field)) is not None:
                values.name(field, value)

    @property
    def default_scope(self) -> Scope:
        return "session" if self.shared else "workspace" if self.workspace else "global"

    def place(self, scope: Scope) -> Place:
        """Where this caller's writes go."""
        anchors = self._anchors()
        if self.shared and scope != "session":
            raise InvalidInput(f"a shared audience has only the session scope, not {scope!r}")
        if scope not in anchors:
            raise InvalidInput(f"scope {scope!r} needs a {scope}, and the caller has none")
        return Place(self.namespace, self.agent, scope, anchors[scope])

    def visible_places(self) -> tuple[Place, ...] | None:
        """The places that this caller sees, most specific first; None for all of the user's."""
        if self.everything:
            return None
        return tuple(
            Place(self.namespace, agent, scope, anchor)
            for scope, anchor in self._anchors().items()
            for agent in dict.fromkeys((self.agent, None))
        )

    def sees(self, place: Place) -> bool:
        places = self.visible_places()
        return places is None or place in places

    def _anchors(self) -> dict[Scope, str | None]:
        if self.shared:
            return {"session": self.session} if self.session else {}
        named: dict[Scope, str | None] = {"session": self.session, "workspace": self.workspace}
        return {scope: anchor for scope, anchor in named.items() if anchor} | {"global": None}
