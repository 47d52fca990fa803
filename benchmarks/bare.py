"""A Pulumi program that registers the resources listed in a file, and does nothing else.

It is copied into a project of its own, and imports nothing of gke-ml.
"""

import atexit
import gc
import importlib
import json
from pathlib import Path

import pulumi


def register(entries):
    made = []
    for entry in entries:
        parent, provider = entry["parent"], entry["provider"]
        opts = pulumi.ResourceOptions(
            parent=None if parent is None else made[parent],
            provider=None if provider is None else made[provider],
            depends_on=[made[index] for index in entry["after"]],
            **entry["options"],
        )
        if entry["class"] is None:
            made.append(pulumi.ComponentResource(entry["type"], entry["name"], None, opts))
            made[-1].register_outputs({})
            continue
        module, name = entry["class"]
        inputs = {
            key: _fed_by([made[index] for index in entry["sources"].get(key, ())], value)
            for key, value in entry["inputs"].items()
        }
        resource_class = getattr(importlib.import_module(module), name)
        made.append(resource_class(entry["name"], opts=opts, **inputs))


def _fed_by(sources, value):
    """Unknown in a first preview, as an input that comes from other resources is."""
    if not sources:
        return value
    return pulumi.Output.all(*(source.id for source in sources)).apply(lambda _: value)


if __name__ == "__main__":
    # As gke-ml's own program does, so that the comparison shows only what gke-ml adds.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    register(json.loads(Path(__file__).with_name("resources.json").read_bytes()))
