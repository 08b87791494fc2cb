"""The table of every name that peval patches in PennyLane and Catalyst.

The functions that install a patch take a member of `Patch`, so nothing is patched without an entry
here. Entries are only data: each replacement lives with the stage that needs it, and
`peval.session` joins most of them to their entries.
"""

from enum import Enum, StrEnum, unique
from functools import partial
from typing import NamedTuple


class Purpose(StrEnum):
    """Why a patch exists, which decides what happens if its target has moved."""

    CAPTURE = "capture"
    """peval cannot record a program correctly without it. A moved target is an error."""
    CORRECTION = "correction"
    """It mends a fault upstream. A moved target is an error."""
    SPEED = "speed"
    """Results are the same without it. A moved target is skipped, and fails a test."""


class Entry(NamedTuple):
    """What is known of one patched name."""

    purpose: Purpose
    target: str
    """As `module:attribute.path`. A path that ends in `__code__` means the function itself, under
    every name that it was imported by."""
    why: str
    versions: str = ""
    """The versions of the target's package that need it, as pip spells them. Empty means all."""
    moved_to: str = ""
    """The target in later versions."""
    callers: tuple[str, ...] = ()
    """If the replacement reads its caller's frame, the callers that it looks for."""


USERS_CODE = "the user's code"
"""In `callers`, any code outside PennyLane, JAX and the other frameworks."""

_capture = partial(Entry, Purpose.CAPTURE)
_correction = partial(Entry, Purpose.CORRECTION)
_speed = partial(Entry, Purpose.SPEED)

_CLOSURES_TRACE = "<=0.46.0.dev27"
"""Later, `adjoint` and `ctrl` of a function look at the capture switch only when it is called."""
_SHARED_SWITCH = "<=0.46.0.dev74"
"""Later, each thread has its own capture switch, which the public `toggle_ctx` sets."""


