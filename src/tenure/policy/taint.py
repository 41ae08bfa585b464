"""Whether outside content may be steering the model."""

from collections.abc import Iterator

from tenure.core.context import Context
from tenure.core.events import (
    Attached,
    Briefed,
    CallFinished,
    Checked,
    Event,
    Intervened,
    Recalled,
    RunStarted,
    Steered,
)


def taint(context: Context) -> str:
    """What untrusted content first entered the conversation; empty if none has. It lasts as long as the session."""
    return next(filter(None, map(taint_of, context.events)), "")


def taint_of(event: Event) -> str:
    match event:
        case RunStarted(settings=settings) if settings.untrusted_task:
            return "the data in its task"
        case Steered(untrusted=True):
            return f"a message from run {event.sender}"
        case Attached():
            return f"the attachment {event.name}"
        case Briefed(untrusted=True):
            return "instructions from files that you have not trusted"
        case Recalled(untrusted=True):
            return f"what the {event.plugin} plugin recalled"
        case Checked(untrusted=True):
            return "what its check printed"
        case Intervened(untrusted=True):
            return f"what {event.by} printed"
        case CallFinished(untrusted=True):
            return f"{event.tool} {event.summary}".strip()
    return ""


def said_by_user(context: Context) -> Iterator[str]:
    """A delegated run's task, and the message that starts such a fork, are another model's writing."""
    delegated = False
    for event in context.events:
        if isinstance(event, RunStarted):
            delegated = bool(event.settings.ancestors)
            if not (delegated or event.settings.untrusted_task):
                yield event.task
        elif isinstance(event, Steered) and not event.sender and (event.mail or not delegated):
            yield event.text
