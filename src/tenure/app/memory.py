"""Wires memory into a system."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from tenure.app import atomic
from tenure.app.config import cache_folder
from tenure.core.errors import TenureError
from tenure.memory.keeper import Keeper
from tenure.store.memories import Memories

if TYPE_CHECKING:
    from tenure.app.system import System
    from tenure.memory.retrieval import Retriever

TYPED = "history"  # the file of what was typed into the chat
MOST_EMBEDDED_AT_EXIT = 100


def keeper(system: "System") -> Keeper:
    def open_retriever() -> "Retriever":
        from tenure.memory.retrieval import Retriever

        return Retriever(
            system.database,
            system.principal.user,
            system.config.memory,
            folder=system.home / "indexes",
            cache=cache_folder(system.server.environ),
            environ=system.server.environ,
            announce=system.announce,
            installer=system.installer,
            encoders=system.server.encoders,
        )

    def erase_elsewhere(erase: Callable[[str], str]) -> None:
        from tenure.app.canvas import board
        from tenure.app.learning.bank import erase_in_cases
        from tenure.app.services.workflows.records import erase_in_runs
        from tenure.store.messages_erasing import erase_in_messages

        def rewritten(text: str) -> str:
            return "\n".join(f"+{erase(line[1:])}" if line.startswith("+") else line for line in text.split("\n"))

        if (system.home / TYPED).exists():
            atomic.rewrite(system.home / TYPED, rewritten, largest=10**8)
        erase_in_cases(system, erase)
        erase_in_runs(system, erase)
        erase_in_messages(system.database, system.principal.user, erase)
        board.erase(system, erase)

    return Keeper(
        config=system.config.memory,
        memories=Memories(system.database, system.principal.user),
        journal=system.journal,
        trail=system.trail,
        redact=system.redact,
        open_retriever=open_retriever,
        erase_elsewhere=erase_elsewhere,
    )


def close(keeper: Keeper, announce: Callable[[str], None]) -> None:
    """A command that stored a few memories embeds them once its answer is out."""
    try:
        if keeper.added:
            keeper.retriever.catch_up(most=MOST_EMBEDDED_AT_EXIT)
    except TenureError as error:
        announce(f"New memories can be found only by their words for now. {error}")
    finally:
        if "retriever" in vars(keeper):
            keeper.retriever.close()
