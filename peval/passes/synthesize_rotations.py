"""Share `epsilon` among the rotations, and replace each by Clifford+T gates within its share."""

from dataclasses import replace

from peval.cache.caching_context import saving
from peval.core.errors import Code, PevalError
from peval.core.values import Known
from peval.decomposition.requests import Allowance
from peval.decomposition.specializer import Specializer
from peval.ir.nodes import Block, Call, Gate, Instruction, Measure, Module
from peval.ir.unrolling import Demand
from peval.ir.walk import census, rewrite_blocks
from peval.optimizer.angles import EIGHTH
from peval.optimizer.lowering import table_kind
from peval.passes import PassContext
from peval.rules._synthesis import FINEST_EPSILON
from peval.synthesis.budget import Demands, angle_of, is_rotation, nearest_eighths, rounded
from peval.synthesis.stages import with_synthesis


def run(module: Module, context: PassContext) -> Module:
    if context.epsilon is None:
        return module
    has_rotations = any(kind.name == "RZ" for kind in census(module).kinds)
    synthesises = context.options.defers_rotations and has_rotations
    demands = Demands.of(module, synthesises)
    most_dropped, share = demands.shared(context.epsilon)
    if not synthesises:
        return module
    if share < FINEST_EPSILON:
        raise PevalError(
            Code.LIMIT,
            f"epsilon={context.epsilon:.3g} leaves {share:.3g} for each of {demands.rotations:.3g} "
            f"rotations, and the least is {FINEST_EPSILON}.",
            fix="Raise epsilon.",
        )
    module = rounded(module, most_dropped, context.workspace(module))
    decomposition = context.decomposition
    measures = any(
        type(step) is Call and step.body.decision and Measure in map(type, step.body.code)
        for step in census(module).others
    )
    expander = decomposition.expander(with_synthesis(context.options, share, measures))
    specializer = Specializer(
        decomposition, expander, Allowance(0, None), Demand(context.options.limits)
    )

    def synthesized(step: Instruction) -> list[Instruction]:
        if type(step) is not Gate or not is_rotation(step):
            return [step]
        angle = angle_of(step) or 0.0  # One that is not known never runs, or was refused above.
        eighths, error = nearest_eighths(angle)
        value = Known.of(angle if error else eighths * EIGHTH)
        with decomposition.evaluator.scope(closed=True) as code:
            specializer.gate(Gate(table_kind("RZ"), (value,), step.wires, step.origin))
        return code

    def rewrite(block: Block) -> Block:
        return replace(block, code=[new for step in block.code for new in synthesized(step)])

    try:
        with saving(expander):
            return rewrite_blocks(module, rewrite)
    except PevalError as error:
        if error.code not in (Code.NO_ROUTE, Code.RULE_CYCLE):
            raise
        message = (
            "epsilon makes rotations of Hadamard and T gates, and the gate set cannot give those."
        )
        fix = "Add H, S and T to the gate set, or leave gate_set out."
        raise PevalError(Code.NO_ROUTE, message, fix, error.site) from error
