"""Load some of a module's names without running the rest of it.

An experiment imports JAX at its top, like any module, and that takes seconds. Listing experiments
and checking settings need only its declarations. So the imports, definitions and assignments that
those do not refer to, directly or in turn, are skipped. Any other kind of statement is kept.
"""

import ast
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType


def load_module(path: Path, name: str, only: Iterable[str] | None = None) -> ModuleType:
    """Run a file as the module `name`: all of it, or just what defines the names in `only`."""
    tree = ast.parse(path.read_bytes(), filename=str(path))
    if only is not None:
        tree.body = _needed_for(set(only), tree.body)
    module = ModuleType(name)
    module.__file__ = str(path)
    sys.modules[name] = module  # pydantic and dataclasses look a class's module up here
    exec(compile(tree, path, "exec", dont_inherit=True), module.__dict__)
    return module


def _needed_for(names: set[str], statements: list[ast.stmt]) -> list[ast.stmt]:
    kept: set[ast.stmt] = set()
    while fresh := [s for s in statements if s not in kept and not _skippable(s, names)]:
        kept.update(fresh)
        names.update(*map(_names_used, fresh))
    return [statement for statement in statements if statement in kept]


def _names_used(statement: ast.stmt) -> set[str]:
    """A class's field does not refer to a function of the same name."""
    nodes = list(ast.walk(statement))
    declared = {node.target for node in nodes if isinstance(node, ast.AnnAssign)}
    return {node.id for node in nodes if isinstance(node, ast.Name) and node not in declared}


def _skippable(statement: ast.stmt, needed: set[str]) -> bool:
    match statement:
        case ast.ImportFrom(module="__future__") | ast.ImportFrom(names=[ast.alias(name="*")]):
            return False
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return all((a.asname or a.name.partition(".")[0]) not in needed for a in aliases)
        case (
            ast.FunctionDef(name=name)
            | ast.ClassDef(name=name)
            | ast.Assign(targets=[ast.Name(id=name)])
            | ast.AnnAssign(target=ast.Name(id=name))
        ):
            return name not in needed
    return False
