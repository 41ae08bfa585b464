"""Chat platforms. The names here are public, and are all that a plugin's gateway needs."""

from tenure.gateways.contract import (
    Attachment,
    Button,
    File,
    Gateway,
    GatewayError,
    Inbox,
    Incoming,
    Outgoing,
    Place,
    Setup,
)

__all__ = [
    "Attachment",
    "Button",
    "File",
    "Gateway",
    "GatewayError",
    "Inbox",
    "Incoming",
    "Outgoing",
    "Place",
    "Setup",
]
