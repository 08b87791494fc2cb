"""Whatever the source imports, installing peval installs."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        match node:
            case ast.Import(names):
                yield from (alias.name.partition(".")[0] for alias in names)
            case ast.ImportFrom(str(name)) | ast.Call(
                ast.Name("import_module"), [ast.Constant(name)]
            ):
                yield name.partition(".")[0]


def names_of(requirements):
    return {re.match(r"[\w.-]+", text)[0].lower().replace("_", "-") for text in requirements}


def test_every_import_is_declared():
    extras = PROJECT["optional-dependencies"]
    optional = [text for name in ("plot", "estimate", "qasm") for text in extras[name]]
    declared = names_of([*PROJECT["dependencies"], *optional])
    imported = {name for path in ROOT.glob("peval/**/*.py") for name in imported_packages(path)}
    assert {"jax", "mpmath", "sympy"} <= imported
    providers = packages_distributions()
    others = imported - {"peval", *sys.stdlib_module_names}
    assert not {name for name in others if not names_of(providers.get(name, [name])) & declared}
