"""Reads a YAML or JSON file into the Kubernetes objects that kubectl would send, and remembers each field's line.

The syntax is libyaml's, on which kubectl's parser is based. Values are built from its events, so that a file past
a limit is refused before it has been expanded.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from kubesweep.errors import InputError
from kubesweep.inputs import read_text
from kubesweep.manifest.scalars import resolve
from kubesweep_api.base import FieldError, Json
from kubesweep_api.base import Path as FieldPath
from kubesweep_api.values import as_text

MAX_MEBIBYTES = 3  # The most that the API server takes in one request.
MAX_DEPTH = 64
MAX_ERRORS_SHOWN = 10
# Added to each value's length, so that one limit bounds both the characters and the number of values.
_VALUE_BYTES = 8
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_TEXT_TAGS = {None, "!", "tag:yaml.org,2002:str"}


@dataclass(slots=True)
class _Node:
    value: Any
    line: int
    size: int = _VALUE_BYTES
    height: int = 0
    # Of a scalar: its text in the file.
    written: str = ""
    # Each child with the line of its key, which for a list or a mapping is above that of its value.
    children: dict[str | int, tuple[int, "_Node"]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Document:
    """One Kubernetes object in a file."""

    file: Path
    _root: _Node

    @property
    def data(self) -> Json:
        data: Json = self._root.value
        return data

    def line_of(self, path: FieldPath) -> int:
        """The line of the field, or of the nearest one above it that the file holds."""
        line, node = self._root.line, self._root
        for part in path:
            if part not in node.children:
                break
            line, node = node.children[part]
        return line

    def written_at(self, path: FieldPath) -> str:
        """The text in the file of the scalar at this path."""
        node = self._root
        for part in path:
            _, node = node.children[part]
        return node.written

    def placed(self, remarks: Iterable[FieldError]) -> list[str]:
        """Each as `file:line: field: message`, in the file's order."""
        by_line = sorted((self.line_of(remark.path), str(remark)) for remark in remarks)
        return [f"{self.file}:{line}: {text}" for line, text in by_line]

    def refusal(self, field_errors: Iterable[FieldError]) -> InputError:
        lines = self.placed(field_errors)
        if len(lines) > MAX_ERRORS_SHOWN:
            lines[MAX_ERRORS_SHOWN:] = [f"{self.file}: and {len(lines) - MAX_ERRORS_SHOWN} more"]
        return InputError("\n".join(lines))


def read_documents(file: Path, *, max_mebibytes: int = MAX_MEBIBYTES) -> list[Document]:
    """Every object in the file. A `List`, as `kubectl get` prints, stands for its items."""
    return parse_documents(read_text(file, max_mebibytes=max_mebibytes), file, max_mebibytes=max_mebibytes)


def parse_documents(text: str, file: Path, *, max_mebibytes: int = MAX_MEBIBYTES) -> list[Document]:
    # kubectl also adds a missing last line break, which changes a block scalar at the end of the file.
    builder = _Builder(file, text if text.endswith("\n") else text + "\n", max_mebibytes)
    documents = []
    for root in builder.roots():
        for node in _objects_in(root):
            if node.size > MAX_MEBIBYTES * 2**20:
                raise builder.refusal(
                    node.line, f"this object passes the limit of {MAX_MEBIBYTES} MiB; make it smaller"
                )
            if isinstance(node.value, dict):
                documents.append(Document(file, node))
            elif node.value is not None:
                remedy = _paste_problem(str(node.value)) or "a manifest starts with apiVersion and kind"
                raise builder.refusal(node.line, f"got {node.value!r:.60}; {remedy}")
    return documents


def _objects_in(root: _Node) -> list[_Node]:
    if "items" not in root.children or not str(root.value.get("kind")).endswith("List"):
        return [root]
    _, items = root.children["items"]
    return [item for _, item in items.children.values()]


def _paste_problem(text: str) -> str | None:
    """Characters that get into YAML when it is copied from a web page or a chat."""
    if "\N{NO-BREAK SPACE}" in text:
        return "there is a no-break space here or just above, as in text copied from a web page; type a plain one"
    return "``` is Markdown, not YAML; remove the lines with it" if "```" in text else None