@unique
class Patch(Enum):
    """Each name that peval patches. A member's value is its `Entry`."""

    # Sending PennyLane's constructs to peval's capture.
    QNODE = _capture(
        "pennylane:QNode.__call__",
        "A QNode in a workflow is recorded, decomposed or verified, and not just run.",
    )
    FOR_LOOP = _capture(
        "pennylane.control_flow.for_loop:ForLoopCallable.__call__",
        "Keeps a for_loop as a loop. PennyLane would run it in Python.",
    )
    WHILE_LOOP = _capture(
        "pennylane.control_flow.while_loop:WhileLoopCallable.__call__",
        "Keeps a while_loop as a loop. PennyLane would run it in Python.",
    )
    COND = _capture(
        "pennylane.ops.op_math.condition:CondCallable.__call__",
        "Keeps a cond on a run-time value as a branch.",
    )
    MEASURE = _capture(
        "pennylane.ops.mid_measure.mid_measure:_measure_impl",
        "Makes the outcome of qml.measure a run-time integer.",
    )
    PAULI_MEASURE = _capture(
        "pennylane.ops.mid_measure.pauli_measure:_pauli_measure_impl",
        "Makes the outcome of qml.pauli_measure a run-time integer.",
    )
    PLANE_MEASURE = _capture(
        "pennylane.ftqc.parametric_midmeasure:_measure_impl",
        "Makes the outcome of one of qml.ftqc's measurements a run-time integer.",
    )
    ADJOINT = _capture(
        "pennylane.ops.op_math.adjoint:_adjoint_transform",
        "Lets qml.adjoint invert a function that has loops or allocates wires.",
    )
    CTRL = _capture(
        "pennylane.ops.op_math.controlled:create_controlled_op",
        "Lets qml.ctrl take such a function too, and control values that are known at run time.",
    )
    ADJOINT_MADE_AHEAD = _capture(
        "pennylane.ops.op_math.adjoint:partial",
        "qml.adjoint(f), made earlier with capture on, is a closure that would hand f to JAX. "
        "Only its frame holds the arguments.",
        _CLOSURES_TRACE,
        callers=("pennylane.ops.op_math.adjoint:_capture_adjoint_transform",),
    )
    CTRL_MADE_AHEAD = _capture(
        "pennylane.ops.op_math.controlled:functools",
        "qml.ctrl(f), made earlier with capture on, is a closure that would hand f to JAX. "
        "Only its frame holds the controls.",
        _CLOSURES_TRACE,
        callers=("pennylane.ops.op_math.controlled:_capture_ctrl_transform",),
    )
    CAPTURE_ROUTES = _capture(
        "pennylane.capture:enabled",
        "Capture is off while peval traces, but the user's code, templates, derivatives, "
        "transforms and Catalyst's control flow must act as if it were on. Dozens of modules ask "
        "through this one name.",
        callers=(
            "pennylane:GroverOperator",  # One of the templates.
            "pennylane:grad",
            "pennylane:jvp",
            "pennylane:vjp",
            "pennylane:value_and_grad",
            "pennylane.transforms.core:BoundTransform",
            "catalyst:for_loop",
            "catalyst:grad",
        ),
    )
    TRANSFORM = _capture(
        "pennylane.transforms.core.transform:_capture_apply",
        "Records a transform of a function as a directive, or as a pass for Catalyst.",
        moved_to="pennylane.core.transforms.transform:_capture_apply",
    )
    GRAD = _capture(
        "pennylane._grad.grad:_capture_diff",
        "peval captures the function under qml.grad or qml.jacobian, in place of JAX.",
    )
    VJP = _capture("pennylane._grad.vjp:_capture_vjp", "As GRAD, for qml.vjp.")
    JVP = _capture("pennylane._grad.jvp:_capture_jvp", "As GRAD, for qml.jvp.")
    VALUE_AND_GRAD = _capture(
        "pennylane._grad.value_and_grad:_capture_value_and_grad",
        "As GRAD, for qml.value_and_grad.",
    )
    PAUSE = _capture(
        "pennylane.capture.switches:enable",
        "Leaving qml.capture.pause() would switch capture on, though it was off before.",
        "<=0.46.0.dev37",
    )
    USERS_PAUSE = _capture(
        "pennylane.capture:pause", "An operator that the user makes in a pause is not applied."
    )
    AUTOGRAPH = _capture(
        "pennylane.capture.autograph.ag_primitives:qp",
        "Autograph assigns to the items of an array only if it is traced, and peval folds arrays.",
    )
    SUBROUTINE_CALL = _capture(
        "pennylane.templates:Subroutine.__call__",
        "Lets a Subroutine compute with its measurements' outcomes, and return them.",
    )
    SUBROUTINE_WIRES = _capture(
        "pennylane.templates:Subroutine.definition",
        "Lets a Subroutine use its wires as an array, which they are under capture.",
    )
    ACTIVE_COMPILER = _capture(
        "pennylane.compiler:active_compiler",
        "Under Catalyst's older tracer, rules would make Catalyst's operators. Looking for that "
        "tracer also loads an entry point for each cond.",
    )
    COMPILER_IS_ACTIVE = _capture(
        "pennylane.compiler.compiler:active_compiler",
        "As ACTIVE_COMPILER, under the name that qml.compiler.active() calls.",
    )

    # Run-time values as wires and parameters.
    CONSTRUCTOR = _capture(
        "pennylane.capture:CaptureMeta.__call__",
        "Lets an operator take a list that holds run-time numbers. Common gates are also copied "
        "from a prototype here, for speed.",
    )
    WIRE_LABELS = _capture("pennylane.wires:_process", "Lets a run-time integer be a wire.")
    WIRE_AT = _capture(
        "pennylane.wires:Wires.__getitem__", "Lets a run-time integer index a register."
    )
    ALL_WIRES = _capture(
        "pennylane.wires:Wires.all_wires",
        "A union takes placeholder wires to differ from all others, which must be checked later, "
        "or refused if the user's code sees the answer. It is also faster.",
        callers=(USERS_CODE,),
    )
    SHARED_WIRES = _capture(
        "pennylane.wires:Wires.shared_wires",
        "As ALL_WIRES, for an intersection.",
        callers=(USERS_CODE,),
    )
    COMPOSITE_WIRES = _capture(
        "pennylane.ops:CompositeOp.wires",
        "As ALL_WIRES, for the union that a sum or product made earlier.",
        callers=(USERS_CODE,),
    )

    # Catalyst's constructs inside a function that peval captures.
    QJIT_CALL = _capture(
        "catalyst:QJIT.__call__", "A call of a compiled function is traced into its caller."
    )
    CALLBACK_ROUTE = _capture(
        "catalyst.api_extensions.callbacks:capture_enabled",
        "A callback is kept for run time. Catalyst would call it at once.",
    )
    PRINT_ROUTE = _capture(
        "catalyst.debug.printing:capture_enabled",
        "print_memref is kept for run time. Catalyst would print at once.",
    )
    CALLBACK = _capture(
        "catalyst.api_extensions.callbacks:callback_implementation",
        "A callback keeps its arguments for their types, and only knows JAX's own tracers.",
    )
    RULE_TRACER = _capture(
        "catalyst.jax_primitives:jax",
        "Catalyst would trace a decomposition_rule once for all values. peval retraces it.",
    )
    RULE_PRIMITIVE = _capture(
        "catalyst.jax_primitives:decomprule_p",
        "Registers a decomposition_rule with peval, and not in the program.",
    )

    # Keeping the thread that traces apart from the others. PennyLane has one stack of queues and
    # one capture switch for the process, so a thread would record another's gates.
    QUEUE_PUSH = _capture(
        "pennylane:QueuingManager.add_active_queue", "Pushes on the thread's own stack."
    )
    QUEUE_POP = _capture(
        "pennylane:QueuingManager.remove_active_queue", "Pops the thread's own stack."
    )
    QUEUE_IS_RECORDING = _capture(
        "pennylane:QueuingManager.recording", "Asks the thread's own stack."
    )
    QUEUE_TOP = _capture("pennylane:QueuingManager.active_context", "Reads the thread's own stack.")
    QUEUE_PAUSE = _capture(
        "pennylane:QueuingManager.stop_recording.__wrapped__.__code__",
        "Sets the thread's own stack aside, also where it was applied as a decorator on import.",
    )
    QUEUE_LOCK = _capture(
        "pennylane.queuing:AnnotatedQueue._lock",
        "A thread that records holds this lock, and could deadlock with one that traces.",
    )
    TAPE_LOCK = _capture("pennylane.tape:QuantumTape._lock", "As QUEUE_LOCK, for a tape.")
    SWITCH_STATE = _capture(
        "pennylane.capture.switches:enabled.__code__",
        "Reads the thread's own capture switch.",
        _SHARED_SWITCH,
    )
    SWITCH_ON = _capture(
        "pennylane.capture:enable.__code__", "Sets the thread's own switch.", _SHARED_SWITCH
    )
    SWITCH_OFF = _capture(
        "pennylane.capture:disable.__code__", "Clears the thread's own switch.", _SHARED_SWITCH
    )

    # Overridden in a subclass, for the one object that `peval.qjit` returns.
    QJIT_CAPTURE = _capture(
        "catalyst:QJIT.capture",
        "Catalyst would switch capture on for every thread, and run out of stack on deep programs.",
    )
    QJIT_LOWER = _capture(
        "catalyst:QJIT.generate_ir", "Lowering a deep program needs a higher recursion limit."
    )
    QJIT_COMPILE = _capture(
        "catalyst:QJIT.jit_compile", "The line of progress stays while Catalyst compiles."
    )
    QJIT_RUN = _correction(
        "catalyst:QJIT.run",
        "Catalyst ignores an argument's strides, and mixes up results that share memory.",
    )

    # Faults in constructors and helpers. A fault in a rule needs no patch, as peval calls each rule
    # itself: see `peval.corrections`.
    TAPE_TRANSFORM = _correction(
        "pennylane.transforms.core:Transform.tape_transform",
        "PennyLane's optimisations lose phases and digits, so peval's run in their place. "
        "Verification switches them off here.",
    )
    POWER_COPIES = _correction(
        "pennylane.operation:Operator.pow",
        "Lists one copy of the gate for each unit of the exponent, until memory runs out.",
    )
    POWER_PRODUCTS = _correction(
        "pennylane.ops:Pow.__init__",
        "Multiplies a Pauli gate out once for each unit of the exponent, so a high power hangs.",
    )
    PRODUCT_TERMS = _correction(
        "pennylane.ops:Prod._build_pauli_rep",
        "Expands a product of n gates into up to 4ⁿ Pauli words, so a wide one hangs.",
    )
    BASIS_CHANGE_TERMS = _correction(
        "pennylane.ops:ChangeOpBasis._build_pauli_rep", "As PRODUCT_TERMS, for a change of basis."
    )
    BASIS_STATE = _correction(
        "pennylane:BasisState.__init__", "Takes an integer apart with masks of 64 bits."
    )
    PCPHASE_DIGITS = _correction(
        "pennylane.ops.qubit.parametric_ops_multi_qubit:decomp_int_to_powers_of_two",
        "Finds the digits of PCPhase's dimension in 64 bits.",
    )
    MOTTONEN_ANGLES = _correction(
        "pennylane.templates.state_preparations.mottonen:_get_alpha_y",
        "Its arcsine loses half the digits of an angle near π.",
    )
    MULTIPLEXER_ANGLES = _correction(
        "pennylane.templates.state_preparations.multiplexer_state_prep:_get_alpha_y",
        "As MOTTONEN_ANGLES, in the versions whose multiplexer imports that function.",
        ">0.46.0.dev24",
    )
    SLATER_INDICES = _correction(
        "pennylane.templates.state_preparations.sum_of_slaters:np",
        "Indices on both sides of 2⁶³ become floats.",
    )
    MOD_EXP_GCD = _correction(
        "pennylane.templates.subroutines.arithmetic.mod_exp:np",
        "numpy's gcd fails on integers that do not fit in 64 bits.",
    )
    MULTIPLIER_GCD = _correction(
        "pennylane.templates.subroutines.arithmetic.multiplier:np",
        "As MOD_EXP_GCD, for Multiplier.",
    )
    POLYNOMIAL_COEFFICIENTS = _correction(
        "pennylane.templates.subroutines.arithmetic.out_poly:math",
        "OutPoly passes large integer coefficients through floats.",
    )
    POLYNOMIAL_TERMS = _correction(
        "pennylane.templates.subroutines.arithmetic.out_poly:_get_polynomial",
        "OutPoly calls its function on every input, which never ends for wide registers.",
    )
    TOGGLE_DETECTION = _correction(
        "pennylane.ops.op_math.decompositions.controlled_decompositions:_mcx_one_worker",
        "MultiControlledX on two borrowed work wires is wrong from 20 controls on.",
    )
    UNARY_SELECT = _correction(
        "pennylane.templates.subroutines.select:_select_decomp_unary_not_partial",
        "Select uncomputes its last address in the wrong order, and leaves work wires dirty.",
        "<=0.46.0.dev20",
    )

    # Helpers that run for each gate or rule.
    ALLCLOSE = _speed("pennylane.math:allclose", "Rules compare single bits through numpy.")
    RULE_SOURCE = _speed(
        "pennylane.decomposition.decomposition_rule:inspect",
        "Each adjoint or controlled rule would tokenise its own source file.",
    )
    JIT_PROBE = _speed(
        "pennylane.ops.qubit.state_preparation:_jax_jit_basis_state_cond.__code__",
        "BasisState's rules make a JAX array to ask if they are under jax.jit, and here none is.",
    )
    RESOURCE_KEY = _speed(
        "pennylane.decomposition.resources:_make_hashable",
        "Each operator that a rule declares has every number in it put through five tests.",
    )
    RESOURCE_CHECK = _speed(
        "pennylane.decomposition.resources:_validate_resource_rep",
        "The same keywords are checked each time that a rule declares an operator.",
    )
    FACTOR_ORDER = _speed(
        "pennylane.ops.op_math.prod:Prod._sort",
        "Hashing or comparing a product sorts its factors by insertion.",
    )
    HERMITIAN_PRODUCT = _speed(
        "pennylane.ops.op_math.prod:Prod.is_verified_hermitian",
        "TrotterProduct's check of a term compares the wires of every two factors.",
    )
    SUM_HASH = _speed(
        "pennylane.ops.op_math.sum:Sum.hash",
        "Ranking the rules of an operator that holds a Hamiltonian hashes that many times.",
        moved_to="pennylane.ops.op_math.sum:Sum.__hash__",
    )
    QUEUE_APPEND = _speed(
        "pennylane:QueuingManager.append", "Saves two patched look-ups for each operator."
    )
    QUEUE_REMOVE = _speed(
        "pennylane:QueuingManager.remove", "Saves two patched look-ups for each operand."
    )
