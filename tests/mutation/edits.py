"""The small changes that can be made to a cell, as (start, end, new text, kind), counted in bytes.

Changes that could only fail to compile, or only reword a message, are left out.
"""

import ast
import re

import tree_sitter
import tree_sitter_cpp

from tensortrail.course import magic_line

OPERATORS = {
    **{"+": "-", "-": "+", "*": "+", "/": "*", "//": "/", "%": "/", "**": "*", "@": "*"},
    **{"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "/=": "*="},
    **{"+=": "=", "-=": "+=", "*=": "=", "&": "|", "|": "&", "&&": "||", "||": "&&"},
    **{"and": "or", "or": "and", "is": "is not", "is not": "is", "in": "not in", "not in": "in"},
}
DTYPES = {
    **{"float16": "float32", "bfloat16": "float16", "float32": "float64", "float64": "float32"},
    **{"uint8": "int8", "int32": "int64", "uint32": "int32", "int64": "int32"},
    **{"kFloat16": "kFloat32", "kBFloat16": "kFloat16", "kFloat32": "kFloat64"},
    **{"kFloat64": "kFloat32", "kFloat": "kDouble", "kDouble": "kFloat", "kLong": "kInt"},
    **{"kUInt8": "kInt8", "kInt16": "kInt32", "kInt32": "kInt64", "kInt64": "kInt32"},
}
CPP_TYPES = {"double": "float", "float": "int", "uint8_t": "int8_t", "uint16_t": "int16_t"}
# Methods that give what they were called on, or another of its type, so that they can be left out.
OPTIONAL = re.compile(
    r"contiguous|clone|copy|detach|to|cpu|float|double|astype|eval|abs|round|clamp\w*|flip|t|sqrt"
    r"|square|(un)?squeeze|transpose|permute|flatten|pin\w*_memory|requires_grad_?|dtype|device"
    r"|strip|resolve_\w+|set_requires_grad|(add|sub|mul|div)_?"
)
CMAKE_WORDS = {"PUBLIC": "PRIVATE", "STATIC": "SHARED", "SHARED": "STATIC", "Release": "Debug"}
CMAKE_WORDS |= {"20": "14", "NOT": "", "bin": "lib", "lib": "bin"}
FORTRAN_WORDS = {"c_float": "c_double", "c_double": "c_float", "c_int": "c_int64_t"}
FORTRAN_WORDS |= {"c_int64_t": "c_int", "value": "intent(in)", "/=": "=="}
GLSL_WORDS = {"uint": "int", "float": "int", "min": "max", "max": "min"}
NUMBER = r"(?<![\w.])\d+(?:\.\d*)?(?:e-?\d+)?(?=[fu]?(?![\w.]))"


def of_cell(source, shaders):
    text = source.encode()
    if source.startswith("%%"):
        text = b"\n" * text.index(b"\n") + text[text.index(b"\n") :]
    language = magic_line.language(source)
    if language == "python":
        return _python(text, shaders)
    if language == "cpp":
        parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_cpp.language()))
        return _cpp(parser.parse(text).root_node, text, shaders)
    return {"cmake": _cmake, "fortran": _fortran}[language](text)


def _another_number(text):
    if re.fullmatch(r"\d+", text):
        return str(int(text) + 1)
    return repr(float(text) * 2 or 1.0)


def _swap(text, spans):
    """Exchange the first two items of a list, if both are plain names or numbers."""
    if len(spans) > 1:
        first, second = (text[start:end].decode() for start, end in spans[:2])
        if first != second and re.fullmatch(r"[-\w]+", first + second):
            yield spans[0][0], spans[1][1], f"{second}, {first}", "argument"


def _matches(pattern, text, offset=0):
    for found in re.finditer(pattern.encode(), text, re.MULTILINE):
        yield offset + found.start(), offset + found.end(), found[0].decode()


def _tokens(text, words, offset=0):
    """For the languages that have no parser here. An operator has a space on each side."""
    text = re.sub(rb"""(//|!|#version) .*|'.*?'""", lambda skipped: b" " * len(skipped[0]), text)
    for start, end, old in _matches(NUMBER, text, offset):
        yield start, end, _another_number(old), "literal"
    for start, end, old in _matches(r"(?<= )[-+*/%<>=!&|]+(?= )|\w+", text, offset):
        if old in words:
            yield start, end, words[old], "type" if old.isidentifier() else "operator"
        elif old in OPERATORS and not old.isidentifier():
            yield start, end, OPERATORS[old], "operator"


