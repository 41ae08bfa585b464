"""`tenure constitution`: the rules that bind every run."""

from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, open_system
from tenure.cli.terminal import inert, out, out_json, paint

if TYPE_CHECKING:
    from tenure.agents.constitution import Article


def constitution(
    agent: Annotated[str | None, typer.Argument(help="Also this specialist's own articles.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show and validate the rules that every run is checked against."""
    from tenure.app.agents import articles

    with open_system() as system:
        path, found = system.server.home / articles.FILE, articles.in_force(system, agent)
    if as_json:
        out_json([articles.as_data(*each) for each in found])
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
