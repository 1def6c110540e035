"""The whole configuration, from its YAML file and the environment."""

import math
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import yaml

from redraft import rules
from redraft.errors import RedraftError
from redraft.rules.named import read_named
from redraftd.config.checkpoints import Checkpoints
from redraftd.config.console import Console
from redraftd.config.input import Input
from redraftd.config.kafka import Http, Kafka, Topics
from redraftd.config.labels import Labels
from redraftd.config.limits import Limits
from redraftd.config.metrics import Metrics
from redraftd.config.model import Policy, Setup, setup_of
from redraftd.config.section import Section, convert

Keys = dict[str, Any]


class Override(Section):
    model: Keys = {}  # noqa: RUF012 - msgspec copies it
    challengers: dict[str, Keys] | None = None
    sharing: bool = True  # false keeps the tenant out of it
    budget: str | float | None = None  # short for `model.budget`


class Config(Section):
    name: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$")] = "redraft"
    kafka: Kafka = Kafka()
    topics: Topics = Topics()
    http: Http = Http()
    console: Console = Console()
    metrics: Metrics = Metrics()
    input: Input = Input()
    labels: Labels = Labels()
    limits: Limits = Limits()
    checkpoints: Checkpoints = Checkpoints()
    model: Keys = {}  # noqa: RUF012
    challengers: dict[str, Keys] = {}  # noqa: RUF012
    tenants: dict[str, Override] = {}  # noqa: RUF012
    sharing: bool = False
    on_change: Literal["keep", "restart"] = "keep"  # a model that has learned, when its configuration changes

    def setup(self, tenant: str | None = None) -> Setup:
        """A tenant's models. An override inherits every key, but another kind's options are left behind."""
        if tenant not in self.tenants:
            return setup_of(self.model, self.challengers)
        override = self.tenants[tenant]
        model, kind = self.model, self.model.get("kind", "rule")
        if override.model.get("kind", kind) != kind:
            model = {key: model[key] for key in model.keys() & {"rule", *Policy.__struct_fields__}}
        challengers = self.challengers if override.challengers is None else override.challengers
        own = ({} if override.budget is None else {"budget": override.budget}) | override.model
        if "budget" in own and own.setdefault("budget_scope", "tenant") != "tenant":
            raise RedraftError(f"tenants.{tenant}: a tenant's own budget cannot have the deployment's scope.")
        return setup_of(model | own, challengers, f"tenants.{tenant}.")

    def rules(self) -> set[str]:
        """The text of every rule and clause."""
        sections = [self.model, *self.challengers.values()]
        for override in self.tenants.values():
            sections += override.model, *(override.challengers or {}).values()
        found = [one[key] for one in sections for key in ("rule", "always", "never") if one.get(key)]
        return {str(text) for rule in found for text in (rule.values() if isinstance(rule, dict) else [rule])}

    def fields(self) -> set[str]:
        """The fields that those read. A fault in one is reported when its model is checked."""
        found: set[str] = set()
        for text in self.rules():
            with suppress(RedraftError):
                found.update(rules.fields(rules.parse(text)))
        return found

    def unread_times(self) -> tuple[str, ...]:
        """The features that hold the record's own time, unless a rule reads them like any other."""
        return tuple(sorted(set(self.input.instances.times) - self.fields()))


class _TextKeys(yaml.SafeLoader):
    """Keys are text as written, so that a tenant may be called 007 or no."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        written = Counter(str(key.value) for key, _ in node.value)
        for key, _ in node.value:
            if written[str(key.value)] > 1:
                raise RedraftError(
                    f'Found the key "{key.value}" twice, first on line {key.start_mark.line + 1}.'
                )
        self.flatten_mapping(node)
        return {str(key.value): self.construct_object(value, deep=True) for key, value in node.value}


class _Loader(_TextKeys):
    """A key with no value is absent, but for a named rule, which must not vanish unnoticed."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        values = super().construct_mapping(node)
        for key, value in node.value:
            if key.value == "rule" and isinstance(value, yaml.MappingNode):
                values["rule"] = super().construct_mapping(value)
        return {key: value for key, value in values.items() if value is not None}


def parse(data: Any) -> Config:
    """Check the shape of a configuration. Its models are checked when an engine is made from it."""
    return convert(data, Config)


def load(path: Path | None, environment: Mapping[str, str] = os.environ) -> Config:
    """Read the file, and override it with variables such as REDRAFT_KAFKA__BOOTSTRAP_SERVERS."""
    data = _read(path) if path else {}
    if data is None:  # as when a template or a copy has failed
        raise RedraftError(f"{path} is empty. To take every default, write {{}} in it.")
    for variable, value in sorted(environment.items()):
        keys = variable.removeprefix("REDRAFT_").lower().split("__")
        # Kubernetes sets REDRAFT_PORT and the like for a Service named redraft.
        if variable.startswith("REDRAFT_") and (
            len(keys) > 1 or keys in (["name"], ["on_change"], ["sharing"])
        ):
            data = _override(data, keys, value)
    return parse(data)


def load_rules(path: Path) -> dict[str, str]:
    """A file of named rules: the map itself, or the map under the key `rule`, as Redraft prints it."""
    data = _read(path, _TextKeys)
    if not isinstance(data, dict):
        raise RedraftError(f"{path} must hold a map from names to conditions, in YAML or JSON.")
    return read_named(data["rule"] if len(data) == 1 and isinstance(data.get("rule"), dict) else data)


def dump_rules(rules: Mapping[str, str]) -> list[str]:
    """The lines of a `rule` key for these named rules."""
    return ["rule:", *(f"  {_scalar(name)}: {_scalar(text)}" for name, text in rules.items())]


def _scalar(text: str) -> str:
    """On one line, with nothing in it that a terminal would obey."""
    style = None if text.isprintable() else '"'
    line: str = yaml.safe_dump([text], default_style=style, allow_unicode=not style, width=math.inf)
    return line.removeprefix("- ").removesuffix("\n")


def _read(path: Path, loader: type[_TextKeys] = _Loader) -> Any:
    try:
        return yaml.load(path.read_bytes(), loader)
    except OSError as error:
        raise RedraftError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise RedraftError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def _override(data: Any, keys: list[str], value: str) -> Any:
    if not keys:
        return value
    section = data if isinstance(data, dict) else {}
    return section | {keys[0]: _override(section.get(keys[0]), keys[1:], value)}
