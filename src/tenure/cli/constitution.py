"""`tenure constitution`: the rules that bind every run."""

from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, open_system
from tenure.cli.terminal import inert, out, out_json, paint
from tenure.core.runs import ASSISTANT

if TYPE_CHECKING:
    from tenure.agents.constitution import Article


def constitution(
    agent: Annotated[str | None, typer.Argument(help="Also this specialist's own articles.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show and validate the rules that every run is checked against."""
    from tenure.app.agents.articles import FILE
    from tenure.app.agents.checkfile import load_constitution, write_articles

    with open_system() as system:
        path = system.home / FILE
        found = [("everyone", each) for each in load_constitution(path)]
        if agent and agent.strip().lower() != ASSISTANT:
            position = system.staff.get(agent).position
            found += [(position.name, each) for each in position.constitution]
    if as_json:
        out_json([{**write_articles([each])[0], "binds": who, "enforced": each.enforced} for who, each in found])
    elif found:
        out("\n".join(_shown(who, each) for who, each in found))
    else:
        out(inert(f"There are no articles. Those for every agent go in {path}."))


def _shown(who: str, article: "Article") -> str:
    ways = [
        *(f"never: {each}" for each in article.never),
        *(f"never say: {each}" for each in article.never_say),
        *(f"must pass the {each.kind}: {each.value}" for each in article.must_pass),
    ]
    head = f"{inert(article.rule)} {paint(f'({article.severity}, for {who})', 'dim')}"
    unenforced = paint("in the prompt only: nothing enforces it", "yellow")
    return "\n  ".join([head, *(map(inert, ways) if ways else [unenforced])])
