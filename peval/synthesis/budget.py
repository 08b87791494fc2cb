"""Shares `epsilon` among a module's rotations.

A rotation takes about 3 log₂(1 / error) T gates, so the total is least if every run of every
rotation has the same error. The smallest rotations are dropped, where the T gates that this saves
are more than the others then need for their smaller shares.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from peval.core.errors import Code, PevalError, Site
from peval.core.values import Known
from peval.decomposition.special_angles import rounding_of
from peval.introspection.source_lines import describe_causes
from peval.ir.nodes import Block, Call, Gate, Instruction, Module
from peval.ir.walk import operands, rewrite_blocks
from peval.operators.make_gate import declaration
from peval.optimizer.angles import EIGHTH, ZERO, Angle, repeated_angle
from peval.optimizer.workspace import Workspace
from peval.rules._angles import read_angles
from peval.synthesis.runs import TOTAL, endless_loop, most_runs, path_to

_MARGIN = 1 - 1e-9
"""Keeps the sum of the shares below `epsilon` however it is rounded."""
_LOOSEST_SHARE = 0.25
_LEAST_PORTION = 1e-3
"""What a piece gets beside its rotations' shares, as a part of one. It covers rounding."""


def t_count(share: float) -> float:
    """About how many T gates a rotation takes at this error."""
    return -3 * math.log2(min(share, _LOOSEST_SHARE))


def is_rotation(step: Any) -> bool:
    return type(step) is Gate and step.kind.name == "RZ"


def angle_of(gate: Gate) -> float | None:
    """The angle of an `RZ`, or `None` unless it is one finite real number that is known."""
    (value,) = gate.params
    if not isinstance(value, Known) or value.value.shape or value.value.imag:
        return None
    return float(value.value.real) if math.isfinite(value.value.real) else None


def nearest_eighths(angle: float) -> tuple[int, float]:
    """The nearest multiple of π/4, and a bound on the error of rotating by that instead."""
    angle = repeated_angle(angle, 1)
    eighths = round(angle / EIGHTH)
    gap = abs(angle - eighths * EIGHTH)
    return eighths, 0.0 if gap <= rounding_of(angle) else (gap + math.ulp(angle)) / 2


def _needs_synthesis(step: Any) -> bool:
    if not is_rotation(step):
        return False
    angle = angle_of(step)
    return angle is None or bool(nearest_eighths(angle)[1])


@dataclass(frozen=True)
class Demands:
    """What a module asks of its budget."""

    spent: float
    """The errors that are declared already."""
    rotations: float
    """The most that run and need synthesis."""
    runs: Mapping[float, float]
    """The most that run, by the error of dropping one."""
    site: Site | None
    """The first line that declares an error."""

    @staticmethod
    def of(module: Module, synthesises: bool) -> "Demands":
        """Raises a `PevalError` if the error has no bound, or an angle is not known."""
        counts = most_runs(module, _needs_synthesis if synthesises else lambda step: False)
        runs: Counter[float] = Counter()
        for gate, count in counts.items():
            if type(gate) is Gate and count:
                if (angle := angle_of(gate)) is None:
                    raise _unfit_angle(path_to(module, lambda step, gate=gate: step is gate))  # type: ignore[misc]
                runs[nearest_eighths(angle)[1]] += count  # type: ignore[assignment]
        if math.inf in (counts.get(TOTAL), counts.get("error")):
            raise _endless(module, synthesises)
        spent = counts.get("error", 0.0)
        site = _user_of(path_to(module, _declares))[1] if spent else None
        return Demands(spent, counts.get(TOTAL, 0.0), runs, site)

    def shared(self, epsilon: float) -> tuple[float, float]:
        """The largest error for which a rotation is dropped, and the share of each other one."""
        left, count = epsilon * _MARGIN - self.spent, sum(self.runs.values())
        _check_spent(self.spent, epsilon, bool(count), self.site)
        choices = []
        for error in [0.0, *sorted(self.runs)]:
            left, count = left - error * self.runs.get(error, 0), count - self.runs.get(error, 0)
            if left <= 0:
                break
            kept = max(min(count, self.rotations), 0)
            share = min(left / max(kept, 1), _LOOSEST_SHARE)
            choices.append((kept * t_count(share), error, share))
        return min(choices, default=(0, 0.0, _LOOSEST_SHARE))[1:]


