"""Holds the elements of an XML file against the records that its format's parts take."""

from collections.abc import Iterator

from ....base.problem_text import advised
from ...findings import ERROR_COLUMNS, UnreadableFile
from .paths import XmlNode, xml_path_key

_MAX_STRAY_NAMES = 10
"""Each takes a pass over the file."""


class XmlParts:
    def __init__(self, roots: dict[str, XmlNode]) -> None:
        """`roots` has the file's paths as each part has seen them."""
        self._elements: dict[str, XmlNode] = {}
        self.records: dict[str, str] = {}
        """By its path from the root, the part that takes an element."""
        for part, root in roots.items():
            for path, node in _elements_down_to_records(root, ""):
                self._elements[path] = node
                if node.is_record and (other := self.records.setdefault(path, part)) != part:
                    message = advised(
                        f"{path} fits both {other} and {part}; say which is meant", "name its parent in one xml.record"
                    )
                    raise UnreadableFile(message, node.line, ERROR_COLUMNS)

    def untaken(self) -> dict[str, XmlNode]:
        """The elements that are no part's record, and neither hold one nor lie in one."""
        return {
            path: node
            for path, node in self._elements.items()
            if not any(f"{path}/".startswith(f"{record}/") or record.startswith(f"{path}/") for record in self.records)
        }

    def strays(self) -> list[str]:
        """Those of them that stand beside a record and have fields, as a record of a new type would."""
        parents = {path.rpartition("/")[0] for path in self.records}
        beside = {path: node for path, node in self.untaken().items() if path.rpartition("/")[0] in parents}
        found = [path for path, node in beside.items() if node.children or node.attributes]
        if len(found) > _MAX_STRAY_NAMES:
            message = f"{len(found)} kinds of element fit no part, such as {found[0]}; remove them"
            raise UnreadableFile(
                advised(f"{message}", "add parts for them, or set extra_columns: ignore"),
                beside[found[0]].line,
                ERROR_COLUMNS,
            )
        return found


def _elements_down_to_records(parent: XmlNode, above: str) -> Iterator[tuple[str, XmlNode]]:
    for name, node in parent.children.items():
        path = f"{above}/{xml_path_key(name)}"
        yield path, node
        if not node.is_record:
            yield from _elements_down_to_records(node, path)
