"""Shows plugins what the user says, before it is stored."""

from collections.abc import Iterable, Mapping

from tenure.core.context import Context
from tenure.core.errors import DatabaseAwayError
from tenure.core.events import Event, Intervened, Recalled
from tenure.core.plugins import Plugin


async def screen(plugins: Mapping[str, Plugin], context: Context, text: str) -> list[Event]:
    """What to store with the text, or instead of it if there is a `refusal`. A plugin that fails refuses."""
    said: list[Intervened] = []
    for name, plugin in plugins.items():
        try:
            said += await plugin.screen(context, text) if plugin.screen else ()
        except DatabaseAwayError:
            raise
        except Exception as error:
            said.append(Intervened(f"the {name} plugin", "prompt", "deny", str(error) or type(error).__name__))
    added = [Recalled(each.text, untrusted=each.untrusted, plugin=each.by) for each in said if each.text]
    return [*said, *([] if refusal(said) else added)]


def refusal(events: Iterable[Event]) -> Intervened | None:
    return next((each for each in events if isinstance(each, Intervened) and each.verdict != "allow"), None)
