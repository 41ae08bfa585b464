"""Fills in templates. A value is put in once, and is never read as a template itself."""

from collections.abc import Iterator, Mapping
from typing import Any

from tenure.workflows.values import as_text, bounded, is_true

Scope = Mapping[str, Any]
Reference = tuple[str, ...]  # a name, and the fixed fields that follow it


def is_template(text: str) -> bool:
    """Jinja is imported only for text that is."""
    return "{{" in text or "{%" in text


def references(source: str) -> list[Reference]:
    """Raises TemplateError if it is malformed."""
    if not is_template(source):
        return []
    from tenure.workflows import jinja

    return jinja.references(source)


def render(source: str, scope: Scope) -> Any:
    """Text that is one `{{ expression }}` and no more gives that value, in its own type."""
    if not is_template(source):
        return source
    from tenure.workflows import jinja

    parts = jinja.parts(source, scope)
    if jinja.is_one_value(source):
        return next(part.value for part in parts if isinstance(part, jinja.Value))
    return "".join(part if isinstance(part, str) else as_text(part.value) for part in parts)


def holds(condition: str, scope: Scope) -> bool:
    from tenure.workflows import jinja

    parts = jinja.parts(condition, scope, condition=True)
    return is_true("".join(part if isinstance(part, str) else as_text(part.value) for part in parts))


def render_all(value: Any, scope: Scope) -> Any:
    size = 0

    def walk(item: Any) -> Any:
        nonlocal size
        if isinstance(item, dict):
            return {key: walk(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return [walk(inner) for inner in item]
        if isinstance(item, str):
            item = render(item, scope)
            bounded(size := size + len(as_text(item)))
        return item

    return walk(value)


def texts(value: Any, place: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Every text within a value, and the way to it."""
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts(inner, (*place, key))
