"""The stack that is measured."""

import yaml

from tests.support.stacks import as_config, settings


def with_teams(count):
    """Each team has a member, a quota and a Ray cluster with CPU and GPU workers."""
    pools = {
        "cpu": {"machineType": "n2-standard-16", "maxNodes": 2 * count, "capacity": "spot"},
        "l4": {"accelerator": "l4", "maxNodes": 2 * count},
    }
    teams = {
        f"team-{number}": {
            "members": [f"user:lead-{number}@example.com"],
            "quota": {"l4": 2},
            "ray": {
                "train": {"workers": {name: {"pool": name, "maxReplicas": 2} for name in pools}}
            },
        }
        for number in range(count)
    }
    return settings(pools=pools, teams=teams)


def with_many_teams(count):
    """With ranges for the nodes of 1,000 teams, and with settings that tie the teams together."""
    network = {"podRange": "10.64.0.0/10", "nodeRange": "10.0.0.0/18", "egress": {}}
    values = with_teams(count) | {"network": network}
    for team in values["teams"].values():
        team["services"] = {
            "api": {"image": "example.com/api:1", "allow": {"namespaces": ["team-0"]}}
        }
    return values


def write_stack_file(file, values):
    file.write_text(yaml.safe_dump({"config": as_config(values)}, sort_keys=False))
    return file
