"""Settings for Ray Serve's applications, spelt as in Ray Serve's own config."""

from collections import Counter
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict
from pydantic.alias_generators import to_snake

from gke_ml.spec.model import Section
from gke_ml.spec.problems import printable
from gke_ml.spec.scalars import without_spellings
from gke_ml.spec.values import Flag, matching, read_argument

_PassedOn = Annotated[dict[str, Any], BeforeValidator(without_spellings)]


def _read_runtime_env(value: object) -> object:
    """Ray refuses a variable that is not text, as an unquoted 1 would be."""
    if not isinstance(value, dict) or not isinstance(variables := value.get("env_vars"), dict):
        return without_spellings(value)
    texts = {}
    for name, item in variables.items():
        if isinstance(item, dict):
            raise ValueError(
                f"env_vars.{printable(name)} must be text. Put a secret in the Ray service's env."
            )
        try:
            texts[name] = "" if item is None else read_argument(item)
        except ValueError as error:
            raise ValueError(f"env_vars.{printable(name)}: {error}") from None
    return without_spellings(value | {"env_vars": texts})


def _is_named(deployment: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(name := deployment.get("name"), str) or not name:
        raise ValueError("needs a name. Set it to the deployment's name in your code.")
    return deployment


class Application(Section):
    """A Ray Serve application, with the keys of Ray Serve's own config file."""

    model_config = ConfigDict(alias_generator=to_snake)

    name: Annotated[
        str, matching(r"\w[-\w.]{0,127}", "an application's name. Use letters, digits and -_.")
    ] = "default"
    """Unique within its Ray service."""
    import_path: Annotated[
        str,
        matching(
            r"[^\s.:/]+(\.[^\s.:/]+)*[.:][^\s.:/]+", "a module and a name in it, such as rank:app"
        ),
    ]
    """`MODULE:NAME` of the application, or of a function that builds it."""
    route_prefix: Annotated[
        str,
        matching(
            r"|/|(/[^\s/{}?#]+)+",
            "a route such as / or /rank, with no trailing slash and no wildcard",
        ),
    ] = "/"
    """The path under which it answers. `null` gives it none."""
    runtime_env: Annotated[dict[str, Any], BeforeValidator(_read_runtime_env)] = {}
    """Ray's runtime environment, such as `working_dir`, `pip` and `env_vars`."""
    args: _PassedOn = {}
    """Arguments for the function that builds the application."""
    deployments: list[Annotated[_PassedOn, AfterValidator(_is_named)]] = []
    """Options that override the code's, such as `num_replicas` and `ray_actor_options`."""
    autoscaling_policy: _PassedOn = {}
    """Passed to Ray Serve."""
    logging_config: _PassedOn = {}
    """Passed to Ray Serve."""
    external_scaler_enabled: Flag = False
    """Passed to Ray Serve."""

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        """Elsewhere null leaves a key unset, but to Ray Serve it means no route."""
        if isinstance(value, dict) and value.get("route_prefix", "/") is None:
            return value | {"route_prefix": ""}
        return value


def _are_distinct(applications: list[Application]) -> list[Application]:
    if not applications:
        raise ValueError(
            "is empty. Add an application, as in [{name: rank, import_path: 'rank:app'}]."
        )
    for key in ("name", "route_prefix"):
        for value, count in Counter(getattr(each, key) for each in applications).items():
            if value and count > 1:
                raise ValueError(
                    f"{count} applications have the {key} {printable(value)}. Give each its own."
                )
    return applications


Applications = Annotated[list[Application], AfterValidator(_are_distinct)]
