"""Which code a cache key can identify by a version number, and which of that code is impure."""

import hashlib
import platform
import sys
import sysconfig
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

_VERSIONED = ("peval", "pennylane", "jax", "jaxlib", "numpy", "scipy", "autoray", "autograd")

_SYNTHESIS = ("pygridsynth", "mpmath")
"""Packages that decide the gates of `clifford_t`, but have settings that no version fixes."""

_PURE_STANDARD = frozenset(
    """
    __future__ abc array bisect builtins cmath collections contextlib copy copyreg dataclasses enum
    fractions functools hashlib heapq inspect itertools json logging math numbers operator re
    reprlib statistics string struct textwrap types typing warnings
    _abc _bisect _collections _collections_abc _functools _hashlib _heapq _operator _struct
    """.split()  # noqa: SIM905
)

_READERS = "load loadtxt genfromtxt fromfile fromregex memmap open_memmap DataSource"

_IMPURE = {
    "builtins": "open input eval exec compile globals __import__ id hash",
    "inspect": "currentframe stack getmodule getsource",
    "jax": f"config pure_callback io_callback {_READERS}",
    "numpy": f"random empty empty_like datetime64 ctypeslib {_READERS}",
    "pennylane": f"random data list_decomps has_decomp decompose default_config {_READERS}",
    "peval": "decompose specialize qjit directives",
    "scipy": "stats io datasets load_npz rand random random_array",
}
_IMPURE_NAMES = {package: frozenset(names.split()) for package, names in _IMPURE.items()}


@cache
def is_versioned(module: str, file: str | None = None) -> bool:
    """Whether `versions()` fixes this module's code. A user's `queue.py` is not Python's."""
    package = module.partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _VERSIONED
    file = file or getattr(sys.modules.get(package), "__file__", None)
    if file is None:
        return package in sys.modules
    is_beside = Path(file).is_relative_to(sysconfig.get_path("stdlib"))
    return is_beside and not is_installed(file)


def is_installed(file: str) -> bool:
    """Whether a file is under site-packages or dist-packages."""
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def is_impure(path: str) -> bool:
    """Whether a vouched name, such as `numpy.random.rand`, can answer differently next time."""
    package, *rest = path.split(".")
    if package in sys.stdlib_module_names and package not in _PURE_STANDARD:
        return True
    return not impure_names(package).isdisjoint(rest)


def impure_names(package: str) -> frozenset[str]:
    """The names in a versioned package whose results can differ between calls."""
    return _IMPURE_NAMES.get(package, frozenset())


def remembered_results(wrapper: Any) -> int:
    """How many results a `functools.cache` holds, or how many programs a `jax.jit` does."""
    is_functools = hasattr(wrapper, "cache_info")
    return int(wrapper.cache_info().currsize if is_functools else wrapper._cache_size())


@cache
def versions() -> str:
    """The software that a result depends on. Folding can differ in the last bit by platform."""
    python = f"{sys.implementation.name} {platform.python_version()}"
    packages = [*map(_version, _VERSIONED), *(f"{p} {metadata.version(p)}" for p in _SYNTHESIS)]
    return ", ".join([*packages, python, f"{sys.platform} {platform.machine()}"])


def _version(package: str) -> str:
    module = import_module(package)
    version = f"{package} {getattr(module, '__version__', None) or metadata.version(package)}"
    assert module.__file__ is not None
    if is_installed(module.__file__) and package != "peval":
        return version
    # A checkout changes while its version number stays, and so does peval installed from one.
    sources = hashlib.sha256()
    for path in sorted(Path(module.__file__).parent.rglob("*.py")):
        sources.update(path.read_bytes())
    return f"{version}+{sources.hexdigest()[:12]}"
