"""Write a line of Python as C++, by the rules in advice/translations.ini."""

import ast
import functools
import json
import re
from typing import NamedTuple

from ..text import source
from . import remedies

_HOLE = re.compile(r"\b[A-Z]\d?\b")
_TYPES = {"int": "int", "int64_t": "int", "long": "int", "float": "float", "double": "float"}
_TYPES |= {"bool": "bool", "torch::Tensor": "tensor", "at::Tensor": "tensor"}
_LITERALS = {bool: "bool", str: "str", int: "integer", float: "decimal"}
_LISTS = ast.List | ast.Tuple | ast.Set


class Rule(NamedTuple):
    python: str
    cpp: str
    kind: str


@functools.cache
def rules() -> list[Rule]:
    return [
        Rule(python.replace("NAME", old), cpp.replace("NAME", new), row["kind"])
        for row in remedies.table("translations").values()
        for python, cpp in re.findall(r"(.+) -> (.+)", row["rules"])
        for old, new in remedies.spellings(row)
    ]


def line(code: str, above: str) -> str:
    """The C++, or nothing if no rule fits. `above` is the cell before the line."""
    text, kind = _translate(_parse(code), source.code_only(above))
    if kind == "statement":
        return text
    return f"{text};" if kind == "stream" or _fits(kind, "V") else ""


@functools.lru_cache(maxsize=1000)
def _parse(code: str) -> ast.AST | None:
    """The line may be partly C++ already, or the first of a block."""
    code = re.sub(rf"^(auto|{'|'.join(_TYPES)}) (\w+) *=", r"\2: \1 =", code.strip())
    for found in re.finditer(r"\b(torch|std)::", source.code_only(code)):
        code = f"{code[: found.end() - 2]}. {code[found.end() :]}"
    try:
        (statement,) = ast.parse(f"{code} pass" if code.endswith(":") else code).body
    except (SyntaxError, ValueError):
        return None
    node = statement.value if isinstance(statement, ast.Expr) else statement
    return node.slice if isinstance(node, ast.Subscript) and code.startswith("_[") else node


def _fits(kind: str, hole: str) -> bool:
    kinds = remedies.table("translations")["kinds"]
    return hole[0] == "U" or kind in kinds[hole[0].lower()].split()


@functools.lru_cache(maxsize=1000)
def _translate(node: ast.AST | None, above: str) -> tuple[str, str]:
    """Its C++ and its kind. Both are empty if no rule fits."""
    if isinstance(node, ast.Name):
        return node.id, "bool" if node.id in ("true", "false") else _kind_of(node.id, above)
    if isinstance(node, ast.Constant) and type(node.value) in _LITERALS:
        return json.dumps(node.value, ensure_ascii=False), _LITERALS[type(node.value)]
    for rule in rules() if node else []:
        holes: dict[str, list[ast.AST]] = {}
        if _matches(_parse(rule.python), node, holes) and all(
            _fits(_translate(part, above)[1], hole) for hole in holes for part in holes[hole]
        ):
            return _HOLE.sub(functools.partial(_filled, holes, above), rule.cpp), rule.kind
    return "", ""


def _filled(holes: dict[str, list[ast.AST]], above: str, hole: re.Match[str]) -> str:
    parts = holes[hole[0]]
    text = ", ".join(_translate(part, above)[0] for part in parts)
    before, after = hole.string[: hole.start()], hole.string[hole.end() :]
    is_alone = before.endswith(("(", "{", "[", ", ", " = ", "return ")) and after[:1] in ",)}];"
    is_operation = isinstance(parts[0], ast.BinOp | ast.Compare | ast.UnaryOp) and hole[0] != "O"
    return f"({text})" if is_operation and not is_alone else text


def _matches(pattern: object, node: object, holes: dict[str, list[ast.AST]]) -> bool:
    match pattern, node:
        case ast.Name(hole), ast.AST() as part if _HOLE.fullmatch(hole):
            holes[hole] = [part]
            return hole != "U" or isinstance(part, ast.Name)
        case [ast.Starred(ast.Name(hole))], [_, *_] as parts:
            holes[hole] = [part for part in parts if isinstance(part, ast.AST)]
            return True
        case [*wanted], [*found]:  # keywords may come in any order
            wanted, found = (
                sorted(x, key=lambda y: getattr(y, "arg", "") or "") for x in (wanted, found)
            )
            pairs = zip(wanted, found, strict=False)
            return len(wanted) == len(found) and all(_matches(*pair, holes) for pair in pairs)
        case ast.List(items), _ if isinstance(node, _LISTS):
            return _matches(items, node.elts, holes)
        case ast.AST() as whole, _ if type(whole) is type(node):
            return all(_matches(x, getattr(node, key), holes) for key, x in ast.iter_fields(whole))
    return pattern == node


def _kind_of(name: str, above: str) -> str:
    """From its last declaration. One that has none in the cell comes from --in."""
    declarations = (
        rf"(?:([\w:]+|\w>+)(?<!return)(\**)[ &]+(\**)|, *(?={name} *=)){name}\b( *=[^;]*)?"
    )
    if not (found := list(re.finditer(declarations, above))):
        return "unknown"
    kind, *stars, value = found[-1].groups("")
    if kind not in ("auto", "") or any(stars):
        return _TYPES.get(kind + "".join(stars), "other")
    first = _parse(re.split(r", *\w+ *=", value.lstrip(" ="))[0])
    kind = _translate(first, above[: found[-1].start()])[1]
    return {"integer": "int", "decimal": "float", "": "unknown"}.get(kind, kind)
