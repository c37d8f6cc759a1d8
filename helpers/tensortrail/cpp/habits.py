"""Remedies for Python written in a C++ cell: what is different, and the line to write instead."""

import ast
import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass

from . import libtorch, source

_DTYPES = {"float": "Float32", "double": "Float64", "half": "Float16", "long": "Int64"}
_DTYPES |= {"int": "Int32", "bool": "Bool", "bfloat16": "BFloat16", "uint8": "UInt8"}
_ATTRIBUTES = {"shape": "sizes()", "ndim": "dim()", "T": "t()", "dtype": "scalar_type()"}
_ATTRIBUTES |= {name: f"{name}()" for name in ("mT", "device", "grad", "nbytes", "requires_grad")}
_CALLS = {"untyped_storage": "storage()"}
_CALLS |= {name: f"to(torch::k{dtype})" for name, dtype in _DTYPES.items()}
_TAKES_SIZES = r"zeros|ones|empty|rand|randn|view|reshape|permute|expand|repeat|resize_|new_\w+"
_VALUE = r"(?:[\w:.]|\([^()]*\)|\[[^\]]*\])+"
_DIRECTIVES = r"include|define|undef|ifn?def|if|elif|else|endif|pragma|error|line"


@dataclass(frozen=True)
class _Habit:
    """`rewrite` is None where no line can be given. `when` must be in the compiler's message."""

    pattern: str
    rewrite: str | Callable[[re.Match[str]], str] | None
    advice: str
    when: str = ""


def _dtype(found: re.Match[str]) -> str:
    return f"torch::k{_DTYPES.get(found[1], found[1].capitalize())}"


def _index(found: re.Match[str]) -> str:
    def item(text: str) -> str:
        bounds = [bound.strip() or "None" for bound in re.split(r":(?<!\w::)(?!:[a-zA-Z])", text)]
        if len(bounds) == 1:
            return text.strip().replace("...", "Ellipsis")
        while bounds[-1:] == ["None"]:
            bounds.pop()
        return f"Slice({', '.join(bounds)})"

    items = ", ".join(map(item, found[1].split(",")))
    return f".index_put_({{{items}}}, {found[2]})" if found[2] else f".index({{{items}}})"


def _braces(found: re.Match[str]) -> str:
    return found[0].replace(",)", ")").translate(str.maketrans("[]()", "{}{}"))


