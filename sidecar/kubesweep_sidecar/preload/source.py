"""Reads a script, without running it, for the libraries that it always imports."""

from __future__ import annotations

import ast
import importlib.util
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import NamedTuple

STANDARD_LIBRARY = str(Path(os.__file__).parent)
PACKAGE_FOLDERS = ("site-packages", "dist-packages")
# The line of an import that no line of the script is known to come after.
UNKNOWN_LINE = sys.maxsize

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_IMPORTS = (ast.Import, ast.ImportFrom)


class Import(NamedTuple):
    module: str
    # What `from` takes out of it. In a lazy package such as transformers, that is most of the work.
    names: tuple[str, ...] = ()
    # Once the script is past this line, it has made the import.
    line: int = UNKNOWN_LINE


class Script:
    """What `python ARGUMENTS` runs."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.module = arguments[1] if arguments[0] == "-m" else None
        self.words = list(arguments[: 2 if self.module else 1])
        self.folder = str(Path.cwd() if self.module else Path(arguments[0]).resolve().parent)
        # A package that is run with -m is the user's own, even if it is installed.
        self._package = self.module and self.module.partition(".")[0]

    def is_library_file(self, path: str) -> bool:
        parts = path.split("/")
        installed = [parts[index + 1] for index, part in enumerate(parts[:-1]) if part in PACKAGE_FOLDERS]
        if installed:
            return installed[-1].partition(".")[0] != self._package
        return path.startswith((f"{STANDARD_LIBRARY}/", "<frozen "))

    def is_library(self, module: str) -> bool:
        spec = find(module.partition(".")[0])
        if spec is None:
            return False
        places = [spec.origin] if spec.has_location else spec.submodule_search_locations or ()
        return all(self.is_library_file(str(place)) for place in places)


def find(module: str) -> ModuleSpec | None:
    """As `importlib.util.find_spec`, which would import the packages above the module."""
    package = module.rpartition(".")[0]
    try:
        if not package:
            return importlib.util.find_spec(module)
        above = find(package)
        folders = above and above.submodule_search_locations
        # By its last name, because the spec of a namespace package looks its parent up among the imported modules.
        return PathFinder.find_spec(module.rpartition(".")[2], list(folders)) if folders else None
    except (ImportError, ValueError):
        return None


def _content(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def _parse(path: str) -> ast.Module:
    """Empty for a file that cannot be read as Python. Running it gives the user the real error and warnings."""
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(_content(path))
    return ast.Module([], [])


# Only for a trainer: the server outlives edits to the script.
_parse_once = lru_cache(maxsize=None)(_parse)


class Plan:
    """The library imports at the top of the script and of the user's modules that it imports there, in order."""

    def __init__(self, script: Script) -> None:
        self.imports: list[Import] = []
        # Why nothing more than `imports` may be preloaded.
        self.limit = ""
        self._script = script
        self._seen: set[str] = set()
        self._sources: dict[str, bytes] = {}
        # The user's functions that set environment variables, and the first place that is known to set one.
        self._setters = {"putenv", "unsetenv", "load_dotenv"}
        self._set_at = ""
        self._path_changed = False
        if script.module is None:
            self._read(script.words[0], "", None)
            return
        spec = find(script.module)
        main = f"{script.module}.__main__" if spec and spec.submodule_search_locations else script.module
        package = main.rpartition(".")[0]
        self._follow(package, 0)
        spec = find(main)
        if spec and spec.origin:
            self._read(spec.origin, package, None)

    def is_outdated(self) -> bool:
        return any(_content(path) != content for path, content in self._sources.items())

    def _read(self, path: str, package: str, script_line: int | None) -> None:
        self._sources[path] = _content(path)
        for statement in _parse(path).body:
            place, line = f"{Path(path).name}, line {statement.lineno}", statement.lineno
            if isinstance(statement, _IMPORTS):
                for found in _imports_of(statement, package):
                    self._add(found._replace(line=line if script_line is None else script_line))
            elif isinstance(statement, (*_FUNCTIONS, ast.ClassDef)):
                for function in ast.walk(statement):
                    if isinstance(function, _FUNCTIONS) and self._check_order(_nodes(function.body), path, ""):
                        self._setters.add(function.name)
            else:
                self._set_at = self._check_order(_nodes([statement]), path, self._set_at) and (self._set_at or place)
                self._path_changed |= any(map(_is_sys_path, _nodes([statement])))

    def _add(self, found: Import) -> None:
        if not self._script.is_library(found.module):
            for module in (found.module, *(f"{found.module}.{name}" for name in found.names)):
                self._follow(module, found.line)
        elif self._set_at:
            self._note_late_import(found.module, self._set_at)
        elif not self._path_changed:
            self.imports.append(found)

    def _follow(self, module: str, line: int) -> None:
        if module and module not in self._seen:
            self._seen.add(module)
            package = module.rpartition(".")[0]
            self._follow(package, line)
            spec = find(module)
            if spec and spec.origin and spec.origin.endswith(".py"):
                self._read(spec.origin, module if spec.submodule_search_locations else package, line)

    def _check_order(self, nodes: Iterable[ast.AST], path: str, set_at: str) -> str:
        """Notes an import that follows a change of the environment. Returns the place of the first change."""
        for node in nodes:
            if isinstance(node, _IMPORTS) and set_at:
                for found in _imports_of(node, ""):
                    self._note_late_import(found.module, set_at)
            elif isinstance(node, ast.expr) and not set_at and self._sets_variable(node):
                set_at = f"{Path(path).name}, line {node.lineno}"
        return set_at

    def _note_late_import(self, module: str, set_at: str) -> None:
        spec = find(module.partition(".")[0])
        is_installed = spec and any(name in str(spec.origin) for name in PACKAGE_FOLDERS)
        if is_installed and not self.limit and all(known.module != module for known in self.imports):
            self.limit = (
                f"the script sets an environment variable ({set_at}) before it imports {module}; "
                "set it in the template's env, or below the imports"
            )

    def _sets_variable(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Subscript):
            return _last_name(node.value) == "environ" and not isinstance(node.ctx, ast.Load)
        if not isinstance(node, ast.Call):
            return False
        if isinstance(node.func, ast.Attribute) and _last_name(node.func.value) == "environ":
            return node.func.attr in ("setdefault", "update", "pop", "clear")
        return _last_name(node.func) in self._setters


