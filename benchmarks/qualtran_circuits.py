"""The workloads that Qualtran's library has, counted by it. It makes no circuit."""

import numpy as np
from qualtran import Bloq, BloqBuilder, QUInt
from qualtran.bloqs.arithmetic import Add
from qualtran.bloqs.data_loading import QROM
from qualtran.bloqs.qft import QFTTextBook
from qualtran.resource_counting import QECGatesCost, get_cost_value


def _counted(bloq: Bloq):
    counts = get_cost_value(bloq, QECGatesCost()).asdict()
    return lambda: {"gates": {name: int(count) for name, count in counts.items()}}


def adders(n: int):
    builder, rng = BloqBuilder(), np.random.default_rng(0)
    registers = [builder.add_register_from_dtype(f"r{i}", QUInt(32)) for i in range(8)]
    for _ in range(n):
        x, y = rng.choice(8, size=2, replace=False)
        registers[x], registers[y] = builder.add(Add(QUInt(32)), a=registers[x], b=registers[y])
    return _counted(builder.finalize(**{f"r{i}": r for i, r in enumerate(registers)}))


def qft(n: int):
    return _counted(QFTTextBook(n))


def qrom(n: int):
    bits = np.random.default_rng(0).integers(2, size=(n, 12))
    return _counted(QROM.build_from_data(bits @ 2 ** np.arange(12)[::-1], target_bitsizes=(12,)))