_HABITS = [
    _Habit(r"[“”]|[‘’]", '"', "Curly quotes, from a web page or a document, are not quotes."),
    _Habit(rf"#(?!\s*(?:{_DIRECTIVES})\b)(?=\s*\w)", "//", "A comment starts with //.", "#|dire|;"),
    _Habit(r"^\s*(import|from)\s+\w.*", None, "C++ has #include, and torch is already included."),
    _Habit(r"^\s*def\s", None, "Write a function as: torch::Tensor f(torch::Tensor x) { … }"),
    _Habit(r"\blambda\b[\w\s,]*:", None, "Write a lambda as: [](auto x) { return x + 1; }"),
    _Habit(
        r"for (\w+) in range\((\w+)\):",
        r"for (int64_t \1 = 0; \1 < \2; ++\1) {",
        "A loop has parentheses and braces.",
    ),
    _Habit(r"for (\w+) in (.+):", r"for (auto \1 : \2) {", "A loop has parentheses and braces."),
    _Habit(r"\belif\b", "} else if", "There is no elif."),
    _Habit(r"\b(if|while) (.+):\s*$", r"\1 (\2) {", "A condition has parentheses and braces."),
    _Habit(
        r"^(\s*)(\w+\s*=)(?!=)",
        r"\1auto \2",
        "A new variable needs a type, or auto.",
        "(undeclared identifier|^) ?'NAME'|type specifier is required",
    ),
    _Habit(
        r"\btorch\.(b?float\d*|u?int\d*|double|half|long|bool)\b", _dtype, "A dtype is a k name."
    ),
    _Habit(r"\btorch\.device\b", "torch::Device", "A device is a torch::Device."),
    _Habit(
        r"\btorch(\.nn(\.functional)?)?\.(?!h\b)",
        lambda found: found[0].replace(".", "::"),
        "After a namespace comes ::, not a dot.",
    ),
    _Habit(r"\b(True|False)\b", lambda found: found[0].lower(), "Write true and false."),
    _Habit(r"\bis (not )?None\b", None, "Ask a tensor .defined(), and an optional .has_value()."),
    _Habit(r"(?<=[(, ])(dim|keepdim|dtype)=(?!=)", "", "Arguments go by position, with no names."),
    _Habit(
        r"(?<!for )(?<!for)[(,]\s*\w+=(?!=)(?=[^;]*\))",
        None,
        "Arguments go by position, with no names. Give std::nullopt for one that you skip, and "
        "options as in torch::dtype(torch::kInt32).device(torch::kCPU).requires_grad(true).",
    ),
    _Habit(
        r"(?<=[\w)\]])(?<!auto)\[([^][()?]*(?:,|(?<![\w:]):|:(?![\w:])|\w:\w|\.\.\.)[^][()?]*|None)\]"
        r"(?:\s*=(?!=)\s*([^;]+))?",
        _index,
        "Brackets take one index. For more, use index(), after `using namespace torch::indexing;`.",
    ),
    _Habit(r"(?<=[(,=]) ?\[[-\w., \[\]]*\](?!\s*[({])", _braces, "A list goes in braces."),
    _Habit(r"(?<=[(,]) ?\(-?\w+(, ?-?\w*)+\)", _braces, "Sizes go in braces, not in a tuple."),
    _Habit(
        rf"\b({_TAKES_SIZES})\(((?:-?\w+, *)+-?\d+)(?=\)|, *torch::)",
        r"\1({\2}",
        "Sizes go in braces.",
    ),
    _Habit(
        rf"\b({_TAKES_SIZES})\(((?:-?\w+, *)+\w+)\)",
        r"\1({\2})",
        "Sizes go in braces.",
        "no matching .*(NAME)|too many arguments",
    ),
    _Habit(r"\.item\(\)", ".item<float>()", "item must be told the type.", "Scalar"),
    _Habit(r"\.shape\[(-?\w+)\]", r".size(\1)", "One size is size(i).", "shape"),
    _Habit(
        rf"\.({'|'.join(_ATTRIBUTES)})\b(?!\()",
        lambda found: f".{_ATTRIBUTES[found[1]]}",
        "A tensor has methods, and no attributes.",
        "'NAME'|member function|overloaded|operator<<",
    ),
    _Habit(
        rf"\.({'|'.join(_CALLS)})\(\)",
        lambda found: f".{_CALLS[found[1]]}",
        "That method has another name.",
        "'NAME'|expected unqualified-id",
    ),
    _Habit(
        r"\.(size|stride)\(\)",
        r".\1s()",
        "A tensor's size(i) and stride(i) give one number each.",
        r"too few arguments|no matching .*\b(size|stride)\b[('].{0,3}$",
    ),
    _Habit(
        r"\.(tolist|numpy|from_numpy)\(|from_numpy",
        None,
        "Reach the numbers with t.data_ptr<float>(), and wrap your own with torch::from_blob.",
    ),
    _Habit(r"\.itemsize\b", None, "Write c10::elementSize(dtype).", "itemsize|structure|class"),
    _Habit(
        rf"({_VALUE})\.(values|indices)\b(?!\()",
        lambda found: f"std::get<{int(found[2] == 'indices')}>({found[1]})",
        "The result is a std::tuple.",
        "tuple",
    ),
    _Habit(r"\blist\((.*)\)", r"\1.vec()", "There is no list().", "'NAME'"),
    _Habit(rf"\blen\(({_VALUE})\)", r"\1.size(0)", "There is no len.", "'NAME'"),
    _Habit(rf"({_VALUE}) ?\*\* ?({_VALUE})", r"torch::pow(\1, \2)", "There is no **.", r"\*|indir"),
    _Habit(rf"({_VALUE}) ?@ ?({_VALUE})", r"torch::matmul(\1, \2)", "There is no @."),
    _Habit(
        r"\bprint\((.*)\)",
        lambda found: (
            "std::cout << " + re.sub(r", (?![^(]*\))", ' << " " << ', found[1]) + ' << "\\n"'
        ),
        "Print with std::cout.",
        "'NAME'",
    ),
    _Habit(
        r"\b(if|while) ?\((.*[^)]|.*)\)(?=\s*[{\w])",
        r"\1 ((\2).all().item<bool>())",
        "A tensor is not true or false. Ask whether all() or any() of it is.",
        r"Tensor.* to 'bool'",
    ),
    _Habit(
        r"\b(float|double|int|int64_t|bool)(\s+\w+\s*=\s*)([^;]+)",
        r"\1\2(\3).item<\1>()",
        "Even a tensor of one element is not a number.",
        r"Tensor'.* to '(const )?(float|double|int|long|int64_t|bool)'",
    ),
]


