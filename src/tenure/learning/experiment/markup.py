"""Builds a page as a tree, so that text can never become markup."""

from xml.etree.ElementTree import Element

from tenure.core.text import storable


def tag(name: str, /, *children: Element | str, **attributes: str | float) -> Element:
    """`class_` stands for `class`, and `aria_label` for `aria-label`."""
    element = Element(name)
    for key, value in attributes.items():
        element.set(key.rstrip("_").replace("_", "-"), storable(value) if isinstance(value, str) else f"{value:.4g}")
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + storable(child)
        else:
            element.text = (element.text or "") + storable(child)
    return element