class _Builder:
    def __init__(self, file: Path, text: str, max_mebibytes: int) -> None:
        self._file = file
        self._text = text
        self._max_mebibytes = max_mebibytes
        self._size = 0
        self._anchors: dict[str, _Node] = {}
        self._events: Iterator[Any] = yaml.parse(text, Loader=yaml.CBaseLoader)

    def refusal(self, line: int, message: str) -> InputError:
        return InputError(f"{self._file}:{line}: {message}")

    def roots(self) -> Iterator[_Node]:
        try:
            for event in self._events:
                if isinstance(event, yaml.DocumentStartEvent):
                    self._anchors.clear()
                    yield self._node(next(self._events), depth=0)
        except yaml.MarkedYAMLError as error:
            raise self._syntax_refusal(error) from None
        except yaml.reader.ReaderError as error:
            line = self._text.encode().count(b"\n", 0, error.position) + 1
            raise self.refusal(line, f"YAML forbids the character U+{error.character:04X}; remove it") from None

    def _syntax_refusal(self, error: Any) -> InputError:
        lines = self._text.splitlines()
        number = min(error.problem_mark.line + 1, len(lines))
        line = lines[number - 1]
        if "\t" in line[: len(line) - len(line.lstrip())]:
            remedy = "indent with spaces, not tabs"
        elif slip := _paste_problem("\n".join(lines[max(number - 2, 0) : number])):
            remedy = slip
        elif "${" in line and "flow" in (error.context or ""):
            remedy = 'inside [ ] or { }, quote a value that holds a placeholder, as in "--lr=${params.lr}"'
        else:
            remedy = "check the indentation, brackets and quotes here and just above"
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context else ""
        return self.refusal(number, f"broken YAML: {error.problem}{context}; {remedy}")

    def _node(self, event: Any, depth: int) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self.refusal(
                    line, f"*{event.anchor} names no complete anchor above; define it, or quote the text"
                )
            return self._counted(self._anchors[event.anchor], line, depth)
        before = self._size
        if isinstance(event, yaml.ScalarEvent):
            node = self._counted(
                _Node(self._scalar(event, line), line, _VALUE_BYTES + len(event.value), written=event.value),
                line,
                depth,
            )
        else:
            node = self._counted(_Node(None, line), line, depth)
            if isinstance(event, yaml.SequenceStartEvent):
                self._fill_list(node, depth + 1)
            else:
                self._fill_mapping(node, depth + 1)
            node.size = self._size - before
            node.height = 1 + max((child.height for _, child in node.children.values()), default=0)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _counted(self, node: _Node, line: int, depth: int) -> _Node:
        self._size += node.size
        if self._size > self._max_mebibytes * 2**20:
            limit = f"the limit of {self._max_mebibytes} MiB"
            raise self.refusal(line, f"the values so far, with all that aliases repeat, pass {limit}; use fewer")
        if depth + node.height > MAX_DEPTH:
            raise self.refusal(line, f"nested deeper than the limit of {MAX_DEPTH} levels; flatten it")
        return node

    def _scalar(self, event: Any, line: int) -> Any:
        if event.tag in _TYPED_TAGS or (event.tag is None and not event.style):
            value = resolve(event.value)
            if isinstance(value, float) and not math.isfinite(value):
                raise self.refusal(line, f"Kubernetes cannot store {event.value}; write a finite number, or quote it")
            return value
        if event.tag not in _TEXT_TAGS:
            raise self.refusal(line, f"the tag {event.tag} is not supported; remove it, or quote the text")
        return event.value

    def _fill_list(self, node: _Node, depth: int) -> None:
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            node.children[len(node.children)] = event.start_mark.line + 1, self._node(event, depth)
        node.value = [child.value for _, child in node.children.values()]

    def _fill_mapping(self, node: _Node, depth: int) -> None:
        written: dict[str, int] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            line = event.start_mark.line + 1
            key, child = self._node(event, depth).value, self._node(next(self._events), depth)
            if key == "<<" and not getattr(event, "style", None):
                self._merge(node, child, line)
                continue
            if key is None or isinstance(key, dict | list):
                raise self.refusal(line, f"{key!r:.60} cannot be a field's name; quote it, or fill in the template")
            if (name := as_text(key)) in written:
                raise self.refusal(line, f"{name} is set twice, here and on line {written[name]}; keep one")
            written[name] = line
            node.children[name] = line, child
        node.value = {name: child.value for name, (_, child) in node.children.items()}

    def _merge(self, node: _Node, merged: _Node, line: int) -> None:
        sources = [source for _, source in merged.children.values()] if isinstance(merged.value, list) else [merged]
        for source in reversed(sources):
            if not isinstance(source.value, dict):
                raise self.refusal(line, f"<< got {source.value!r:.60}; give it a mapping, as in <<: *defaults")
            # Contrary to the YAML standard, kubectl lets a merge replace fields that are written above it.
            node.children.update(source.children)
