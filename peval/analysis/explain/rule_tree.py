"""Turns a specialised module into a tree of the rules that it uses, with repeats merged."""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from peval.analysis.wording import size_of
from peval.counting.gates import Count, GateCounter, gate_name
from peval.counting.symbolic import product
from peval.ir.nodes import Body, Call, Gate, Module

_MOST_NODES = 2000


@dataclass
class RuleNode:
    """All the uses of one rule, or of one gate, under the node above. Counts are upper bounds."""

    operator: str
    rule: str | None
    """`None` for a gate that stays."""
    count: Count
    gates: Count
    specialisations: int = 0
    children: list["RuleNode"] = field(default_factory=list)
    is_cut: bool = False
    """Whether its children are left out, because the tree is too large."""


def rule_tree(module: Module) -> list[RuleNode]:
    """The nodes for the program's own operators. Siblings are ordered by most gates."""
    counting = GateCounter()

    @cache
    def size(body: Body) -> Count:
        counts = counting.body(body).upper.items()
        return sum(n for key, n in counts if isinstance(key, tuple) and key[0] == "name")

    runs = cache(lambda body: GateCounter().executions(body.code))
    top = RuleNode(module.name, None, 1, 0)
    main = Body(module.name, module.main.inputs, (), module.main.code)
    pending: deque[tuple[RuleNode, Mapping[Body, Count]]] = deque([(top, {main: 1})])
    made = 0
    while pending:  # By level, so that it is the deepest that are cut.
        node, callers = pending.popleft()
        if made >= _MOST_NODES:
            node.is_cut = True
            continue
        gates: defaultdict[str, Count] = defaultdict(int)
        rules: defaultdict[tuple[str, str], dict[Body, Count]] = defaultdict(dict)
        for caller, times in callers.items():
            for step, count in runs(caller).items():
                if isinstance(step, Call):
                    rule = step.body.decision.rule if step.body.decision else ""
                    callees = rules[step.body.name, rule]
                    callees[step.body] = callees.get(step.body, 0) + product(count, times)
                else:
                    name = gate_name(step.kind) if isinstance(step, Gate) else "measurement"
                    gates[name] += product(count, times)
        node.children = [RuleNode(name, None, count, count) for name, count in gates.items()]
        for (name, rule), callees in rules.items():
            total = sum(product(size(body), count) for body, count in callees.items())
            node.children.append(RuleNode(name, rule, sum(callees.values()), total, len(callees)))
            pending.append((node.children[-1], callees))
        node.children.sort(key=lambda child: -size_of(child.gates))
        made += len(node.children)
    return top.children
