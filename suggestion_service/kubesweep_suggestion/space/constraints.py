"""Constraints: expressions over the parameters, whose cost is bounded by their length."""

import ast
from collections.abc import Sequence

from simpleeval import EvalWithCompoundTypes, InvalidExpression

from kubesweep_api.base import FieldError, suggest
from kubesweep_api.parameters import Parameter
from kubesweep_api.values import Parameters
from kubesweep_suggestion.space.arithmetic import FUNCTIONS, OPERATORS, exact

MAX_CONSTRAINTS = 32
MAX_LENGTH = 1024
MAX_DEPTH = 64

_LITERALS = {"true": True, "false": False}
_SYNTAX = (
    *(ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Call, ast.Subscript, ast.Slice),
    *(ast.Name, ast.Constant, ast.List, ast.Tuple, ast.Load),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
    *(ast.And, ast.Or, ast.Not, ast.USub, ast.UAdd, ast.cmpop),
)


class _Inactive(Exception):
    """The expression reads a parameter that is inactive in this configuration."""


class _FoldNames(ast.NodeTransformer):
    """Makes plain names of `model.width`, `dropout[0]` and `params["learning-rate"]`."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.Name:
        return ast.Name(ast.unparse(node), ast.Load())

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        match node:
            case ast.Subscript(value=ast.Name(id="params"), slice=ast.Constant(value=str(name))):
                return ast.Name(name, ast.Load())
            case ast.Subscript(value=ast.Name() | ast.Attribute(), slice=ast.Constant(value=int())):
                return ast.Name(ast.unparse(node), ast.Load())
        return self.generic_visit(node)


class Constraint:
    def __init__(self, index: int, text: str, parameters: Sequence[Parameter]) -> None:
        self.index, self.text = index, text
        self._tree = self._parse()
        self._shaped = {parameter.name: parameter.element_names for parameter in parameters if parameter.shape}
        known = [*(name for parameter in parameters for name in parameter.element_names), *self._shaped]
        self._used = self._names_in_tree(known)
        self.names = [element for name in sorted(self._used) for element in self._shaped.get(name, [name])]
        """The keys of a configuration that it reads."""
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Constant):
                node.value = exact(node.value)
        self._evaluator = EvalWithCompoundTypes(operators=OPERATORS, functions=dict(FUNCTIONS), names=self._look_up)
        self._configuration: Parameters = {}

    def field_error(self, problem: str) -> FieldError:
        return FieldError(("constraints", self.index), f"{self.text!r:.200} {problem}")

    def violation(self, configuration: Parameters) -> str | None:
        """Why the configuration fails this constraint, if it does. One about an inactive parameter does not apply."""
        self._configuration = configuration
        try:
            result = self._evaluator.eval(self.text, self._tree)
        except _Inactive:
            return None
        except (ArithmeticError, LookupError, TypeError, ValueError, InvalidExpression) as error:
            return f"it cannot be computed: {error}"
        if not isinstance(result, bool):
            return "it gives a value rather than true or false"
        return None if result else "it is false"

    def _look_up(self, node: ast.Name) -> object:
        if node.id not in self._used:
            return _LITERALS[node.id]
        try:
            if node.id in self._shaped:
                return [exact(self._configuration[name]) for name in self._shaped[node.id]]
            return exact(self._configuration[node.id])
        except KeyError:
            raise _Inactive from None

    def _parse(self) -> ast.AST:
        if len(self.text) > MAX_LENGTH:
            raise self.field_error(f"has {len(self.text)} characters; split it into parts of at most {MAX_LENGTH}")
        try:
            tree = ast.parse(self.text.strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise self.field_error(
                f"is not an expression ({error}); write one such as 'a % b == 0 and a <= 8'"
            ) from None
        level: list[ast.AST] = [tree]
        for _ in range(MAX_DEPTH):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            raise self.field_error(f"is nested more than {MAX_DEPTH} deep; split it, or use sum()")
        folded: ast.AST = _FoldNames().visit(tree)
        for node in ast.walk(folded):
            if not isinstance(node, _SYNTAX):
                remedy = "use + - * / // % **, comparisons, in, and, or, not"
                raise self.field_error(f"uses {type(node).__name__}, which is not allowed; {remedy}")
        return folded

    def _names_in_tree(self, known: list[str]) -> set[str]:
        called = [node.func for node in ast.walk(self._tree) if isinstance(node, ast.Call)]
        for function in map(ast.unparse, called):
            if function not in FUNCTIONS:
                raise self.field_error(f"calls {function!r}, which is not a function; {suggest(function, FUNCTIONS)}")
        names = [node.id for node in ast.walk(self._tree) if isinstance(node, ast.Name) and node not in called]
        for name in names:
            if name not in known and name not in _LITERALS:
                dashed = next((other for other in known if name in other.split("-")), None)
                remedy = f'write params["{dashed}"]' if dashed else f"{suggest(name, known)} (put text in quotes)"
                raise self.field_error(f"names {name!r}, which is not a parameter; {remedy}")
        return set(names) & set(known)


def parse_constraints(texts: Sequence[str], parameters: Sequence[Parameter]) -> list[Constraint]:
    if len(texts) > MAX_CONSTRAINTS:
        raise FieldError(("constraints",), f"{len(texts)} constraints; use at most {MAX_CONSTRAINTS}")
    return [Constraint(index, text, parameters) for index, text in enumerate(texts)]
