"""The commands. Each imports what it needs as it runs, so that `--help` loads no PennyLane."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from peval.cli import rules
from peval.cli.ctrl_c import ending_on_ctrl_c
from peval.cli.error_messages import reported
from peval.cli.exit_codes import Status
from peval.cli.target_options import Listing, Target, target_command
from peval.cli.terminal import working, write, write_diagnostic
from peval.pipeline.order import PASS_NAMES
from peval.progress import stages

_HEADINGS = {r"^\S.*:$": "bold"}
_VERDICTS = {r"^Passed\b": "bold green", r"^Failed\b": "bold red", r"^Incomplete\b": "bold yellow"}

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class _ReportingGroup(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        with reported(), stages.stage(""):  # One clock and one count for the whole command.
            return super().invoke(ctx)


app = typer.Typer(
    cls=_ReportingGroup,
    help="See what peval specialises in a PennyLane program, what it cannot, and why.",
    epilog="Exit codes: 1 a check failed, 2 wrong usage, 3 peval could not compile the program, "
    "4 the program raised, 5 a verification is incomplete.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(
    rules.app, name="rules", short_help="Build, inspect and export the library of rules on disk."
)
command = target_command(app)


def main() -> None:
    """The entry point of the `peval` command."""
    with ending_on_ctrl_c():
        app(prog_name="peval")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        write(f"peval {version('peval')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


@app.command()
def demo() -> None:
    """Compile the reference case, and check its result."""
    with working("Compiling and running the reference case"):
        from peval.cli.demo import demonstrate

        text, passed = demonstrate()
    write(text, _VERDICTS)
    if not passed:
        raise typer.Exit(Status.CHECK_FAILED)


@command
def explain(
    target: Target,
    everything: Annotated[
        bool, typer.Option("--all", help="List every operator, and not only the costliest.")
    ] = False,
) -> None:
    """Say what was specialised, what was not, and what to change."""
    from peval.cli.compile_target import compile_target

    program = compile_target(target).program
    with working("Comparing with the generic circuit"):
        explanation = program.explain()
    styles = {**_HEADINGS, r"^ +fix: .*": "green", r"\bunknown\b": "yellow"}
    write(explanation.text(everything), styles)


@command
def verify(target: Target) -> None:
    """Simulate the specialised program beside the original."""
    from peval.cli.compile_target import compile_target

    compiled = compile_target(target, needs_values=True)
    with working("Simulating"):
        verification = compiled.program.verify(*compiled.args)
    write(str(verification), _VERDICTS)
    if not verification:
        raise typer.Exit(Status.CHECK_FAILED if verification.failed else Status.INCOMPLETE)


@command
def resources(
    target: Target,
    detailed: Annotated[
        bool, typer.Option("--detailed", help="Count by graph op ID, and not by name.")
    ] = False,
    with_depth: Annotated[
        bool, typer.Option("--depth", help="Add the depth and the T depth.")
    ] = False,
    with_tree: Annotated[bool, typer.Option("--tree", help="Add the costs by subroutine.")] = False,
    as_json: AsJson = False,
    budget_texts: Annotated[
        list[str] | None,
        typer.Option(
            "--max",
            metavar="NAME=COUNT",
            help="Exit with 1 if there may be more. NAME is a gate, or one of gates, t_count, "
            "toffoli_count, toffoli_equivalents, rotation_count, qubits, depth, t_depth and "
            "error_bound.",
        ),
    ] = None,
) -> None:
    """Count gates and qubits, and hold them to a budget."""
    import json

    from peval.cli.budgets import overruns, parse_budget
    from peval.cli.compile_target import compile_target, warn_without_gates
    from peval.cli.listings import resources_text

    budgets = [parse_budget(text) for text in budget_texts or ()]
    compiled = compile_target(target)
    warn_without_gates(compiled.compilation, target.function)
    with working("Counting"):
        counts = compiled.program.resources()
        problems = overruns(budgets, counts)
        if as_json:
            text = json.dumps(counts.to_json(), indent=2)
        else:
            text = resources_text(counts, detailed, with_depth, with_tree)
    write(text)
    for problem in problems:
        write_diagnostic("over budget", problem)
    if problems:
        raise typer.Exit(Status.CHECK_FAILED)


@command
def estimate(
    target: Target,
    error_budget: Annotated[
        float | None,
        typer.Option(metavar="CHANCE", help="The chance that a run may fail.  [default: 0.01]"),
    ] = None,
    error_rate: Annotated[
        float | None,
        typer.Option(metavar="CHANCE", help="That of each physical operation.  [default: 0.001]"),
    ] = None,
    gate_ns: Annotated[
        float | None, typer.Option(metavar="NS", help="The time of a physical gate.  [default: 50]")
    ] = None,
    measurement_ns: Annotated[
        float | None,
        typer.Option(metavar="NS", help="The time of a physical measurement.  [default: 100]"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Estimate physical qubits and run time on a surface code."""
    import json

    from peval.analysis.physical import Machine, load_estimator, physical_cost
    from peval.cli.compile_target import compile_target, warn_without_gates

    settings: dict[str, Any] = {"error_budget": error_budget, "error_rate": error_rate}
    settings |= {"gate_ns": gate_ns, "measurement_ns": measurement_ns}
    machine = Machine(**{name: value for name, value in settings.items() if value is not None})
    with working("Loading the estimator"):
        load_estimator()  # Before the work that its absence would waste.
    compiled = compile_target(target)
    warn_without_gates(compiled.compilation, target.function)
    with working("Estimating"):
        cost = physical_cost(compiled.program.resources().logical_counts(), machine)
    write(json.dumps(cost.to_json(), indent=2) if as_json else str(cost))


