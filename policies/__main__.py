"""Pulumi runs this file as a script, so it has to find the package around it."""

import gc
import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    gc.set_threshold(100_000)  # Pulumi waits for the start, and a collection would delay it.
    package = Path(__file__).resolve().parent
    sys.path.insert(0, str(package.parent))
    import_module(f"{package.name}.server").serve()
