"""The decomposition context that adds the rule library and workers, where the options ask."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from peval.cache.caching_expander import CachingExpander, Prefetched
from peval.decomposition.expander import Expander
from peval.decomposition.specializer import Context
from peval.operators.options import Options
from peval.store.location import folder_of
from peval.store.store import Store


@dataclass
class CachingContext(Context):
    """A `Context` whose expanders record their work if the options give a cache or an executor."""

    stores: dict[Path, Store] = field(default_factory=dict)
    """One for each folder, so that a damaged store gives one warning."""
    prefetched: dict[Options, dict[str, Prefetched]] = field(default_factory=dict)

    def expander(self, options: Options) -> Expander:
        if options not in self.expanders:
            store = self.store(options)
            if store or options.executor is not None:
                expander = self.expanders[options] = self.recording(options, store)
                expander.prefetched = self.prefetched.setdefault(options, {})
        return super().expander(options)

    def recording(self, options: Options, store: Store | None) -> CachingExpander:
        return CachingExpander(options, self, store)

    def store(self, options: Options) -> Store | None:
        """The rule library that the options name, if any."""
        # peval's own passes, such as lowering for the device, have no `cache` of the user's.
        is_users = type(options) is Options and options.gate_set is not None
        folder = folder_of(options.cache) if is_users else None
        if folder is None:
            return None
        if folder not in self.stores:
            self.stores[folder] = Store(folder)
        return self.stores[folder]


@contextmanager
def saving(expander: Expander) -> Iterator[None]:
    """Write an expander's new bodies to the rule library on exit, even after an error."""
    try:
        yield
    finally:
        if isinstance(expander, CachingExpander):
            expander.save()
