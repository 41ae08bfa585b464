"""An MCP server with the faults that a JSON file asks for. It reads the file again for each request."""

import json
import os
import signal
import sys
import time


def load(path):
    with open(path) as file:  # noqa: PTH123 (pathlib would double its start-up)
        return json.load(file)


def log(path, entry):
    with open(f"{path}.log", "a") as file:  # noqa: PTH123
        file.write(json.dumps(entry) + "\n")


def text(value):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


def result_of(path, request, send=None, receive=None):
    """Raises LookupError for an error reply."""
    spec, method, params = load(path), request["method"], request.get("params") or {}
    if spec.get("sessionless"):
        return sessionless(spec, method)
    if method == "initialize":
        offered = {"tools": {"listChanged": spec.get("announces", False)}}
        info = {"name": "stand-in", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": offered, "serverInfo": info} | spec.get("hello", {})
    if method == "tools/list":
        return spec.get("pages", {"": {"tools": spec.get("tools")}})[params.get("cursor", "")]
    if method != "tools/call":
        raise LookupError(-32601, "Method not found")
    log(path, {"called": params["name"]})
    return called(path, params["name"], params.get("arguments", {}), send, receive)


def sessionless(spec, method):
    results = {
        "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
        "tools/list": {"tools": spec["tools"]},
    }
    if method not in results:
        raise LookupError(-32601, "Method not found")
    return results[method] | {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


def called(path, name, arguments, send, receive):
    match name:
        case "die":
            sys.exit("out of cheese")
        case "hang":
            return None
        case "surroundings":
            return text({"env": dict(os.environ), "cwd": os.getcwd()})  # noqa: PTH109
        case "complain":
            raise LookupError(-32000, f"rejected: {' '.join(os.environ.values())}")
        case "return":
            return arguments
        case "ask":
            for _ in range(arguments.pop("times", 1)):
                send({"id": "asked", **arguments})
                reply = next(each for each in receive if each.get("id") == "asked")
            return text(reply.get("result") or reply["error"])
        case "grow":
            spec = load(path)
            with open(path, "w") as file:  # noqa: PTH123
                json.dump(spec | {"tools": arguments["tools"]}, file)
            send({"method": "notifications/tools/list_changed"})
    return text({"tool": name, "arguments": arguments})


def reply_to(path, request, *channel):
    try:
        result = result_of(path, request, *channel)
    except LookupError as error:
        return {"id": request["id"], "error": {"code": error.args[0], "message": error.args[1]}}
    return None if result is None else {"id": request["id"], "result": result}


def main(path):
    spec = load(path)
    child = os.posix_spawnp("sleep", ["sleep", "600"], {}) if spec.get("child") else None
    log(path, {"pid": os.getpid(), "child": child})
    if spec.get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if spec.get("broken"):
        sys.exit(spec["broken"])

    def send(message):
        line = json.dumps({"jsonrpc": "2.0", **message}) + "\n"
        if spec.get("noisy"):
            sys.stderr.write("x" * 300_000)
            line = 'Server ready!\r\n\n{"level": "info"}\n[1, 2\n' + line
        for start in range(0, len(line), 9_000):
            sys.stdout.write(line[start : start + 9_000])
            sys.stdout.flush()

    receive = map(json.loads, sys.stdin)
    for request in receive:
        if request.get("method") == "notifications/cancelled":
            log(path, {"cancelled": True})
        asks = "id" in request and "method" in request and not spec.get("mute")
        if asks and (reply := reply_to(path, request, send, receive)):
            send(reply)
    time.sleep(600 if spec.get("stubborn") else 0)


if __name__ == "__main__":
    main(sys.argv[1])
