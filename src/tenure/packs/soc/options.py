"""The config's `plugins.soc`."""

from pydantic import ValidationError

from tenure import Host, InputError
from tenure.packs.soc.section import Section
from tenure.packs.soc.targets import Response


class Options(Section):
    response: Response = Response()


def of(host: Host) -> Options:
    try:
        return Options.model_validate(host.options)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, ("plugins", "soc", *fault["loc"])))
        cause = "there is no such key" if fault["type"] == "extra_forbidden" else fault["msg"]
        raise InputError(f"{(host.server or host).home / 'config.yaml'}: `{key}`: {cause}.") from None
