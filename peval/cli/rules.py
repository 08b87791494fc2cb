"""`peval rules`: the commands that build, list, check, clear and export the rule library."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peval.cli import option_flags
from peval.cli.exit_codes import Status
from peval.cli.terminal import working, write, write_diagnostic
from peval.core.errors import Code, PevalError
from peval.core.limits import Limits

if TYPE_CHECKING:
    from peval.store.inventory import Inventory

app = typer.Typer(
    help="Build, inspect and export the library of specialised rules on disk.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Folder = Annotated[
    str | None,
    typer.Option(
        "--cache",
        metavar="FOLDER",
        help="The library's folder. The default is PEVAL_CACHE_DIR, or else the platform's.",
    ),
]

_DEFAULT_SIZES = "2,3,4"
_LARGEST_SIZE = 4096


@app.command()
def build(
    gate_set: Annotated[
        str, typer.Option(metavar="GATES", help="The gates to reach, such as Hadamard,CNOT,T=4.")
    ],
    operators: Annotated[
        list[str] | None,
        typer.Option(
            "--op",
            metavar="NAME[:SIZES]",
            help="An operator, such as Toffoli or SemiAdder:8,16. The default is all of them.",
        ),
    ] = None,
    sizes: Annotated[
        str, typer.Option(metavar="N,N", help="The sizes of templates that are given none.")
    ] = _DEFAULT_SIZES,
    optimize: Annotated[bool, typer.Option("--optimize", help="As the option optimize.")] = False,
    num_work_wires: option_flags.NumWorkWires = None,
    minimize_work_wires: option_flags.MinimizeWorkWires = None,
    max_expansion: option_flags.MaxExpansion = None,
    strict: option_flags.Strict = None,
    limit: option_flags.Limit = None,
    cache: Folder = None,
) -> None:
    """Specialise PennyLane's rules for a gate set, and name those that are skipped."""
    from peval.cli.parsing import parse_gate_set

    folder, weights, default_sizes = _folder(cache), parse_gate_set(gate_set), _sizes(sizes)
    parts = [text.partition(":") for text in operators or ()]
    named = [(name, _sizes(own) if colon else []) for name, colon, own in parts]
    options = option_flags.given_options(
        optimize=optimize,
        num_work_wires=num_work_wires,
        minimize_work_wires=minimize_work_wires,
        max_expansion=max_expansion,
        strict=strict,
        limits=Limits(**option_flags.parse_limits(limit)),
        cache=folder,
    )
    with working("Loading PennyLane"):
        from peval.introspection.versioned_code import versions
        from peval.pipeline.build_rule_library import Builder, plan

        builder, jobs = Builder({"gate_set": weights, **options}), plan(named, default_sizes)
    for done, job in enumerate(jobs):
        with working(str(job), (done, len(jobs))):
            builder.build(job)
    for operator, rules, reason in builder.skipped():
        write(f"Skipped {operator}{' (' + ', '.join(rules) + ')' if rules else ''}: {reason}.")
    inventory = _inventory(folder)
    stored = sum(i.scope.versions == versions() and bool(i.entry.rule) for i in inventory.items)
    write(
        f"Built {len(builder.built)} of {_some(len(jobs), 'operator')} with "
        f"{_some(builder.retraces, 'run')} of rules. "
        f"{inventory.path} holds {_some(stored, 'specialised rule')}."
    )
    if not builder.is_stored or (named and builder.failed):
        raise typer.Exit(Status.CHECK_FAILED)


@app.command("list")
def list_rules(cache: Folder = None) -> None:
    """List the stored rules, by the options and the versions that they are for."""
    inventory = _inventory(_folder(cache))
    rules = [item for item in inventory.items if item.entry.rule]
    for scope in dict.fromkeys(item.scope for item in rules):
        counts: Counter[tuple[str, str]] = Counter()
        sizes: Counter[tuple[str, str]] = Counter()
        for entry, _, size in (item for item in rules if item.scope == scope):
            counts[entry.operator, entry.rule] += 1
            sizes[entry.operator, entry.rule] += size
        rows = [(*key, str(counts[key]), str(sizes[key])) for key in sorted(counts)]
        table = _table([("operator", "rule", "entries", "bytes"), *rows])
        write(f"Gate set: {scope.options}\nVersions: {scope.versions}\n{table}\n ")
    _warn_of_damage(inventory)
    write(f"{inventory.path} holds {_some(len(rules), 'specialised rule')}.")


