"""From a file to a tree, by lark or lxml, with their errors as input errors."""

import functools
import re
import sys
from typing import Any

lazy import lark  # each format needs only one of the two libraries
lazy from lxml import etree

from as_core import Budget, InputError

from ..comments import without_comments
from ..numbers import READING, error_at

_TEXT_COPIES = 4
"""How often a table's text may be held at once: in the tree, and as its separators are replaced."""
_BYTES_PER_STATEMENT, _BYTES_PER_TAG = 500, 300
"""What each takes in the tree, and then in the network. A block counts as three statements."""
_XML_START = re.compile(rb"\A(\xef\xbb\xbf)?\s+")


@functools.cache
def _parser(grammar: str) -> Any:
    return lark.Lark(grammar + "\n%ignore /\\s+/", parser="lalr", g_regex_flags=re.IGNORECASE)


def parse(text: str, grammar: str, comments: re.Pattern[str], budget: Budget) -> tuple[Any, Budget]:
    """The lark tree of a text, and what is left of the budget."""
    text, budget = without_comments(text, budget, comments)
    statements = text.count(";") + 3 * text.count("{")
    budget = budget.holding(_TEXT_COPIES * sys.getsizeof(text) + _BYTES_PER_STATEMENT * statements)
    try:
        parser = _parser(grammar).parse_interactive(text)
        for _ in parser.iter_parse():
            budget.require(READING)
        return parser.feed_eof(), budget
    except lark.UnexpectedInput as error:
        if isinstance(error, lark.UnexpectedToken) and error.token.type == "$END":
            raise error_at(text, len(text.rstrip()), "the file ends inside a block") from None
        start = error.pos_in_stream or 0
        found = text[start : start + 40].splitlines()[0]
        cause = f"{found!r} is out of place or unfinished; look for a missing bracket or semicolon"
        raise error_at(text, start, cause) from None


def parse_xml(data: bytes, root_tag: str, budget: Budget) -> tuple[Any, Budget]:
    """The root element of a document in the encoding that it declares, and what is left of the budget."""
    # libxml2 stops when entities have made a document five times as long, beyond a first megabyte.
    length = 5 * len(data) + 10**6 if b"<!ENTITY" in data else len(data)
    tags = data.count(b"<") + data.count(b"=")  # An attribute takes as much as a tag.
    budget = budget.holding(_TEXT_COPIES * length + _BYTES_PER_TAG * tags * length / len(data))
    budget.require(READING)
    parser = etree.XMLParser(
        resolve_entities="internal",
        remove_comments=True,
        remove_pis=True,
        # This allows a table of over 10 MB. In older versions it would lift the bound on entities too.
        huge_tree=etree.LIBXML_VERSION >= (2, 12),
    )
    try:
        root = etree.fromstring(_XML_START.sub(rb"\1", data, 1), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"it is not well-formed XML: {' '.join(error.msg.split())}") from None
    if root.tag != root_tag:
        raise InputError(f"its outermost element is <{root.tag[:60]}>, not <{root_tag}>")
    return root, budget


def text_of(element: Any) -> str:
    """The text of an element that must hold nothing else."""
    if len(element):
        raise InputError(f"a <{element.tag}> element must hold text and nothing else")
    return (element.text or "").strip()


def child_text(element: Any, tag: str, default: str | None = None) -> str:
    """The text of the one child with this tag. Without a default, there must be one."""
    found = element.findall(tag)
    if not found and default is not None:
        return default
    if len(found) != 1:
        raise InputError(f"a <{element.tag}> element needs one <{tag}>, not {len(found)}")
    return text_of(found[0])
