import io

from tenure.app import conversations, direct, launch, preparing, uploads
from tenure.app.live import Surface
from tenure.core.effects import Effect

BODIES = {
    "POST /api/session": {"name": "nobody", "password": "not the password"},
    "POST /api/runs": {"task": "Hello", "session": "{conversation}", "wait": True},
    "POST /api/conversations": {"text": "Hello", "uploads": ["{upload}"]},
    "POST /api/conversations/{conversation}/messages": {"text": "Hello", "wait": True},
    "PATCH /api/conversations/{conversation}": {"title": "Renamed"},
    "POST /v1/chat/completions": {"model": "assistant", "messages": [{"role": "user", "content": "Hello"}]},
}


async def seed(system, mark):
    """A finished conversation, a run that waits for an approval, and an upload."""
    settings = await preparing.prepare(system, system.workspace)
    done = await (await launch.start(system, Surface(), f"Think about {mark}", settings)).finish()
    conversations.change(system, done.session, f"About {mark}", None, None)
    writing = {"path": "note.txt", "content": mark}
    parked = await direct.perform(
        system, Surface(), f"Write {mark}", settings, "write_file", writing, approved=Effect.READ
    )
    waiting = await parked.finish()
    return {
        "conversation": done.session,
        "session": done.session,
        "run": waiting.run,
        "approval": waiting.approvals[0].id,
        "upload": uploads.keep(system, f"{mark}.txt", io.BytesIO(mark.encode())).id,
        "/v1/models/{agent}": "assistant",
    }
