from tenure.app import direct, launch, preparing
from tenure.app.canvas import board
from tenure.app.canvas.plugin import canvases
from tenure.app.live import Surface
from tenure.core.effects import Effect

BODIES = {"PATCH /api/canvas/{conversation}/blocks/{block}": {"view": {"search": "changed"}}}


async def seed(system, mark):
    """A table, and a form that a run waits for. The model makes no calls, so the run is one that waits otherwise."""
    settings = await preparing.prepare(system, system.workspace)
    session = (await (await launch.start(system, Surface(), f"Show {mark}.", settings)).done).session
    board.present(system, session, "rows", {"type": "table", "title": mark, "columns": ["a"], "rows": [[mark]]})
    board.present(system, session, "form", {"type": "form", "title": mark, "fields": [{"name": "a", "value": mark}]})
    writing = {"path": "form.txt", "content": mark}
    parked = await direct.perform(system, Surface(), "Wait", settings, "write_file", writing, approved=Effect.READ)
    waiter = (await parked.done).run
    with canvases(system).changing(session) as sheet:
        sheet.change("form", waiter=waiter)
    return {"conversation": session, "block": "rows", "/api/canvas/{conversation}/blocks/{block}/submit": "form"}