@app.command()
def check(cache: Folder = None) -> None:
    """Check the file and each entry's checksum, change nothing, and exit with 1 on damage."""
    inventory = _inventory(_folder(cache))
    for address, cause in inventory.damaged:
        write_diagnostic("damaged", f"The entry {address.key} {cause}.")
    write(f"{inventory.path}: {len(inventory.items)} entries sound, {len(inventory.damaged)} not.")
    if inventory.damaged:
        raise typer.Exit(Status.CHECK_FAILED)


@app.command()
def clear(
    force: Annotated[
        bool, typer.Option("--force", help="Delete it even if it is of a newer format.")
    ] = False,
    cache: Folder = None,
) -> None:
    """Delete the library. Other files in its folder stay."""
    from peval.store.database import Database, NewerFormat, StoreError

    database = Database(_folder(cache))
    with _store_failures(database.path):
        if not database.path.is_symlink() and not database.path.exists():
            write(f"There is no {database.path}.")
            return
        try:
            database.scopes()
        except StoreError as error:
            if isinstance(error, NewerFormat) and not force:
                raise NewerFormat(f"{error}. Give --force to delete it") from None
        database.remove()
    write(f"Deleted {database.path}")


@app.command()
def export(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="FILE.mlir for text, or FILE.mlirbc for bytecode. The default prints text.",
        ),
    ] = None,
    gate_set: Annotated[
        str | None, typer.Option(metavar="GATES", help="Only the rules for this gate set.")
    ] = None,
    cache: Folder = None,
) -> None:
    """Write the rules as MLIR functions, each with `target_gate` and `resources`."""
    from peval.cli.output_files import check_output, save
    from peval.cli.parsing import parse_gate_set

    if output is not None:
        check_output(output, (".mlir", ".mlirbc"))
    weights = None if gate_set is None else parse_gate_set(gate_set)
    inventory = _inventory(_folder(cache))
    _warn_of_damage(inventory)
    with working("Exporting"):
        from peval.cli.export_rules import as_bytecode, export_rules

        text, remarks = export_rules(inventory, weights)
        is_bytecode = output is not None and output.suffix.lower() == ".mlirbc"
        content = as_bytecode(text) if is_bytecode else text.encode()
    for remark in remarks:
        write_diagnostic("warning", remark)
    if output is None:
        write(text)
    else:
        save(output, content)


def _folder(cache: str | None) -> Path:
    from peval.store.location import folder_of

    folder = folder_of(cache) or folder_of(True)
    assert folder is not None
    return folder


def _sizes(text: str) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if not all(p.isdecimal() and len(p) < 10 and 1 <= int(p) <= _LARGEST_SIZE for p in parts):
        fix = f"Give whole numbers from 1 to {_LARGEST_SIZE}, as in 4,8."
        raise PevalError(Code.BAD_ARGUMENT, f"{text!r} is not a list of sizes.", fix)
    return list(map(int, parts))


def _inventory(folder: Path) -> "Inventory":
    from peval.store.inventory import take_inventory
    from peval.store.location import FILE_NAME

    with _store_failures(folder / FILE_NAME), working("Reading the rule library"):
        return take_inventory(folder)


@contextmanager
def _store_failures(path: Path) -> Iterator[None]:
    from peval.store.database import StoreError

    try:
        yield
    except StoreError as error:
        fix = " `peval rules build` or the next compilation rebuilds it."
        write_diagnostic("error", f"{path} {error}.{fix if error.rebuildable else ''}")
        raise typer.Exit(Status.CHECK_FAILED) from None


def _warn_of_damage(inventory: "Inventory") -> None:
    if inventory.damaged:
        write_diagnostic("warning", f"Left out {len(inventory.damaged)} damaged entries.")


def _some(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _table(rows: Sequence[tuple[str, ...]]) -> str:
    a, b, c, d = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(f"  {w:<{a}}  {x:<{b}}  {y:>{c}}  {z:>{d}}" for w, x, y, z in rows)
