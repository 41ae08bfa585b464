"""`--profile`, and `tenure profiles`."""

import os

from tenure.cli.command import AsJson
from tenure.cli.terminal import announce, out, out_json, table
from tenure.core.errors import InputError

FLAG = "--profile"


def chosen(arguments: list[str]) -> list[str]:
    """Moves this process, and all that it starts, into the profile's home. Returns the other arguments."""
    name, rest = os.environ.pop("TENURE_PROFILE", "") or None, list[str]()
    words = iter(arguments)
    for word in words:
        if word == "--":
            rest += [word, *words]
        elif word == FLAG or word.startswith(f"{FLAG}="):
            if not (name := next(words, "") if word == FLAG else word.partition("=")[2]):
                raise InputError("--profile needs a name. `tenure profiles` lists them.")
        else:
            rest.append(word)
    if name is not None:
        from tenure.app.config import home_folder
        from tenure.app.profiles import enter

        home, is_new = enter(home_folder(os.environ), name)
        os.environ["TENURE_HOME"] = str(home)
        if is_new:
            announce(f"Made the profile {home.name}, in {home}.")
    return rest


def profiles(as_json: AsJson = False) -> None:
    """List the profiles: separate homes, chosen with --profile NAME."""
    from tenure.app.config import home_folder
    from tenure.app.profiles import homes

    found = homes(current := home_folder(os.environ))
    if as_json:
        out_json([{"name": name, "home": home, "current": home == current} for name, home in found.items()])
    else:
        out(table(["Name", "Home"], ([name + " *" * (home == current), str(home)] for name, home in found.items())))
