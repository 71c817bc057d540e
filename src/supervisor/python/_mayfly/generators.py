"""Seeds the random generators again in each copy of a template, which would repeat its numbers."""

import sys

# mypy takes this name as true. Importing typing at run time would leave that module loaded.
MYPY = False
if MYPY:
    from typing import Any


def forget_spare_variate(state: "Any") -> None:
    """numpy's RandomState draws from a bit generator, but may keep a normal variate of its own."""
    state.set_state(dict(state.get_state(legacy=False), has_gauss=0))


def make_anew(value: "Any") -> None:
    """numpy's bit generators and seed sequences take their entropy only as they are made."""
    value.__init__()


def find(gc: "Any") -> "list[tuple[Any, Any]]":
    """Finds the generators of `random` and of numpy, each with the function that seeds it again."""
    seeders = {}
    if "random" in sys.modules:
        seeders[sys.modules["random"].Random] = sys.modules["random"].Random.seed
    if "numpy.random" in sys.modules:
        numpy_random = sys.modules["numpy.random"]
        seeders[numpy_random.RandomState] = forget_spare_variate
        seeders[numpy_random.BitGenerator] = make_anew
        seeders[numpy_random.SeedSequence] = make_anew
    # The collector does not list what an import has frozen.
    gc.unfreeze()
    objects = gc.get_objects()
    return [
        (value, seed)
        for kind, seed in seeders.items()
        for value in objects
        if issubclass(type(value), kind)
    ]


def seed_again(found: "list[tuple[Any, Any]]") -> None:
    for generator, seed in found:
        seed(generator)