def _glsl(text, offset):
    yield from _tokens(text, GLSL_WORDS, offset)
    for start, end, _ in _matches(r"if \(.*\) return;|(?<=  )[\w.\[\]]+ [-+*]?= .*;", text, offset):
        yield start, end, "", "drop"


def _cmake(text):
    for start, end, line in _matches(r"(?<![^\n ])(?!if|endif|else)\w+\(.*\)$", text):
        if not line.startswith(("cmake_minimum_required", "project")):
            yield start, end, "", "drop"
    for start, end, old in _matches(r"(?<=[ (])\w+(?=[ )])", text):
        if old in CMAKE_WORDS:
            yield start, end, CMAKE_WORDS[old], "literal"
    for start, end, _ in _matches(r"-Wl,\S+|\$\{TORCH_LIBRARIES\}|\$ORIGIN[^;]*;|;\$[^\"]*", text):
        yield start, end, "", "call"


def _fortran(text):
    yield from _tokens(text, FORTRAN_WORDS)
    for start, end, _ in _matches(r"(?<=  )(call |if .*\) (?!then)|\w+ = ).*[^&\n]$", text):
        yield start, end, "", "drop"


def _python(text, shaders):
    starts = [0, *(found.end() for found in re.finditer(rb"\n", text))]

    def span(node):
        first, last = starts[node.lineno - 1], starts[node.end_lineno - 1]
        return first + node.col_offset, last + node.end_col_offset

    def between(left, right):
        start, end = span(left)[1], span(right)[0]
        for first, last, old in _matches(r"is not|not in|[^\s()]+", text[start:end], start):
            if old in OPERATORS:
                yield first, last, OPERATORS[old], "operator"

    def visit(node, scope):
        match node:
            case ast.Raise():
                yield *span(node), "pass", "drop"
                return
            case ast.Assert():
                yield *span(node), "pass", "drop"
                yield from visit(node.test, scope)
                return
            case ast.JoinedStr() | ast.Constant(value=str()):
                start, end = span(node)
                if shaders and b" " in text[start:end]:
                    yield from _glsl(text[start:end], start)
                return
            case ast.Expr(value=ast.Constant()):
                return
            case ast.Expr() | ast.AugAssign() | ast.Break() | ast.Continue() | ast.Delete():
                yield *span(node), "pass", "drop"
            case ast.Return() if node is not scope.body[-1]:
                yield *span(node), "pass", "drop"
            case ast.Assign() if not _defines(node, scope):
                yield *span(node), "pass", "drop"
            case ast.With(items=[item]) if not item.optional_vars:
                yield span(node)[0], span(item.context_expr)[1], "if True", "drop"
            case ast.FunctionDef():
                scope = node
                for start, end in map(span, node.decorator_list):
                    yield start - 1, end, "", "drop"
            case ast.BinOp():
                yield from between(node.left, node.right)
            case ast.Compare():
                sides = [node.left, *node.comparators]
                for pair in zip(sides, sides[1:], strict=False):
                    yield from between(*pair)
            case ast.BoolOp():
                yield from between(*node.values[:2])
            case ast.UnaryOp():
                yield span(node)[0], span(node)[0] + _UNARY[type(node.op)], "", "operator"
            case ast.Constant(value=bool()):
                yield *span(node), str(not node.value), "literal"
            case ast.Constant(value=int() | float()):
                yield *span(node), _another_number(str(node.value)), "literal"
            case ast.Attribute() if node.attr in DTYPES:
                yield span(node)[1] - len(node.attr), span(node)[1], DTYPES[node.attr], "type"
            case ast.Call(func=ast.Attribute(value=owner, attr=name)) if OPTIONAL.fullmatch(name):
                if ast.unparse(owner) not in ("torch", "np", "math", "copy"):
                    yield span(node.func)[1] - len(name) - 1, span(node)[1], "", "call"
        if isinstance(node, ast.Call):
            for start, end in map(span, node.keywords):
                if comma := re.search(rb",\s*\Z", text[:start]):
                    yield comma.start(), end, "", "argument"
        if isinstance(node, ast.Call | ast.Tuple | ast.List):
            items = node.args if isinstance(node, ast.Call) else node.elts
            if getattr(getattr(node, "func", None), "id", "") not in ("min", "max", "isinstance"):
                yield from _swap(text, [*map(span, items)])
        if isinstance(node, ast.AugAssign):
            yield from between(node.target, node.value)
        for child in ast.iter_child_nodes(node):
            yield from visit(child, scope)

    tree = ast.parse(text)
    return visit(tree, tree)


