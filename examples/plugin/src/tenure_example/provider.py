"""`program:PATH`: any program that reads a conversation on stdin and prints its reply. It calls no tools."""

import asyncio
from collections.abc import AsyncGenerator, Mapping

from tenure.plugins import AssistantMessage, Completion, ModelError, ModelSettings, Request, TextDelta, Usage


class ProgramModel:
    def __init__(self, name: str, settings: ModelSettings, environ: Mapping[str, str]) -> None:
        self.name = name

    async def stream(self, request: Request) -> AsyncGenerator[TextDelta | Completion, None]:
        prompt, pipe = "\n\n".join([request.system, *(each.text for each in request.messages)]), asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(self.name.partition(":")[2], stdin=pipe, stdout=pipe)
        except OSError as error:
            raise ModelError(f"{self.name} cannot be started: {error.strerror}.", "rejected") from None
        try:
            text = (await process.communicate(prompt.encode()))[0].decode(errors="replace").strip()
        finally:
            if process.returncode is None:  # the run was cancelled
                process.kill()
        if process.returncode:
            raise ModelError(f"{self.name} exited with {process.returncode}.", "transient")
        yield TextDelta(text)
        usage = Usage(model_calls=1, input_tokens=len(prompt) // 4, output_tokens=len(text) // 4)
        yield Completion(AssistantMessage(text, model=self.name), usage)

    async def aclose(self) -> None:
        pass
