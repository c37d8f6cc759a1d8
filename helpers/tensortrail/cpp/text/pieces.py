"""Parse a cell of bare statements into its pieces: statements, definitions and directives."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from . import names, source
from .names import Names, text

Place = Enum("Place", "MAIN EITHER ABOVE")  # where C++ lets a piece stand and keep its meaning

_CPP = Language(tree_sitter_cpp.language())
REGISTRATION = re.compile(r"(?:(?:STABLE_)?TORCH_LIBRARY|PYBIND11_)\w*\s*\(\s*(\w*)")
_NEVER_LOCAL = re.compile(r"template_.*|namespace_definition|linkage_specification")
_ALIAS = re.compile(r"(using|alias)_declaration|type_definition|namespace_alias_definition")
_MACRO = re.compile(r"((static|inline)\s+)*[A-Z_\d]{2,}\b[^;}]*")
_NO_ARGUMENT = re.compile(
    r"(?!new\b).*[\w>] +\w+ *(=.*)?|(const|u?int\d*(_t)?|size_t|float|double|bool)\b.*"
    r"|.*[&*]|.*> *[&*].*"
)
_PLAIN_TYPE = re.compile(r"primitive_type|(sized|placeholder)_type_specifier")


@dataclass(frozen=True)
class Piece:
    start: int
    end: int
    code: str  # with comments, directives and the insides of literals blanked
    place: Place = Place.MAIN
    names: Names = field(default_factory=Names)
    parameters: tuple[str, ...] | None = None  # their types, if it reads as a function
    runs: bool = False  # above main, it would run code before any statement
    leaves: str = ""  # of `struct P {…} p;`, the type's name, which the variable needs
    is_shown: bool = False  # a last expression with no semicolon
    is_open: bool = False  # it lacks a closing brace
    is_sound: bool = True  # or it has a syntax error, or a macro that hides its syntax


def read(cell: str) -> list[Piece]:
    """Pieces are found with their braces emptied, so that no fault in one can swallow the next."""
    code = source.DIRECTIVE.sub(lambda found: source.blank(found[0]), source.code_only(cell))
    # One byte for each character, so that the parser's positions are the cell's.
    code = re.sub(r"[^\0-\x7f]", lambda found: chr(ord("a") + ord(found[0]) % 26), code)
    code = re.sub(r"(?<![\w>])::|\\(?=\n)|\n", lambda found: " " * len(found[0]), code)
    outline = _emptied(code, "{}")
    ends = [x.end() for x in re.finditer(r";(?!\s*(else|while)\b)", _emptied(outline, "()"))]
    found: list[Piece] = []
    for start, end in zip([0, *ends], [*ends, len(code.rstrip())], strict=True):
        for first, last, node in _extents(outline[start:end]):
            found += _classified(start + first, code[start + first : start + last], node)
    return found


def _parse(code: str) -> Node:
    """As a block, where the grammar allows both definitions and every kind of statement."""
    root = Parser(_CPP).parse(f"{{{code}}}".encode()).root_node
    return root.children[0] if root.child_count == 1 else root


def _emptied(code: str, brackets: str) -> str:
    characters, depth = [], 0
    for character in code:
        depth = max(depth - (character == brackets[1]), 0)
        characters.append(" " if depth else character)
        depth += character == brackets[0]
    return "".join(characters)


def _extents(outline: str) -> list[tuple[int, int, Node]]:
    """The start and end of each piece, and its last node: macros may come before that."""
    found: list[tuple[int, int, Node]] = []
    closing = "}" if outline.count("{") > outline.count("}") else ""
    for node in _parse(f"{outline}{closing};").children:
        start, end = max(node.start_byte - 1, 0), min(node.end_byte - 1, len(outline))
        if start >= end:
            continue
        before = outline[found[-1][0] : found[-1][1]] if found else ";"
        leads = not before.endswith(")") or text(node).endswith("}")
        if found and text(node) == ";":
            start, _, node = found.pop()
        elif _MACRO.fullmatch(before) and leads:  # an attribute, or the head of a loop
            start, _, _ = found.pop()
        found.append((start, end, node))
    return found


def _classified(start: int, code: str, outline: Node) -> Iterator[Piece]:
    is_open = code.count("{") > code.count("}")
    tree = _parse(code + "}" * (code.count("{") - code.count("}")) + ";")
    node = next((x for x in reversed(tree.named_children) if text(x) != ";"), tree)
    kind = outline.child_by_field_name("type") if outline.type == "declaration" else None
    name = text(kind.child_by_field_name("name")) if kind else ""
    if kind and name and text(kind).endswith("}") and "constexpr" not in text(outline).split():
        first, last = text(outline).index(text(kind)), text(outline).index("}") + 1
        (definition,) = _classified(start + first, f"{code[first:last]};", kind)
        yield replace(definition, end=start + last, leaves=name)
        variable = _parse(code[:first] + name + code[last:])
        yield Piece(start + last, start + len(code), code[last:], names=names.read(variable))
        return
    is_expression = outline.type == "expression_statement" and not code.endswith("}")
    is_expression |= outline.type != "compound_statement" and not _parse(f"({code});").has_error
    piece = Piece(start, start + len(code), code, _place(code, outline, node), names.read(tree))
    yield replace(
        piece,
        parameters=_parameters(node),
        runs=_runs(node),
        is_shown=is_expression and not code.endswith(";") and not is_open,
        is_open=is_open,
        is_sound=not outline.has_error and not is_open,
    )


def _place(code: str, outline: Node, node: Node) -> Place:
    parts = {part.type for part in _declarators(outline)}
    if REGISTRATION.match(code) or _NEVER_LOCAL.fullmatch(outline.type):
        return Place.ABOVE
    if outline.type == "function_definition":  # or a macro's loop, as in `FOR(i, n) { … }`
        is_real = "qualified_identifier" in parts or outline.child_by_field_name("type")
        return Place.ABOVE if is_real else Place.MAIN
    if outline.type == "declaration":
        words = {text(child) for child in outline.children}
        # The parser takes the braces of `int f() {};` for a value.
        is_function = "init_declarator" in parts and _parameters(outline) is not None
        # A stray word before `torch::f(x);` does not make that a member's definition.
        is_member = "qualified_identifier" in parts and not re.match(r"\w+ +(std|torch)::", code)
        if is_function or is_member or "inline" in words:
            return Place.ABOVE
        is_fixed = words & {"constexpr", "extern"} or _is_prototype(node)
        return Place.EITHER if is_fixed else Place.MAIN
    if outline.type.endswith("_specifier") or _ALIAS.fullmatch(outline.type):
        return Place.ABOVE if _cannot_be_local(node) else Place.EITHER
    return Place.EITHER if code.startswith("TORCH_MODULE") else Place.MAIN


def _declarators(node: Node | None) -> Iterator[Node]:
    """The nodes that lead from a declaration down to its first name."""
    while node:
        yield node
        wraps = re.match("(reference|parenthesized)_declarator|template_declaration", node.type)
        inner = node.named_children[-1:] if wraps else node.children_by_field_name("declarator")
        node = inner[0] if inner else None


def _parameter_nodes(node: Node) -> list[Node] | None:
    around_name = list(_declarators(node))[-2:][0]
    listed = around_name.child_by_field_name("parameters")
    return listed.named_children if listed and around_name.type == "function_declarator" else None


def _parameters(node: Node) -> tuple[str, ...] | None:
    def kind(parameter: Node) -> str:
        marks = re.sub(r"[\w\s]", "", text(parameter.child_by_field_name("declarator")))
        return text(parameter.child_by_field_name("type")).replace(" ", "") + marks

    return None if (listed := _parameter_nodes(node)) is None else tuple(map(kind, listed))


def _is_prototype(node: Node) -> bool:
    """For certain. `Linear layer(IN, OUT);` parses as one too, but has no such parameter."""
    if (listed := _parameter_nodes(node)) is None:
        return False
    is_void = text(node.child_by_field_name("type")) == "void"
    return is_void or not listed or any(_NO_ARGUMENT.fullmatch(text(x)) for x in listed)


def _cannot_be_local(node: Node) -> bool:
    """Whether a class has a member that C++ allows in no class inside a function."""
    if node.type == "function_definition":
        return any(re.search(r"\bauto\b", kind) for kind in _parameters(node) or ())
    is_static = node.type == "field_declaration" and "static" in map(text, node.children)
    is_special = node.type in ("template_declaration", "friend_declaration")
    is_class = re.search("_specifier|_declaration|type_definition", node.type)
    return is_static or is_special or bool(is_class and any(map(_cannot_be_local, node.children)))


def _runs(node: Node) -> bool:
    """Whether it defines a variable that is given more than a literal."""
    words = {text(child) for child in node.children}
    if node.type == "declaration" or (node.type == "field_declaration" and "inline" in words):
        kind = node.child_by_field_name("type")
        if not kind:  # a constructor or a conversion
            return False
        is_plain = _PLAIN_TYPE.fullmatch(kind.type) or text(kind) == "std::string"
        computes = re.search(r"[={(].*\b(?!true|false|nullptr)[A-Za-z_]", text(node))
        is_inert = "constexpr" in words or _is_prototype(node) or (is_plain and not computes)
        return not is_inert
    holds = re.search(r"namespace_definition|_specifi|declaration_list|^field_decl", node.type)
    return bool(holds and any(map(_runs, node.children)))
