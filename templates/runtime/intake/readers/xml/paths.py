"""The paths that an XML file has, and what each is to the format."""

from collections.abc import Container
from dataclasses import dataclass, field

from ...definition import FileColumn
from ...findings import ERROR_COLUMNS, MAX_FILE_COLUMNS, UnreadableFile
from ...headings import heading_key
from .parser import MAX_XML_DEPTH, XML_TOO_DEEP, local_name

OWN_TEXT = "."
"""The path of a record's own text."""
_MAX_XML_PATHS = 10 * MAX_FILE_COLUMNS


def xml_path_key(path: str) -> str:
    """What two spellings of a path have in common, whatever their prefixes."""
    steps = (("@" if step.startswith("@") else "") + local_name(step.lstrip("@")) for step in path.split("/"))
    return heading_key("/".join(steps))


@dataclass(eq=False)
class XmlNode:
    """An element or an attribute at one path. A file has few, however many records it has."""

    path: str
    """Below the record, or from the root where it is outside one."""
    line: int = 0
    """Where it first occurs."""
    depth: int = 0
    is_record: bool = False
    is_inside: bool = False
    """It is a record, or a field of one."""
    column: int | None = None
    """The position of the one that it fills."""
    children: dict[str, "XmlNode"] = field(default_factory=dict)
    attributes: dict[str, "XmlNode"] = field(default_factory=dict)

    @property
    def is_end(self) -> bool:
        """It is a field of a record, and has no fields of its own anywhere in the file."""
        leads_on = self.is_record or self.children or any(each.is_inside for each in self.attributes.values())
        return self.is_inside and not leads_on


class XmlPaths:
    def __init__(self, record: str, columns: list[FileColumn]) -> None:
        self._record = "/" + xml_path_key(record.strip("/"))
        self._columns = {xml_path_key(column.heading): at for at, column in enumerate(columns)}
        self._parents = {path[:at] for path in self._columns for at, letter in enumerate(path) if letter == "/"}
        self.root = XmlNode("")
        self.nodes: list[XmlNode] = []

    def add_element(self, parent: XmlNode, name: str, line: int) -> XmlNode:
        if parent.depth == MAX_XML_DEPTH:
            raise UnreadableFile(XML_TOO_DEEP, line)
        node = parent.children[name] = self._add(parent, local_name(name), line)
        if not node.is_inside and f"/{xml_path_key(node.path)}".endswith(self._record):
            node.path, node.column = OWN_TEXT, self._columns.get(OWN_TEXT)
            node.is_record = node.is_inside = True
        return node

    def add_attribute(self, element: XmlNode, name: str, line: int) -> XmlNode:
        """Those of XML itself are no fields. An element that xsi:nil marks is empty, and so null like any such."""
        prefix, _, local = name.rpartition(":")
        is_of_schema = bool(prefix) and local in ("nil", "type", "schemaLocation", "noNamespaceSchemaLocation")
        node = element.attributes[name] = self._add(element, f"@{local}", line)
        if "xmlns" in (prefix, name) or (is_of_schema and node.column is None):
            node.column, node.is_inside = None, False
        return node

    def _add(self, parent: XmlNode, step: str, line: int) -> XmlNode:
        if len(self.nodes) == _MAX_XML_PATHS:
            message = (
                f"the file has more different paths than the limit of {_MAX_XML_PATHS:,}; send fewer kinds of element"
            )
            raise UnreadableFile(message, line, ERROR_COLUMNS)
        path = step if parent.is_record or parent is self.root else f"{parent.path}/{step}"
        column = self._columns.get(xml_path_key(path)) if parent.is_inside else None
        self.nodes.append(XmlNode(path, line, parent.depth + 1, is_inside=parent.is_inside, column=column))
        return self.nodes[-1]

    def seen(self, with_text: Container[str]) -> set[int]:
        """The columns that the file has. An element that is always empty makes those below it null."""
        empty = tuple(
            f"{xml_path_key(n.path)}/" for n in self.nodes if n.is_end and n.column is None and n.path not in with_text
        )
        below = {at for path, at in self._columns.items() if path.startswith(empty)}
        return below | {node.column for node in self.nodes if node.column is not None}

    def new(self) -> dict[str, int]:
        """The paths in records that the format does not read, each with its first line. Of a branch, only its ends."""
        found: dict[str, int] = {}
        for node in self.nodes:
            if node.is_end and node.column is None and xml_path_key(node.path) not in self._parents:
                found.setdefault(node.path, node.line)
        return found
