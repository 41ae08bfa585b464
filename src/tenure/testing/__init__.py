"""For testing tools, memory indexes, gateways and programs that embed Tenure."""

from tenure.memory.retrieval.indexes import MemoryIndex
from tenure.testing.bench import Posted, StandIn
from tenure.testing.gateways import GatewayContract
from tenure.testing.indexes import MemoryIndexContract
from tenure.testing.scripted import ScriptedModel, call, fail, reply

__all__ = [
    "GatewayContract",
    "MemoryIndex",
    "MemoryIndexContract",
    "Posted",
    "ScriptedModel",
    "StandIn",
    "call",
    "fail",
    "reply",
]
