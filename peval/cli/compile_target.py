"""Loads the function that a `Target` names, checks its arguments, and specialises it."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from peval.cli.loading import QasmFile, Reference, parse_target
from peval.cli.parsing import ArrayType, parse_argument, parse_gate_set
from peval.cli.target_options import Target
from peval.cli.terminal import working
from peval.core.errors import Code, PevalError, PevalWarning
from peval.progress.stages import stage

if TYPE_CHECKING:
    from peval.pipeline.compilation import Compilation, Subject
    from peval.program import Program


@dataclass(frozen=True)
class Compiled:
    """A specialised target, as the public `Program` and as the compilation behind it."""

    compilation: "Compilation"
    program: "Program"

    @property
    def args(self) -> tuple[Any, ...]:
        """The run-time arguments, which the program's methods take."""
        return self.compilation.subject.run_time_args


def compile_target(
    target: Target, needs_values: bool = False, prints_result: bool = False
) -> Compiled:
    """Specialise a target. `needs_values` is for a command that runs it, and so rejects types.

    `prints_result` is for one that shows what it returns, which should then be something.
    """
    # What can be checked without PennyLane is checked before it loads, which takes seconds.
    reference = parse_target(target.function)
    options = None if target.options is None else Reference.parse(target.options)
    values = [parse_argument(argument.text) for argument in target.arguments]
    gate_set = {} if target.gate_set is None else {"gate_set": parse_gate_set(target.gate_set)}

    with working(f"Loading {reference}"):
        # Imported first, so that no file in the user's folder can shadow one of their imports.
        import jax

        from peval.cli.qasm_targets import for_command
        from peval.pipeline.compilation import Subject, compile_subject
        from peval.pipeline.subjects import as_function, is_subject
        from peval.program import Program

        function = reference.load()
        keywords = {**(_load_options(options) if options else {}), **gate_set, **target.overrides}
    if not is_subject(function):
        message = f"{reference} is of type {type(function).__name__}, and not a function."
        raise PevalError(Code.BAD_ARGUMENT, message, "Name a QNode, a function, a plxpr or a tape.")
    if isinstance(reference, QasmFile):
        function, values = for_command(function, values, needs_values, prints_result)
    function, args = as_function(
        function,
        [jax.ShapeDtypeStruct(v.shape, v.dtype) if isinstance(v, ArrayType) else v for v in values],
    )
    names = _parameter_names(getattr(function, "original_function", function), reference, args)
    static = [position for position, argument in enumerate(target.arguments) if argument.is_static]
    subject = _with_limits(Subject.of(function, args, static, keywords), target.limits)
    for position, (name, value) in enumerate(zip(names, args, strict=True)):
        _check_argument(name, value, position in subject.static, needs_values)
    with working(f"Specialising {reference}"), stage("capture"):
        compilation = compile_subject(subject)
    _warn_without_gate_set(compilation)
    return Compiled(compilation, Program(compilation))


def _with_limits(subject: "Subject", changes: Mapping[str, int]) -> "Subject":
    """The subject with these limits. The others stay as its options or its decorator has them."""
    from peval.operators.options import parse_options
    from peval.pipeline.compilation import outermost_directive

    if not changes:
        return subject
    decorator = outermost_directive(subject.function)
    given = subject.keywords.get("limits") or (decorator and decorator.limits)
    limits = replace(parse_options({"limits": given}).limits, **changes)
    return replace(subject, keywords={**subject.keywords, "limits": limits})


def _load_options(reference: Reference) -> Mapping[str, Any]:
    options = reference.load()
    if not isinstance(options, Mapping) or not all(isinstance(key, str) for key in options):
        message = f"{reference} is not a dict of options."
        raise PevalError(Code.BAD_OPTION, message, 'Name one such as {"gate_set": {"RZ", "CNOT"}}.')
    return options


def _parameter_names(
    function: Any, reference: Reference | QasmFile, values: Sequence[Any]
) -> list[str]:
    """The parameter that each value goes to, once it is checked that they fit the function."""
    numbered = [f"number {position + 1}" for position in range(len(values))]
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return numbered
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    called = f"{reference.name}({', '.join(p.name for p in positional)})"
    if missing := [p.name for p in positional[len(values) :] if p.default is p.empty]:
        message = f"{called} has no value for {', '.join(missing)}."
        fix = "Give each argument, in order, with --arg or --static."
    elif len(values) > len(positional) and all(p.kind is not p.VAR_POSITIONAL for p in parameters):
        message = f"{called} is given more arguments than it takes: {len(values)}."
        fix = "Give one --arg or --static for each parameter, and write an array as [1,2]."
    elif named := [p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.default is p.empty]:
        message = f"{called} has no value for the keyword {', '.join(named)}."
        fix = "Give it a default, or name a functools.partial that sets it."
    else:
        return [p.name for p in positional[: len(values)]] + numbered[len(positional) :]
    raise PevalError(Code.BAD_ARGUMENT, message, fix)


def _check_argument(name: str, value: Any, is_static: bool, needs_value: bool) -> None:
    import jax

    if isinstance(value, jax.ShapeDtypeStruct):
        if is_static or needs_value:
            reason = "a static argument" if is_static else "this command"
            message = f"The argument {name} is only a type, and {reason} needs a value."
            raise PevalError(Code.BAD_ARGUMENT, message, "Give a literal or a .npy file.")
    elif not is_static and not all(map(_is_numeric, jax.tree.leaves(value))):
        message = f"The argument {name} is {value!r}, and only numbers can wait for run time."
        raise PevalError(Code.BAD_ARGUMENT, message, "Give it with --static.")


def _is_numeric(leaf: Any) -> bool:
    return isinstance(leaf, int | float | complex) or hasattr(leaf, "dtype")


def warn_without_gates(compilation: "Compilation", reference: str) -> None:
    """Warn if the function applies no gate, because it would then meet every budget."""
    from peval.ir.nodes import Gate, Measure
    from peval.ir.walk import reachable
    from peval.qasm_reader.function import QasmFunction

    if not any(isinstance(i, Gate | Measure) for i in reachable(compilation.captured.main.code)):
        message = f"{reference} applies no gate."
        if not isinstance(compilation.subject.function, QasmFunction):
            message += " If it returns a circuit, name that circuit, or a function that calls it."
        warnings.warn(message, PevalWarning, stacklevel=1)


def _warn_without_gate_set(compilation: "Compilation") -> None:
    """Warn if no gate set is given, because undecomposed counts would meet most budgets."""
    from peval.ir.nodes import Gate
    from peval.ir.walk import reachable
    from peval.operators.options import parse_options
    from peval.pipeline.subjects import with_default_gates

    options = compilation.options
    default = parse_options(with_default_gates(compilation.subject.function, {}))
    is_default = options.epsilon is None and options.gate_set == default.gate_set
    if is_default and any(isinstance(i, Gate) for i in reachable(compilation.module.main.code)):
        message = (
            "No gate set is given, so PennyLane's gates stay. Use --gate-set or --options, or "
            "--epsilon for Clifford+T."
        )
        warnings.warn(message, PevalWarning, stacklevel=1)