@command
def show(
    target: Target,
    stage: Annotated[
        Listing | None, typer.Option(help="What to print.  [default: captured]")
    ] = None,
    after: Annotated[
        str | None,
        typer.Option(metavar="PASS", help=f"Print the IR after a pass: {', '.join(PASS_NAMES)}."),
    ] = None,
) -> None:
    """Print the program at one stage, or after one pass."""
    from peval.cli.compile_target import compile_target
    from peval.cli.listings import listing, listing_after
    from peval.cli.parsing import parse_pass

    after = None if after is None else parse_pass(after, has_stage=stage is not None)
    compiled = compile_target(target)
    with working("Printing"):
        if after is None:
            text = listing(compiled, stage or Listing.CAPTURED)
        else:
            text = listing_after(compiled, after)
    styles = {r"\bknown\b": "green", r"\b(partial|one of)\b": "cyan", r"\bunknown\b": "yellow"}
    write(text, styles)


@command
def diff(
    target: Target,
    counts_only: Annotated[bool, typer.Option("--counts", help="Leave out the IR.")] = False,
) -> None:
    """Compare the generic circuit with the specialised one."""
    from peval.cli.compile_target import compile_target
    from peval.cli.listings import difference

    compiled = compile_target(target)
    with working("Comparing with the generic circuit"):
        text = difference(compiled, counts_only)
    write(text, {r"^\+.*": "green", r"^-.*": "red", r"^@@.*": "cyan"})


@command
def run(target: Target) -> None:
    """Run the program with Catalyst, and print the result."""
    from peval.cli.compile_target import compile_target
    from peval.cli.listings import result_text

    compiled = compile_target(target, needs_values=True, prints_result=True)
    with working("Compiling and running"):
        result = compiled.program.run(*compiled.args)
    write(result_text(result))


@command
def draw(
    target: Target,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.png", help="Draw a picture, and not text."),
    ] = None,
) -> None:
    """Draw the specialised circuit."""
    from peval.cli.compile_target import compile_target
    from peval.cli.output_files import check_output, save

    if output is not None:
        check_output(output, (".png",))
    compiled = compile_target(target, needs_values=True)
    with working("Drawing"):
        from peval.analysis.drawing import as_png, as_text, check_drawable

        check_drawable(compiled.program.resources())
        tape = compiled.program.tape(*compiled.args)
        drawing = as_text(tape) if output is None else as_png(tape)
    if isinstance(drawing, str):
        write(drawing)
    elif output is not None:
        save(output, drawing)


@command
def export(
    target: Target,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.qasm", help="Write a file, and do not print."),
    ] = None,
    version: Annotated[
        int, typer.Option(metavar="2|3", help="That of OpenQASM. Version 2 is always flat.")
    ] = 3,
    unroll: Annotated[
        bool, typer.Option("--unroll", help="Write no loops or subroutines, as Qiskit needs.")
    ] = False,
) -> None:
    """Write the specialised circuit as OpenQASM."""
    from peval.backends.qasm.syntax import check_version
    from peval.cli.compile_target import compile_target, warn_without_gates
    from peval.cli.output_files import check_output, save

    check_version(version)
    if output is not None:
        check_output(output, (".qasm", ".qasm2", ".qasm3"))
    compiled = compile_target(target)
    warn_without_gates(compiled.compilation, target.function)
    with working("Writing OpenQASM"):
        text = compiled.program.qasm(*compiled.args, version=version, unroll=unroll)
    if output is None:
        write(text)
    else:
        save(output, text.encode())


@command
def report(
    target: Target,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.html", help="The page to write.")
    ],
) -> None:
    """Write an HTML page of costs, explanations and rules."""
    from peval.cli.compile_target import compile_target
    from peval.cli.output_files import check_output, save

    check_output(output, (".html", ".htm"))
    compiled = compile_target(target)
    with working("Writing the report"):
        from peval.cli.report import report_page

        page = report_page(compiled)
    save(output, page.encode("utf-8", "backslashreplace"))