def portions_of(pieces: Sequence[Module], epsilon: float, synthesises: bool) -> list[float]:
    """The fraction of `epsilon` for each piece of a circuit, where those are compiled apart."""
    demands = [Demands.of(piece, synthesises) for piece in pieces]
    spent, rotations = sum(d.spent for d in demands), sum(d.rotations for d in demands)
    _check_spent(spent, epsilon, bool(rotations), None)
    each = (epsilon - spent) / (rotations + len(pieces) * _LEAST_PORTION or 1)
    return [(d.spent + each * (d.rotations + _LEAST_PORTION)) / epsilon for d in demands]


def rounded(module: Module, most: float, workspace: Workspace) -> Module:
    """The module with each rotation that is within `most` of a multiple of π/4 made that one."""
    is_changed = False

    def rewrite(block: Block) -> Block:
        nonlocal is_changed
        code: list[Instruction] = []
        errors = []
        for step in block.code:
            made = None
            if type(step) is Gate and is_rotation(step) and (angle := angle_of(step)) is not None:
                eighths, error = nearest_eighths(angle)
                if 0 < error <= most and (action := workspace.actions.of(step)):
                    made = workspace.lowering.rotation(action, Angle(eighths * EIGHTH), ZERO, step)
                    errors += [] if made is None else [(error, step.origin)]
            code += [step] if made is None else made
        if errors:
            is_changed = True
            total = math.fsum(error for error, _ in errors)
            code.append(declaration("RZ", "rounding", total, errors[-1][1]))
        return replace(block, code=code)

    changed = rewrite_blocks(module, rewrite) if most else module
    return changed if is_changed else module


def _check_spent(spent: float, epsilon: float, needs_more: bool, site: Site | None) -> None:
    if spent > epsilon or (needs_more and spent >= epsilon * _MARGIN):
        raise PevalError(
            Code.BAD_OPTION,
            f"The program has an error of {spent:.3g} before any rotation is synthesised, which "
            f"uses up epsilon={epsilon:.3g}.",
            fix="Give epsilon only once, on the outside, and make any rule of yours that "
            "approximates finer. Or raise epsilon.",
            site=site,
        )


def _declares(step: Instruction) -> bool:
    return type(step) is Call and bool(step.body.decision and step.body.decision.error)


def _user_of(path: list[Instruction]) -> tuple[str, Site | None]:
    """The user's operator that the end of a path comes from, and its line."""
    origins = (step.origin for step in path if isinstance(step, Gate | Call) and step.origin)
    origin = next(origins, None)
    return (origin.operator, origin.site) if origin else ("RZ", None)


def _unfit_angle(path: list[Instruction]) -> PevalError:
    operator, site = _user_of(path)
    (value,) = path[-1].params  # type: ignore[union-attr]
    if isinstance(value, Known):
        try:
            read_angles(value.value, operator)
        except PevalError as error:
            return replace(error, site=site)
    outermost = next(step for step in path if isinstance(step, Gate | Call))
    return PevalError(
        Code.NEEDS_VALUE,
        f"epsilon needs every angle at compile time, and that of {operator} is only known at run "
        f"time.{describe_causes(outermost.params)}",
        fix="Make it a constant, with static_argnums or --static for example. Or give RZ the rule "
        "peval.rules.phase_gradient in fixed_decomps, which takes run-time angles.",
        site=site,
    )


def _endless(module: Module, synthesises: bool) -> PevalError:
    def approximates(step: Instruction) -> bool:
        return _declares(step) or (synthesises and _needs_synthesis(step))

    def inside(step: Instruction) -> list[Instruction]:
        return path_to(Module("loop", Block((), [step])), approximates)

    path = path_to(module, lambda step: bool(endless_loop([step]) and inside(step)))
    loop = path[-1]
    operator, site = _user_of([*path, *inside(loop)])
    causes = describe_causes(operands(loop))
    return PevalError(
        Code.NEEDS_VALUE,
        f"epsilon cannot be shared out, as {operator} is approximated in a loop whose length has "
        f"no bound.{causes}",
        fix="Make the length a constant, with static_argnums or --static for example, or write a "
        "for_loop to the most steps with a cond inside. Or choose an error for each rotation, "
        "with peval.rules.clifford_t in place of epsilon.",
        site=getattr(loop, "site", None) or site,
    )
