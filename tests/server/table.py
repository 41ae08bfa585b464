"""Every route of the server, and a request for each that names a user's own things.

Each module of `seeding` has `async seed(system, mark)`, which makes one of each of its things with `mark` in its text
and returns values for parameters by name. A route takes those of the module named like its own first. A key such as
"/api/x/{id}" gives `id` for the routes that begin so. A body is made from the route's schema, unless a module's
`BODIES` has one for "METHOD /path"; there "{name}" stands for a parameter's value.
"""

import json
import pkgutil
import re
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from urllib.parse import quote

from fastapi.routing import iter_route_contexts

from tenure.server.app import api

SEEDS = {
    each.name: import_module(f"tests.server.seeding.{each.name}")
    for each in pkgutil.iter_modules([str(Path(__file__).with_name("seeding"))])
}
BODIES = {route: body for module in SEEDS.values() for route, body in getattr(module, "BODIES", {}).items()}


@dataclass(frozen=True)
class Route:
    method: str  # or SOCKET
    path: str
    module: str

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def operation(self):
        return api().openapi()["paths"].get(self.path, {}).get(self.method.lower(), {})

    @property
    def names(self):
        return re.findall(r"{(\w+)}", self.path)

    @property
    def query(self):
        return [each for each in self.operation.get("parameters", ()) if each.get("in") == "query"]

    def values(self, seeded):
        merged = {
            key: value for module in sorted(seeded, key=self.module.__eq__) for key, value in seeded[module].items()
        }
        for key in sorted(filter(self.path.startswith, merged), key=len):
            merged[re.findall(r"{(\w+)}", key)[-1]] = merged[key]
        return merged

    def url(self, seeded):
        values = self.values(seeded)
        missing = [name for name in self.names if name not in values]
        assert not missing, f"No seed gives {missing} for {self}. Add it in tests/server/seeding/{self.module}.py."
        return self.path.format(**{name: quote(str(values[name])) for name in self.names})

    def request(self, seeded):
        """The arguments for `httpx.Client.request`."""
        values = self.values(seeded)
        wanted = [each for each in self.query if each.get("required")]
        params = {each["name"]: example(each["schema"], values, each["name"]) for each in wanted}
        request = {"method": self.method, "url": self.url(seeded), "params": params}
        content = self.operation.get("requestBody", {}).get("content", {})
        if str(self) in BODIES:
            text = json.dumps(BODIES[str(self)])
            request["json"] = json.loads(re.sub(r'"{(\w+)}"', lambda found: json.dumps(values[found[1]]), text))
        elif "multipart/form-data" in content:
            request["files"] = {"file": ("a.txt", b"text")}
        elif "application/json" in content:
            request["json"] = example(content["application/json"]["schema"], values)
        return request


@cache
def routes():
    found = []
    for each in iter_route_contexts(api().routes):
        module = each.endpoint.__module__.rpartition(".")[2]
        found += [Route(method, each.path_format, module) for method in sorted(each.methods or ["SOCKET"])]
    return [each for each in found if each.method != "HEAD"]


async def seed(system, mark):
    return {name: await module.seed(system, mark) or {} for name, module in SEEDS.items()}


def example(schema, values, name="", text="text"):
    """The least value that fits a JSON Schema."""
    if "$ref" in schema:
        schema = api().openapi()["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return example(options[0], values, name, text)
    if "enum" in schema or "const" in schema:
        return schema.get("const", schema.get("enum", [None])[0])
    match schema.get("type"):
        case "object":
            return {key: example(schema["properties"][key], values, key, text) for key in schema.get("required", ())}
        case "array":
            return [example(schema.get("items", {}), values, name, text)] * max(schema.get("minItems", 1), 1)
        case "integer" | "number":
            return values.get(name, int(schema.get("minimum", 1)) or 1)
        case "boolean":
            return True
    return str(values.get(name, text))
