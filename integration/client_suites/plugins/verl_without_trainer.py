"""A pytest plugin that lets verl's scoring code be imported without PyTorch and Ray.

Only the `__init__.py` files of two packages above that code import them, so those are not run.
"""

import importlib.util
import sys

for name in "verl", "verl.utils":
    spec = importlib.util.find_spec(name)
    assert spec is not None, f"{name} is not on the path"
    sys.modules[name] = importlib.util.module_from_spec(spec)
setattr(sys.modules["verl"], "utils", sys.modules["verl.utils"])