def _imports_of(statement: ast.Import | ast.ImportFrom, package: str) -> list[Import]:
    if isinstance(statement, ast.Import):
        return [Import(alias.name) for alias in statement.names]
    if statement.level > len(package and package.split(".")):
        return []
    module = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
    return [Import(module, tuple(alias.name for alias in statement.names))]


def _nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """In the order of the source, unlike `ast.walk`."""
    stack = list(roots)[::-1]
    while stack:
        yield (node := stack.pop())
        stack += list(ast.iter_child_nodes(node))[::-1]


def _last_name(node: ast.AST) -> str | None:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else None


def _is_sys_path(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "path" and _last_name(node.value) == "sys"


def is_import(path: str, line: int) -> bool:
    return line in _import_lines(path)


@lru_cache(maxsize=None)
def _import_lines(path: str) -> set[int]:
    return {line for node in ast.walk(_parse_once(path)) if isinstance(node, _IMPORTS) for line in _lines(node)}


def always_runs(path: str, function: str, line: int, callee: str) -> bool:
    """Whether every run of `function` comes to this line, and there makes an import or calls `callee` by its name."""
    tree = _parse_once(path)
    functions = [node.body for node in ast.walk(tree) if isinstance(node, _FUNCTIONS) and node.name == function]
    for body in [tree.body] if function == "<module>" else functions:
        for statement in _unconditional(body):
            if line in _lines(statement):
                nodes = list(ast.walk(statement))
                called = [_last_name(node.func) for node in nodes if isinstance(node, ast.Call)]
                chooses = any(isinstance(node, (ast.IfExp, ast.BoolOp)) for node in nodes)
                return isinstance(statement, _IMPORTS) or (callee in called and not chooses)
    return False


def _unconditional(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        is_main = isinstance(statement, ast.If) and _last_name(getattr(statement.test, "left", statement)) == "__name__"
        if isinstance(statement, (ast.Try, ast.With)) or (isinstance(statement, ast.If) and is_main):
            yield from _unconditional(statement.body)
        elif not hasattr(statement, "body") and not hasattr(statement, "cases"):
            yield statement
        if not isinstance(statement, (*_FUNCTIONS, ast.ClassDef)) and any(
            isinstance(node, ast.Return) for node in ast.walk(statement)
        ):
            return


def _lines(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
