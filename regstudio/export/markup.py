"""Build HTML in which users' text is always escaped."""

from html import escape


class Html(str):
    """Trusted markup. `build_element` escapes every child that is not an `Html`."""


def build_element(tag: str, *children: str, **attributes: str) -> Html:
    attribute_text = "".join(
        f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items()
    )
    content = "".join(child if isinstance(child, Html) else escape(child) for child in children)
    return Html(f"<{tag}{attribute_text}>" + (f"{content}</{tag}>\n" if tag != "img" else ""))
