"""A task that a specialist can learn from, or be tried on."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from tenure.core.checks import Check

MOST_FILES = 1_000  # of one case
MOST_BYTES = 20_000_000  # in those files


@dataclass(frozen=True, kw_only=True)
class Case:
    """Stored as JSON, so a field may be added only with a default."""

    id: str = ""  # by default from the input and the files, so a repeat has the same
    agent: str = ""
    input: str
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # by relative path, as before the task
    attached: tuple[str, ...] = ()  # those of them that are sent with the task
    expected: str | None = None
    checks: tuple[Check, ...] = ()  # beside the position's
    source: str = ""  # the file that it was read from, which a run on it must not see
    # How it last went.
    run: str = ""
    passed: bool | None = None  # at the first attempt; None if it has not been judged
    answer: str = ""  # of that attempt
    check_output: str = ""
    solution: str = ""  # an answer that passed after that one had failed
    stop_reason: str = ""  # if it failed for that, and not for its answer
    errors: tuple[str, ...] = ()  # of its tool calls
    reviewed: bool = False
    correction: str = ""
    cause: str = ""  # of the failure; the same for failures that are alike
    transient: str = ""  # the fault outside the agent for which it is set aside
    tainted: bool = False
    unsound: bool = False  # its checks passed a junk answer, or one that a person marked bad
    incomplete: bool = False  # the task had more to go by than is kept here, such as an earlier conversation
    # Its place in the bank.
    sealed: bool = False
    group: str = ""  # shared with its near-duplicates
    pinned: bool = False
    created: float = 0  # Unix time

    def __post_init__(self) -> None:
        if not self.id:
            whole = hashlib.sha256(self.input.replace("\r\n", "\n").strip().encode(errors="replace"))
            for path, data in sorted(self.files.items()):
                whole.update(f"\0{path}\0".encode(errors="replace") + hashlib.sha256(data).digest())
            object.__setattr__(self, "id", whole.hexdigest()[:12])

    def can_judge(self, position_has_checks: bool) -> bool:
        checked = (bool(self.checks) or position_has_checks) and not self.unsound
        return not self.incomplete and (self.expected is not None or checked)

    @property
    def own_checks(self) -> tuple[Check, ...]:
        return self.checks if self.expected is None else (*self.checks, Check("expected", self.expected))


def too_large(files: Mapping[str, bytes]) -> bool:
    return len(files) > MOST_FILES or sum(map(len, files.values())) > MOST_BYTES
