"""The cost of a program, split by subroutine."""

from peval.analysis.cost_tree.build import cost_trees
from peval.analysis.cost_tree.tree import CostTree

__all__ = ["CostTree", "cost_trees"]
