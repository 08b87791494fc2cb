"""The online partial evaluator: equations go in, and what cannot be computed yet comes out."""

from peval.core.builder import Builder
from peval.core.higher_order.handlers import HANDLERS
from peval.core.higher_order.plxpr_handlers import PLXPR_HANDLERS


class Evaluator(Builder):
    """Folds each equation whose inputs are known, and appends the others to `code`."""

    handlers = HANDLERS
    plxpr_handlers = PLXPR_HANDLERS
