"""Names in Redis. All that a namespace holds lies under its own prefix, for access rules."""

from dataclasses import dataclass

from forewarn_shared.hashing import digest, to_hex

# "@" cannot start a namespace, so these never collide with one.
NAMESPACES = "forewarn:@namespaces"
# How long a feed's head outlives its last heartbeat. What is left of it tells a client its age.
HEAD_LIFE_MS = 60_000
# A run's channel keeps this many messages, for this many seconds after the last one.
RUN_CHANNEL_LENGTH = 256
RUN_CHANNEL_LIFE = 3600


def doorbell(role: str) -> str:
    """The list on which workers of a role learn that a request is waiting. It holds no content."""
    return f"forewarn:@requests:{role}"


@dataclass(frozen=True)
class Keys:
    namespace: str

    def _key(self, name: str) -> str:
        return f"forewarn:{self.namespace}:{name}"

    @property
    def everything(self) -> str:
        return self._key("*")

    @property
    def events(self) -> str:
        return self._key("events")

    @property
    def dead_letters(self) -> str:
        return self._key("dead-letters")

    @property
    def uncounted(self) -> str:
        return self._key("uncounted")

    @property
    def waiting(self) -> str:
        return self._key("waiting")

    @property
    def losses(self) -> str:
        return self._key("losses")

    @property
    def counters(self) -> str:
        return self._key("counters")

    def reported(self, client_id: str) -> str:
        """How much of one client's counts is in `counters` already."""
        return self._key(f"reported:{client_id}")

    @property
    def sizes(self) -> str:
        return self._key("sizes")

    @property
    def sizes_fresh(self) -> str:
        return self._key("sizes-fresh")

    @property
    def feed(self) -> str:
        return self._key("feed")

    @property
    def head(self) -> str:
        return self._key("head")

    @property
    def snapshot(self) -> str:
        return self._key("snapshot")

    @property
    def embedded(self) -> str:
        return self._key("embedded")

    def run(self, run_id: str) -> str:
        return self._key(f"run:{run_id}")

    def trace(self, run_id: str) -> str:
        return self._key(f"trace:{run_id}")

    def rate(self, api_key: str) -> str:
        return self._key(f"rate:{api_key}")

    def of_run(self, run_id: str) -> list[str]:
        """Every key that may hold something of the run."""
        return [self.trace(run_id), self.run(run_id)]

    def held_prefix(self, run_id: str) -> str:
        """How every key starts that holds the state of this run for its reviews."""
        return self._key(f"held:{run_id}:")

    def run_log(self, run_id: str, source: str) -> str:
        """By source too, so that knowing a run's id does not open its steps to another."""
        return self.held_prefix(run_id) + to_hex(digest(source))

    def step_note(self, run_id: str, source: str, step_id: str) -> str:
        return f"{self.run_log(run_id, source)}.{to_hex(digest(step_id))}"

    def request(self, request_id: str) -> str:
        return self._key(f"request:{request_id}")

    def reply(self, request_id: str) -> str:
        return self._key(f"reply:{request_id}")
