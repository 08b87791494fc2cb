"""The globals, attributes and modules that a function's bytecode names."""

import dis
import inspect
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

# A rule that sets a global counts as reading it, so that the change is noticed.
_GLOBAL_ACCESSES = frozenset(
    {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS", "STORE_GLOBAL", "DELETE_GLOBAL"}
)


class Reads(NamedTuple):
    chains: tuple[tuple[str, ...], ...]
    """Each global that the code loads, with the attributes that it goes on to take."""
    imports: tuple[str, ...]
    """With the leading dots of a relative import."""
    names: frozenset[str]
    """Every name, and every string that `getattr` might take as one."""


@lru_cache(maxsize=1024)
def reads_of(code: CodeType) -> Reads:
    chains: list[list[str]] = []
    imports: list[str] = []
    names = {*code.co_names, *(text for text in code.co_consts if type(text) is str)}
    in_chain = False
    instructions = list(dis.get_instructions(code))
    targets = {i.offset for i in instructions if i.is_jump_target}
    instructions = [i for i in instructions if i.opname != "EXTENDED_ARG"]
    end = 0
    for position, instruction in enumerate(instructions):
        operation, name = instruction.opname, instruction.argval
        # In `(a if c else b).x`, x may be of either. A jump may land on an argument's prefix.
        is_target = not targets.isdisjoint(range(end, instruction.offset + 1))
        end = instruction.offset + 1
        if operation in _GLOBAL_ACCESSES:
            chains.append([name])
            in_chain = "LOAD" in operation
        elif operation in ("LOAD_ATTR", "LOAD_METHOD") and in_chain and not is_target:
            chains[-1].append(name)
        else:
            in_chain = False
            if operation == "IMPORT_NAME":
                imports.append("." * instructions[position - 2].argval + name)
    paths = list(map(tuple, chains))
    for inner in map(reads_of, filter(inspect.iscode, code.co_consts)):
        paths += inner.chains
        imports += inner.imports
        names |= inner.names
    return Reads(tuple(dict.fromkeys(paths)), tuple(imports), frozenset(names))
