"""What one check made of an answer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """Not yet redacted or bounded."""

    passed: bool
    output: str = ""  # for the agent
    detail: str = ""  # for the owner, if that is more than the agent may be told
    fault: bool = False  # it could not be run, which says nothing of the answer
    broke: bool = False  # a program was missing or a plugin crashed: a fault, unless the answer was the cause


def fault(reason: str) -> Finding:
    return Finding(False, reason, fault=True)
