"""The Pulumi program: read the stack file, plan it, declare the platform, export."""

import atexit
import gc

# The SDKs make millions of lasting objects. The collector would scan them again and again, and
# then spend over a second freeing them at exit. Without that last pass, a file that is still open
# is not closed, and a temporary one is not removed, so open files in a `with` block.
gc.set_threshold(100_000)
atexit.register(gc.freeze)

import pulumi

from components import Platform, load_plan, load_secrets

plan = load_plan()
platform = Platform(plan.stack.name, plan, secrets=load_secrets(plan))
for name, value in platform.outputs.items():
    pulumi.export(name, value)