def remedy(cell: str, number: int, message: str) -> str:
    """For the compiler's `message` about that line of the cell, a remedy or an empty string."""
    if _is_python(cell):
        return "Remedy: This cell is Python. To run it as Python, remove its first line."
    lines = cell.split("\n")
    if not 0 <= number - source.FIRST_LINE < len(lines):
        return ""
    found = re.search(r"undeclared identifier '(\w+)'|'(\w+)' was not declared", message)
    name, below = found and (found[1] or found[2]), "\n".join(lines[number - 1 :])
    if name and re.search(rf"\w[\s&*>]+{name}\s*\([^;]*\)\s*{{", source.code_only(below)):
        return f"Remedy: C++ reads from the top. Move the function {name} above its first use."
    line, advice = _translate(lines[number - source.FIRST_LINE], message)
    if not advice:
        return _nearest_name(message)
    return f"Remedy: {' '.join(advice)}" + (f" Write:\n        {line}" if line else "")


def _translate(line: str, message: str) -> tuple[str, list[str]]:
    advice, kept = [], []

    def hide(found: re.Match[str]) -> str:
        text = found[0]
        if text[0] == "'" and not re.fullmatch(r"'(\\.+|.)'", text):
            advice.append("A string has double quotes. Single ones are for one character.")
            text = f'"{text[1:-1]}"'
        kept.append(text)
        return f"__{len(kept) - 1}__"

    if re.search(r"^[^;/]*[\w)] // ?\w+;", line) and "expected" in message:
        return "", [
            "// starts a comment. To divide and round down, write torch::floor_divide(x, y)."
        ]
    code = re.sub(r""""(\\.|[^"\\])*"|(?<!\d)'(\\.|[^'\\])*'|//.*|(?<=#) .*""", hide, line)
    code, complete = code.replace("#__", "# __"), True
    for habit in _HABITS:
        if not (found := re.search(habit.pattern, code)):
            continue
        name = re.search(r"\w+", found[0])
        # The compiler names only the first fault, so after one habit, others are taken on sight.
        certain = advice and "NAME" in habit.when and "auto" not in habit.advice
        if certain or re.search(habit.when.replace("NAME", name[0] if name else ""), message):
            advice.append(habit.advice)
            complete &= habit.rewrite is not None
            code = code if habit.rewrite is None else re.sub(habit.pattern, habit.rewrite, code)
    statement, slashes, comment = code.replace("// __", "//__").partition("//")
    if statement.strip() and not re.search(r"[;{},]\s*(__\d+__)?\s*$", statement):
        statement = statement.rstrip() + ";" + "  " * bool(slashes)
    code = re.sub(r"__(\d+)__", lambda found: kept[int(found[1])], statement + slashes + comment)
    return code.strip() if complete else "", list(dict.fromkeys(advice))


def _is_python(cell: str) -> bool:
    try:
        return len(ast.parse(cell).body) > 1 and not re.search(r";\s*(#.*)?$", cell, re.MULTILINE)
    except (SyntaxError, ValueError):
        return False


def _nearest_name(message: str) -> str:
    found = re.search(r"no member named '(\w+)'|'(\w+)' is not a member", message)
    is_method = bool(re.search(r"\b(at|torch)::Tensor'", message))
    if not found or not (is_method or re.search("'(torch|at)'", message)):
        return ""
    name, (methods, functions) = found[1] or found[2], libtorch.names()
    if is_method and name in functions:
        return f"Remedy: In C++ that is a function. Write torch::{name}(t, …)."
    if "did you mean" in message:
        return ""
    near = difflib.get_close_matches(name, methods if is_method else functions, n=1)
    return f"Remedy: The nearest name is {near[0]}." if near else ""
