"""Pairs of a project's config and a stack's, for gke-ml and the real Pulumi CLI to read."""

import textwrap

STACK = "gcp:project: acme-ml\ngke-ml:name: ml\n"

# Each has the project's name, its config and the stack's config.
READ_ALIKE = {
    "values": (
        "platform",
        """
        gcp:region: us-central1
        gcp:project: {value: overridden}
        gke-ml:monitoring: {value: false, description: Off}
        gke-ml:config:mirror: 7
        gke-ml:zones: [a, b]
        gke-ml:emptied: {value: {a: 1}}
        gke-ml:fraction: {value: 2.50}
        gke-ml:pools: {value: {l4: {accelerator: l4, maxNodes: 4}}}
        gke-ml:teams:
          value:
            a: &team {env: {A: no, B: 10:30, C: 007, D: "007", E: 1e3, F: null, G: True}}
            b: {<<: *team, list: [1, "2"]}
        gke-ml:dates: {value: {a: 2027-01-02, b: 2027-01-02T03:04:05.50+02:00}}
        greeting: {type: string, default: hello}
        """,
        STACK + "gke-ml:pools: {l4: {maxNodes: 20}}\ngke-ml:emptied:\n",
    ),
    "paths": (
        "platform",
        """
        gke-ml:pools.l4.accelerator: l4
        gke-ml:pools.l4.maxNodes: 4
        gke-ml:pools.t4: {value: {accelerator: t4}}
        gke-ml:teams: {value: {a: {members: [x]}}}
        gke-ml:teams.a.members[1]: z
        gke-ml:teams.a.members[0]: ignored
        gke-ml:labels["a.b"]: "007"
        gke-ml:labels.number: "12"
        gke-ml:labels.truth: "true"
        gke-ml:network.kept: 1
        gke-ml:network.under.null: 1
        gke-ml:text.a: 1
        gke-ml:gap[1]: a
        gke-ml:emptied.list[0].a: 1
        """,
        STACK
        + """gke-ml:pools: {l4: {maxNodes: 20}}
gke-ml:network: {kept: null, under: null}
gke-ml:text: '{"lost": 1}'
gke-ml:emptied:
""",
    ),
    "own namespace": (
        "gke-ml",
        """
        onDestroy: keep-data
        gke-ml:mirror: {type: string, default: a}
        count: {type: integer, default: 1}
        flag: {type: boolean}
        zones: {type: array, items: {type: integer}}
        name: {type: string}
        pools: {default: {l4: {maxNodes: 1}}}
        teams.a.builds: true
        """,
        STACK + 'count: "2"\nflag: false\ngke-ml:zones: [1, "2"]\nteams: {b: {}}\n',
    ),
    "no config of its own": ("platform", "gke-ml:name: ml", None),
}

# Each has the project's config, the stack's, and how gke-ml's error starts.
REFUSED_ALIKE = {
    "bare mapping": ("gke-ml:teams: {a: {}}", STACK, "gke-ml:teams: Pulumi does not take a here"),
    "default": ("gcp:region: {default: a}", STACK, "gcp:region: Pulumi allows `type` and"),
    "type": ("gcp:zone: {type: string, value: a}", STACK, "gcp:zone: Pulumi allows `type` and"),
    "both": ("a: {default: a, value: b}", STACK, "a: has both"),
    "empty": ("gke-ml:mirror:", STACK, "gke-ml:mirror: has no value"),
    "fraction": ("a: 1.5", STACK, "a: Pulumi does not accept a number with a decimal point"),
    "unknown type": ("a: {type: text, default: a}", STACK, "a: has an unknown `type`"),
    "no items": ("a: {type: array, default: []}", STACK, "a: is an array without a type"),
    "bad default": ("a: {type: integer, default: x}", STACK, "a: has a `default` that is not"),
    "required": ("a: {type: string}", STACK, "a: has no default"),
    "wrong type": ("a: {type: integer}", STACK + "a: x", "a: has another type"),
    "secret": ("a: {type: string, secret: true}", STACK + "a: x", "a: must be encrypted"),
    "no path": ("gke-ml:teams[a]: 1", STACK, "gke-ml:teams[a]: is neither"),
    "gap": (
        "gke-ml:zones[2]: a",
        STACK + "gke-ml:zones: [a]",
        "gke-ml:zones[2]: does not fit the value",
    ),
    "shape": (
        "gke-ml:teams.a.b: 1",
        STACK + "gke-ml:teams: {a: 1}",
        "gke-ml:teams.a.b: does not fit the value",
    ),
}


def _section(config):
    lines = textwrap.indent(textwrap.dedent(config).strip(), "  ")
    return f"config:\n{lines}\n"


def write_project(folder, shared, own, *, name="platform", stack="dev", head=""):
    """Returns the stack file. In Pulumi.yaml the first key of `shared` is on line 4."""
    (folder / "Pulumi.yaml").write_text(f"name: {name}\nruntime: python\n{_section(shared)}")
    file = folder / f"Pulumi.{stack}.yaml"
    file.write_text(head + (_section(own) if own else ""))
    return file
