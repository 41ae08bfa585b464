"""Runs the client scenarios of the official MCP conformance suite against Tenure.

    python benchmarks/mcp_conformance.py [--node PATH] [SCENARIO]...

The suite needs Node 22, and is installed from npm into the cache. For each scenario it starts this file again as its
client, which does what a user would: it adds the server, signs in when told to, and has a scripted model call each
tool in a run.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs

SUITE = "@modelcontextprotocol/conformance@0.1.16"
METADATA_DOCUMENT = "https://conformance-test.local/client-metadata.json"  # an id that the suite expects; never fetched
MOST_SIGN_INS = 3


def settings_for(scenario, given):
    """What the scenario's user would know beforehand."""
    oauth = {key: given[key] for key in ("client_id", "client_secret") if key in given}
    if "private_key_pem" in given:
        oauth["private_key"] = given["private_key_pem"]
    if "client-credentials" in scenario:
        oauth["grant"] = "client_credentials"
    if "cimd" in scenario:
        oauth["client_metadata_url"] = METADATA_DOCUMENT
    return {"oauth": oauth} if oauth else {}


async def be_the_client(url, folder):
    import httpx

    from tenure.app import launch, preparing
    from tenure.app.live import Surface
    from tenure.app.mcp import editing, managing
    from tenure.app.system import System
    from tenure.core.errors import TenureError
    from tenure.testing import ScriptedModel, call

    async def visit(address):
        async with httpx.AsyncClient() as browser:
            return (await browser.get(address)).headers["Location"]

    async def yes(request):
        return True

    def finish(request):
        last = request["messages"][-1]["content"]
        asked = re.search(r'Call (\S+) with {"id": "(\w+)"', last)
        return call(asked[1], id=asked[2]) if asked else last

    async def work():
        """Returns all that it was told."""
        found = await managing.try_out(system, folder, "suite")
        told = [found.error]
        for each in found.tools:
            model.add(call(each.name, **({"a": 2, "b": 3} if each.original == "add_numbers" else {})))
            settings = await preparing.prepare(system, folder)
            told.append((await (await launch.start(system, Surface(approver=yes), "Go.", settings)).done).output)
        return "\n".join(told)

    scenario, given = (
        os.environ["MCP_CONFORMANCE_SCENARIO"],
        json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")),
    )
    with ScriptedModel(then=finish) as model:
        os.environ.update(model.env)
        async with System(announce=print, home=folder / "home") as system:
            editing.add(system, "suite", {"url": url} | settings_for(scenario, given))
            try:
                for _ in range(MOST_SIGN_INS):
                    print(told := await work())
                    if "tenure mcp login" not in told:
                        break
                    await managing.sign_in(system, folder, "suite", visit)
            except TenureError as error:  # which some scenarios ask for
                print(error)


def installed():
    place = platformdirs.user_cache_path("tenure-ci") / SUITE.rpartition("/")[2]
    if not (program := place / "node_modules/.bin/conformance").exists():
        options = ["--no-save", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund", "--silent"]
        subprocess.run(["npm", "install", "--prefix", place, *options, SUITE], check=True)
    return program


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*")
    parser.add_argument("--node", default="node")
    parser.add_argument("--client", metavar="URL", help=argparse.SUPPRESS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        if options.client:
            return asyncio.run(be_the_client(options.client, folder))
        suite, failed = [options.node, installed()], 0
        bare = {"env": {"PATH": os.environ["PATH"], "HOME": name}, "capture_output": True, "text": True}
        listed = subprocess.run([*suite, "list", "--client"], check=True, **bare).stdout
        scenarios = options.scenarios or re.findall(r"(?m)^ +- (\S+)", listed)
        for number, scenario in enumerate(scenarios):
            client = ["--command", f"{sys.executable} {Path(__file__).resolve()} --client", "--timeout", "120000"]
            results = folder / str(number)
            done = subprocess.run([*suite, "client", *client, "--scenario", scenario, "-o", results], **bare)
            checks = [check for file in results.rglob("checks.json") for check in json.loads(file.read_text())]
            faults = [each for each in checks if each["status"] in ("FAILURE", "WARNING")]
            passed = sum(each["status"] == "SUCCESS" for each in checks)
            failed += bool(done.returncode or faults)
            print(f"{'FAIL' if done.returncode or faults else 'pass'} {scenario}: {passed} of {passed + len(faults)}")
            for each in faults:
                print(f"     {each['status'].lower()} {each['id']}: {each.get('errorMessage') or each['description']}")
            for file in results.rglob("std*.txt") if done.returncode or faults else ():
                print(re.sub(r"(?m)^", "     | ", file.read_text().strip()[-1500:]), flush=True)
        print(f"{len(scenarios) - failed} of {len(scenarios)} scenarios pass")
        return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
