"""Building the elements of the HTML report, so that a user's text stays text."""

from xml.etree.ElementTree import Element

from peval.cli.terminal import printable


def tag(selector: str, /, *content: str | Element, **attributes: str) -> Element:
    """An element such as `div.card`. Its strings are text, which the serialiser escapes."""
    name, *classes = selector.split(".")
    element = Element(name, {key: printable(text) for key, text in attributes.items()})
    if classes:
        element.set("class", " ".join(classes))
    for item in content:
        if isinstance(item, Element):
            element.append(item)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(item)
        else:
            element.text = (element.text or "") + printable(item)
    return element
