"""Any module can be the first that a new process imports, as the server's worker and a cluster's need."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import acquire


def imports_in(statements):
    """Yield the names that are imported on loading: not those within functions, nor those for type checkers."""
    for node in statements:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.If | ast.Try | ast.With) and "TYPE_CHECKING" not in ast.unparse(node):
            yield from imports_in(node.body)


def check_for_cycles(package):
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in package.rglob("*.py")
    }
    needs = {}
    for module, path in files.items():
        names = imports_in(ast.parse(path.read_text(encoding="utf-8")).body)
        needs[module] = {name if name in files else name.rpartition(".")[0] for name in names} & files.keys()
    TopologicalSorter(needs).prepare()


def test_no_modules_import_each_other_on_loading():
    check_for_cycles(Path(acquire.__file__).parent)


def test_a_cycle_is_found(tmp_path):
    (package := tmp_path / "package").mkdir()
    (package / "first.py").write_text("from package import second")
    (package / "second.py").write_text("def later():\n    from package.first import name")
    check_for_cycles(package)
    (package / "second.py").write_text("from package.first import name")
    with pytest.raises(CycleError):
        check_for_cycles(package)
