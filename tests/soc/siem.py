"""A SIEM on loopback, and the published schema that its events must fit."""

import json
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jsonschema_rs
import ocsf_json_schema

from tenure.packs.soc import ocsf


@cache
def _published():
    return ocsf_json_schema.get_ocsf_schema(version=ocsf.VERSION)


@cache
def _class(uid):
    name = next(name for name, each in _published()["classes"].items() if each.get("uid") == uid)
    schema = ocsf_json_schema.OcsfJsonSchemaEmbedded(_published()).get_class_schema(name, [])
    return jsonschema_rs.Draft202012Validator(schema), _published()["classes"][name]["attributes"]


def conforms(record):
    validator, attributes = _class(record["class_uid"])
    validator.validate(record)
    for name, attribute in attributes.items():
        if record.get(name, 99) % 100 != 99 if "sibling" in attribute and "enum" in attribute else False:
            assert record[attribute["sibling"]] == attribute["enum"][str(record[name])]["caption"]
    return record


class _Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        self.server.headers, self.server.path = self.headers, self.path
        if status == 200:
            self.server.events += map(json.loads, body.splitlines())
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def collector():
    """It has `url`, the `events` that it took, the latest `headers` and `path`, and a `status` to answer with."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Collector) as server:
        server.events, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
