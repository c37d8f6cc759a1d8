"""Which names a piece of C++ declares, and which it needs from outside itself."""

import math
import re
from dataclasses import dataclass, field

from tree_sitter import Node

Scope = dict[str, int]  # each name, and the position from which it can be seen

_NAME = re.compile(r"(type_|namespace_|field_)?identifier|operator_name")
_BLOCK = re.compile(r"(compound|for|if|while|switch)_statement|for_range_loop|.*declaration_list")
_HAS_PARAMETERS = re.compile(
    r"(function|type)_definition|((template|field|alias)_)?declaration|catch_clause"
    r"|(lambda|requires)_expression"
)
_PARAMETERS = re.compile(r"(template_)?parameter_list|lambda_capture_specifier")
# Each is a node's type, and the field of it that holds the name.
_DECLARING = re.compile(
    r"\w+\.declarator|\w+_declarator\.|\w*type_parameter_declaration\.(name)?"
    r"|(enumerator|alias_declaration|\w+_definition)\.name|lambda_capture_initializer\.left"
)
_FACTOR = re.compile(r"pointer_\w+ (parameter_\w+ ){2}\w+ declaration compound_\w+ (?!translation)")
_CLASS = re.compile(r"(struct|class|union|enum)_specifier")


@dataclass
class Names:
    """A type or a namespace is also there as `name::`, a use that no variable can hide."""

    declared: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)
    called: set[str] = field(default_factory=set)
    members: set[str] = field(default_factory=set)  # of the classes and namespaces in it
    local: set[str] = field(default_factory=set)  # declared in any of its scopes


def text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def read(block: Node) -> Names:
    """The names of everything inside that block. A loop, as `a << b << …` nests very deep."""
    names, uses, previous = Names(), [], ""
    outermost: Scope = {}
    members: list[Scope] = []
    waiting = [(child, "", [outermost], outermost) for child in reversed(block.children)]
    while waiting:
        node, role, scopes, target = waiting.pop()  # what is declared here goes into `target`
        is_name, is_qualified = _NAME.fullmatch(node.type) and not node.is_missing, previous == "::"
        name = text(node).replace(" ", "") if is_name else ""
        previous = previous if node.children else node.type
        if node.type == "using_declaration" and "namespace" not in text(node).split():
            target[re.findall(r"\w+", text(node))[-1]] = node.start_byte
        if name and _DECLARING.fullmatch(role) and not _is_factor(node):
            since = 0 if any(target is scope for scope in members) else node.start_byte
            for spelling in (name, f"{name}::") if node.type[0] in "tn" else (name,):
                target.setdefault(spelling, since)
            names.local.add(name)
        elif name and not is_qualified and node.type != "field_identifier":
            uses.append((f"{name}::" if role.endswith(".scope") else name, node, scopes))
            names.called |= {name} if role == "call_expression.function" else set()
        elif not name and not re.match("attribute_", node.type):
            if _is_block(node, role):
                scopes = [*scopes, target := {}]
                members += [target] if node.type.endswith("_list") else []
            elif _HAS_PARAMETERS.fullmatch(node.type):
                scopes = [*scopes, {}]
            elif _PARAMETERS.fullmatch(node.type):
                target = scopes[-1]
            inner = [(x, _role(node, role, i), scopes, target) for i, x in enumerate(node.children)]
            waiting += reversed(inner)
    for name, node, scopes in uses:
        if all(scope.get(name, math.inf) > node.start_byte for scope in scopes):
            names.used.add(name)
    names.declared, names.members = set(outermost), set().union(*members)
    return names


def _is_factor(name: Node) -> bool:
    """The parser takes the `b` of a function's `Grid grid(a * b);` for a parameter."""
    around, node = "", name.parent
    while node and around.count(" ") < 7:
        around, node = f"{around}{node.type} ", node.parent
    return bool(_FACTOR.match(around))


def _is_block(node: Node, role: str) -> bool:
    """The names in a plain enum, an `extern "C"` and an unnamed namespace are seen outside it."""
    start = text(node.parent).partition("{")[0] if role.endswith(".body") else ""
    if node.type == "enumerator_list":
        return bool(re.match(r"enum\s+(class|struct)\b", start))
    is_open = re.match(r'extern\s*"|inline\s+namespace\b|namespace\s*$', start)
    return bool(_BLOCK.fullmatch(node.type)) and not (is_open and node.type == "declaration_list")


def _role(parent: Node, parents_role: str, index: int) -> str:
    """Where a child stands in its parent, as in `call_expression.function`."""
    place = parent.field_name_for_child(index) or ""
    if place == "name" and parent.type in ("template_type", "template_function"):
        return parents_role
    if place == "name" and _CLASS.fullmatch(parent.type):
        defines = parent.child_by_field_name("body") or text(parent.next_sibling) == ";"
        return "class_definition.name" if defines else ""
    return f"{parent.type}.{place}"
