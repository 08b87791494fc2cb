"""How large some code would be if its calls were inlined, found without inlining them."""

from collections import Counter
from collections.abc import Collection, Sequence

from peval.core.intervals import size
from peval.ir.classical_code import known_range
from peval.ir.nodes import Body, Call, Gate, Instruction, Loop
from peval.ir.walk import blocks, bodies, calls, nested, takes_allocated


def repeated_bodies(code: Sequence[Instruction]) -> set[Body]:
    """The bodies that are called from more than one place."""
    everywhere = [code, *(body.code for body in bodies(code))]
    uses = Counter(call.body for part in everywhere for call in calls(part))
    return {body for body, count in uses.items() if count > 1}


def inlined_size(code: Sequence[Instruction], functions: Collection[Body] = ()) -> int:
    """How many instructions `inline` gives at most. Nothing is expanded to find out."""
    whole: dict[Body, int] = {}
    partly: dict[Body, int] = {}

    def measure(code: Sequence[Instruction]) -> tuple[int, int]:
        found = list(nested(code))
        made = [call for call in found if type(call) is Call]
        own = len(found) - len(made)
        inlined = own + sum(whole[call.body] for call in made)
        if not functions:
            return inlined, inlined
        return inlined, own + sum(map(remaining, made))

    def remaining(call: Call) -> int:
        if takes_allocated(call):
            return whole[call.body]
        return 1 if call.body in functions else partly[call.body]

    for body in bodies(code):
        whole[body], partly[body] = measure(body.code)
    return measure(code)[1] + sum(partly[body] for body in functions)


def fewest_steps(code: Sequence[Instruction]) -> int:
    """How many gates and loop steps the code runs at least. Nothing is expanded to find out."""
    of_body: dict[Body, int] = {}

    def steps(instruction: Instruction) -> int:
        match instruction:
            case Gate():
                return 1
            case Call(body):
                return of_body[body]
            case Loop(start, stop, step, _, block):
                return size(known_range(start, stop, step) or range(0)) * (1 + total(block.code))
        return min((total(block.code) for block in blocks(instruction)), default=0)

    def total(code: Sequence[Instruction]) -> int:
        return sum(map(steps, code))

    for body in bodies(code):
        of_body[body] = total(body.code)
    return total(code)
