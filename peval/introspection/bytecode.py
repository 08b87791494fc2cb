"""The globals, attributes and modules that a function's bytecode names, and what it writes."""

import dis
import inspect
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import NamedTuple

# A rule that sets a global counts as reading it, so that the change is noticed.
_GLOBAL_ACCESSES = frozenset(
    {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS", "STORE_GLOBAL", "DELETE_GLOBAL"}
)
_ADDERS = frozenset({"append", "extend", "add"})


class Reads(NamedTuple):
    """What a code object, with the functions nested in it, refers to."""

    chains: tuple[tuple[str, ...], ...]
    """Each global that the code loads, with the attributes that it goes on to take."""
    imports: tuple[str, ...]
    """With the leading dots of a relative import."""
    names: frozenset[str]
    """Every name, and every string that `getattr` might take as one."""


@lru_cache(maxsize=1024)
def reads_of(code: CodeType) -> Reads:
    """The globals, imports and names in a code object's bytecode."""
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


class Uses(NamedTuple):
    """How a code object, with the functions nested in it, reads and changes state."""

    read: frozenset[str]
    """The variables and attributes that are loaded for more than adding an item."""
    attributes: frozenset[str]
    """The attributes that the code sets."""
    stores: bool
    """Whether it may write into a container or an object."""


@lru_cache(maxsize=1024)
def uses_of(code: CodeType) -> Uses:
    """What a code object's bytecode loads and stores."""
    read, attributes = set(), set()
    stores = any(type(names) is tuple and "out" in names for names in code.co_consts)
    instructions = [i for i in dis.get_instructions(code) if i.opname != "EXTENDED_ARG"]
    for this, following in pairwise(instructions):
        adds = isinstance(following.argval, str) and following.argval in _ADDERS
        if this.opname in ("LOAD_DEREF", "LOAD_GLOBAL", "LOAD_ATTR") and not adds:
            read.add(this.argval)
        if this.opname == "STORE_ATTR":
            attributes.add(this.argval)
        stores |= this.opname.endswith(("_SUBSCR", "_SLICE")) and "BINARY" not in this.opname
        stores |= this.opname == "BINARY_OP" and "=" in this.argrepr
    inner = [uses_of(part) for part in code.co_consts if isinstance(part, CodeType)]
    return Uses(
        frozenset(read).union(*(uses.read for uses in inner)),
        frozenset(attributes).union(*(uses.attributes for uses in inner)),
        stores or bool(attributes) or any(uses.stores for uses in inner),
    )