_UNARY = {ast.Not: len("not "), ast.USub: 1, ast.UAdd: 1, ast.Invert: 1}


def _defines(assignment, scope):
    """Whether it is the first to bind a name, which would be undefined without it."""
    bound = {}
    for node in sorted(ast.walk(scope), key=lambda node: -getattr(node, "lineno", 0)):
        if isinstance(node, ast.arg):
            bound[node.arg] = node
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound[node.id] = node
    return any(node in bound.values() for target in assignment.targets for node in ast.walk(target))


def _cpp(node, text, shaders):
    own, field, children = node.text.decode(), node.child_by_field_name, node.children
    span = node.start_byte, node.end_byte
    match node.type:
        case "throw_statement":
            yield *span, ";", "drop"
            return
        case "string_literal" | "raw_string_literal":
            if shaders and "main()" in own:
                yield from _glsl(node.text, node.start_byte)
            return
        case "expression_statement" if own.startswith("std::cerr"):
            yield *span, ";", "drop"
            return
        case "expression_statement" | "break_statement" | "continue_statement":
            if own != ";" and node.parent.type != "translation_unit":
                yield *span, ";", "drop"
        case "return_statement" if node.parent.type == "if_statement":
            yield *span, ";", "drop"
        case "declaration" if node.parent.type == "compound_statement":
            name = re.search(r"\w+", field("declarator").text.decode())
            rest = text[node.end_byte : node.parent.end_byte].decode()
            if name and not re.search(rf"\b{name[0]}\b", rest):
                yield *span, "", "drop"  # a guard, which works by being there
        case "binary_expression" | "assignment_expression":
            operator = field("operator")
            if operator.type in OPERATORS:
                yield operator.start_byte, operator.end_byte, OPERATORS[operator.type], "operator"
        case "unary_expression":
            yield span[0], children[0].end_byte, "", "operator"
        case "true" | "false":
            yield *span, "false" if own == "true" else "true", "literal"
        case "number_literal":
            for start, end, old in _matches(NUMBER, node.text, span[0]):
                yield start, end, _another_number(old), "literal"
            if re.fullmatch(r"\d+\.\d*f?", own):
                yield *span, own.partition(".")[0], "type"
        case "identifier" if own in DTYPES and own.startswith("k"):
            yield *span, DTYPES[own], "type"
        case "primitive_type" if own in CPP_TYPES and not _is_of_a_pointer(node):
            yield *span, CPP_TYPES[own], "type"
        case "reference_declarator" if b"const" not in text[node.parent.start_byte : span[0]]:
            yield span[0], children[0].end_byte, " ", "type"
        case "argument_list" | "initializer_list":
            items = node.named_children
            if node.type == "initializer_list" or b"." in node.parent.text.partition(b"(")[0]:
                yield from _swap(text, [(item.start_byte, item.end_byte) for item in items])
            if len(items) > 1 and re.search(rb"options|torch::(k|dtype|device)", items[-1].text):
                yield items[-2].end_byte, items[-1].end_byte, "", "argument"
        case "call_expression" if own.startswith("TORCH_CHECK"):
            children = field("arguments").named_children[:1]
        case "call_expression" if field("function").type == "field_expression":
            dot, method = field("function").children[-2:]
            is_getter = method.text in (b"dtype", b"device") and own.endswith("()")
            if dot.type == "." and OPTIONAL.fullmatch(method.text.decode()) and not is_getter:
                yield dot.start_byte, span[1], "", "call"
    for child in children:
        yield from _cpp(child, text, shaders)


def _is_of_a_pointer(node):
    """A pointer's type must match another's, so a change to only one of them cannot compile."""
    declarator = node.parent.child_by_field_name("declarator")
    owner = node.parent.parent.parent
    is_pointer = declarator is not None and declarator.text.startswith(b"*")
    return is_pointer or (owner is not None and b"data_ptr<" in owner.text[:20])
