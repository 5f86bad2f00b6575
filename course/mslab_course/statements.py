"""Cutting a cell into statements, and finding the names that each one needs and changes."""

import ast
import functools
import re
import symtable
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from IPython.core.inputtransformer2 import TransformerManager

Names = frozenset[str]
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_WRAPPERS = re.compile(r"\A\s*%%(time|capture)\b.*|(?<![^\n])([ \t]*)%time +")
_SETTING = re.compile(
    r"([\w.]+\.)?(set_(seed|context|device|printoptions)|seed|seterr)\(|sys\.path\."
    r"|get_ipython\(\)\.run_line_magic\('(load_ext|cd|env)'|from \S+ import \*"
)
_FILE = re.compile(r"[\w./-]*\w\.[A-Za-z]\w{0,7}")
_TROUBLE = (SyntaxError, ValueError, RecursionError, MemoryError, RuntimeError)


@dataclass(frozen=True)
class Statement:
    code: str  # in one spelling, without comments, so that equal code is equal text
    kind: str  # "setting", "import", "definition", "constant" or "action"
    defines: Names = frozenset()
    surely: bool = True  # False where an earlier value of these names may survive it
    uses: Names = frozenset()  # as it runs
    uses_later: Names = frozenset()  # in the bodies of its functions
    stores: Names = frozenset()  # the `x` of `x.a = 1` and `x[0] = 1`
    nudges: Names = frozenset()  # the `x` of `x.f()` and `f(x)`, where the result is thrown away
    files: Names = frozenset()  # texts that look like the name of a file


@functools.lru_cache(maxsize=1024)
def statements(cell: str) -> tuple[Statement, ...]:
    """A cell that is not Python stays in one piece, so that the kernel says what is wrong."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return tuple(_statement(node) for node in _parsed(cell).body)
    except _TROUBLE:
        names = re.findall(r"(?m)^(?:def|class) +(\w+)|^(\w+) *=", cell)
        return (Statement(cell, "definition", Names(map("".join, names))),)


def defined(cell: str) -> Names:
    return Names().union(*(each.defines for each in statements(cell)))


def needed(cell: str) -> Names:
    """The names that a cell takes from outside."""
    used = Names().union(*(each.uses | each.uses_later for each in statements(cell)))
    return used - defined(cell)


def _parsed(cell: str) -> ast.Module:
    try:
        return ast.parse(cell)
    except SyntaxError:  # IPython's magics and shell commands
        magics = len(re.findall(r"(?m)(?:^|=) *[%!?]|\?$", cell))
        if magics * cell.count("\n") > 5000:  # IPython reads the whole cell again for each
            raise
        return ast.parse(TransformerManager().transform_cell(_WRAPPERS.sub(r"\2", cell)))


def _statement(node: ast.stmt) -> Statement:
    code = ast.unparse(node)
    table = symtable.symtable(code, "<cell>", "exec")
    defines = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
    now, later = _globals(table, functions=False), _globals(table, functions=True)
    inside = list(ast.walk(node))
    texts = [n.value for n in inside if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    files = {text for text in texts if len(text) < 200 and _FILE.fullmatch(text)}
    if isinstance(node, _DEFINITIONS):
        return Statement(code, "definition", Names(defines), True, now, later, files=Names(files))
    if isinstance(node, ast.Import | ast.ImportFrom) and not _SETTING.match(code):
        modules = [getattr(node, "module", None) or alias.name for alias in node.names]
        whole = isinstance(node, ast.ImportFrom) or all("." not in name for name in modules)
        return Statement(
            code, "import", Names(defines), whole, files=Names(f"{name}.py" for name in modules)
        )
    assigns = isinstance(node, ast.Assign | ast.AnnAssign)
    constant = assigns and isinstance(getattr(node, "value", None), ast.Constant)
    changed = [n.target for n in inside if isinstance(n, ast.AugAssign)] + [
        n
        for n in inside
        if isinstance(n, ast.Attribute | ast.Subscript) and not isinstance(n.ctx, ast.Load)
    ]
    return Statement(
        code,
        "setting" if _SETTING.match(code) else "constant" if constant else "action",
        Names(defines),
        assigns,
        later | _roots(changed),
        later if any(isinstance(n, (ast.Lambda, *_DEFINITIONS)) for n in inside) else Names(),
        _roots(changed),
        _roots(list(_nudged(inside))),
        Names(files),
    )


def _globals(table: symtable.SymbolTable, functions: bool) -> Names:
    names = {
        symbol.get_name()
        for symbol in table.get_symbols()
        if symbol.is_global() and (symbol.is_referenced() or symbol.is_declared_global())
    }
    inner = [each for each in table.get_children() if functions or each.get_type() == "class"]
    return Names(names).union(*(_globals(each, functions) for each in inner))


def _nudged(nodes: list[ast.AST]) -> Iterator[ast.expr]:
    for node in nodes:
        match node:
            case ast.Expr(ast.Call(ast.Name("print" | "display"))):
                pass
            case ast.Expr(ast.Call(function, arguments)):
                yield from [function, *arguments[:1]]


def _roots(nodes: list) -> Names:
    """The `x` of each `x.a[0].b`."""
    roots = set()
    for node in nodes:
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        if isinstance(node, ast.Name):
            roots.add(node.id)
    return Names(roots)
