"""Skills that are programs. Each request is one call through the gate, and is answered when that ends or parks."""

import asyncio
from functools import partial
from typing import Any

from fastapi import APIRouter
from pydantic import Field

from tenure.app import skill_programs
from tenure.app.skill_library import Shelves
from tenure.app.system import System
from tenure.server import running
from tenure.server.access import Here, Me
from tenure.server.shapes import Body, Name
from tenure.server.site import Site

router = APIRouter(prefix="/api", tags=["skills"])


class ProgramTest(Body):
    host: Name | None = Field(None, description="Use the version that is deployed there.")


class ProgramRun(ProgramTest):
    input: str = ""
    yes: bool = Field(False, description="Grant the network and the secrets that it declares.")


class Deployment(Body):
    host: Name = Field(description="A registered SSH host.")


@router.post("/skills/{skill}/run")
async def run_program(me: Me, site: Here, skill: str, body: ProgramRun) -> dict[str, Any]:
    """Run its program on some input, with no model."""
    return await _call(me, site, "run", {"name": skill, "input": body.input, "host": body.host}, body.yes)


@router.post("/skills/{skill}/test")
async def test_program(me: Me, site: Here, skill: str, body: ProgramTest) -> dict[str, Any]:
    """Run its own tests."""
    return await _call(me, site, "test", {"name": skill, "host": body.host})


@router.post("/skills/{skill}/deploy")
async def deploy_program(me: Me, site: Here, skill: str, body: Deployment) -> dict[str, Any]:
    """Copy it to a host, in place of the version that is there."""
    return await _call(me, site, "deploy", {"name": skill, "host": body.host})


@router.post("/skills/{skill}/undeploy")
async def undeploy_program(me: Me, site: Here, skill: str, body: Deployment) -> dict[str, Any]:
    """Remove it from a host."""
    return await _call(me, site, "deploy", {"name": skill, "host": body.host, "remove": True})


@router.get("/skill-deployments")
def list_deployments(me: Me, skill: str | None = None) -> list[skill_programs.Deployed]:
    """Which version of each program is on which host."""
    return skill_programs.deployed(me, me.workspace, skill)


async def _call(me: System, site: Site, verb: str, given: dict[str, Any], yes: bool = True) -> dict[str, Any]:
    if not given["host"]:  # so that an unknown skill is not found, and starts no run
        await asyncio.to_thread(Shelves(me, me.workspace).open, given["name"])
    call = partial(skill_programs.call, me, workspace=me.workspace, verb=verb, given=given, yes=yes)
    launched = await site.running.carry(me, call)
    result = await running.result(me, launched.run.context.run, wait=True)
    return skill_programs.report(result, skill_programs.finished(launched))
