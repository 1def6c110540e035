"""What a tenant runs: the `model` and `challengers` sections."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec

from redraft import kinds
from redraft.costs import Costs
from redraft.errors import RedraftError
from redraft.rules import parse
from redraft.rules.named import joined, read_named
from redraftd.config.section import Section, convert

MAX_CHALLENGERS = 8
LEAST_BUDGET = 0.0001  # with less, the counts of scores would outgrow a 32-bit float
MAX_ENTITIES = 4  # whose windows leave a third of a plan's to the rules


class Learner(Section):
    """What a saved model belongs to. A learner that differs in any of these but `names` starts afresh."""

    kind: str = "rule"
    rule: str | None = None
    options: dict[str, Any] = {}  # noqa: RUF012 - msgspec copies it
    names: dict[str, str] = {}  # noqa: RUF012 - the conditions that `rule` joins, if it was given as a map

    def with_rule(self, rule: str | dict[str, Any]) -> "Learner":
        names = read_named(rule) if isinstance(rule, dict) else {}
        text = joined(names) if isinstance(rule, dict) else rule
        return msgspec.structs.replace(self, rule=str(parse(text)), names=names)


class Policy(Section):
    """How records are read and verdicts chosen. It can change under a model that has learned."""

    decide: Literal["model", "rule", "frozen"] = "model"
    always: str | None = None
    never: str | None = None
    costs: Costs = Costs()
    budget: float | None = None  # the share of records that may be flagged
    budget_scope: Literal["deployment", "tenant"] = "deployment"
    exclude: tuple[str, ...] = ()
    entities: Annotated[tuple[str, ...], msgspec.Meta(max_length=MAX_ENTITIES)] = ()
    publish_from: Annotated[datetime, msgspec.Meta(tz=True)] | None = (
        None  # earlier records only fill history
    )
    exclude_from_rules: tuple[str, ...] = ()
    schema: dict[str, Literal["number", "category", "boolean"]] = {}  # noqa: RUF012

    @property
    def has_own_budget(self) -> bool:
        return bool(self.budget) and self.budget_scope == "tenant"

    @property
    def follows_model(self) -> bool:
        """Whether the prediction is the model's verdict, unless the guard steps in."""
        return self.decide == "model" and not self.budget


class Setup(Section):
    """A tenant's whole configuration. The first learner is named "model" and decides."""

    learners: dict[str, Learner]
    policy: Policy


def setup_of(model: dict[str, Any], challengers: dict[str, dict[str, Any]], where: str = "") -> Setup:
    """Sort the flat keys that users write. A challenger starts from the model's rule unless it has one."""
    if "model" in challengers:
        raise RedraftError(f'{where}challengers: the name "model" is taken by the main model.')
    if len(challengers) > MAX_CHALLENGERS:
        raise RedraftError(f"{where}challengers: a tenant can have at most {MAX_CHALLENGERS}.")
    for key in "rule", "always", "never":
        _check_rule(model.get(key), f"{where}model.{key}")
    policy = {key: value for key, value in model.items() if key in Policy.__struct_fields__}
    with _at(f"{where}model.budget"):
        policy["budget"] = _share(policy.get("budget"))
    learners = {"model": _learner({key: model[key] for key in model.keys() - policy}, f"{where}model")}
    for name, keys in challengers.items():
        if not re.fullmatch(r'[^"\\\x00-\x1f]{1,256}', name):  # it becomes a key of the outputs
            raise RedraftError(
                f"{where}challengers: {name[:80]!r} cannot be a name. "
                "Use 1 to 256 characters, with no double quote, backslash or control character."
            )
        _check_rule(keys.get("rule"), f"{where}challengers.{name}.rule")
        learners[name] = _learner({"rule": learners["model"].rule, **keys}, f"{where}challengers.{name}")
    setup = Setup(learners=learners, policy=convert(policy, Policy, f"{where}model"))
    if setup.policy.budget and setup.policy.decide == "model" and kinds.find(learners["model"].kind).answer:
        raise RedraftError(
            f"{where}model.budget: {learners['model'].kind} flags nothing. Set `decide: frozen`."
        )
    return setup


def _share(budget: Any) -> float | None:
    """
    >>> _share("2%"), _share(0.02), _share("none")
    (0.02, 0.02, None)
    """
    if budget is None or budget == "none":
        return None
    text = str(budget).strip()
    with suppress(ValueError):
        if LEAST_BUDGET <= (share := float(text[:-1]) / 100 if text.endswith("%") else float(text)) < 1:
            return share
    raise RedraftError(
        f"Give a share from {LEAST_BUDGET:.2%} to under 100%, such as 2%, or none, not {text[:40]!r}."
    )


def _check_rule(text: Any, where: str) -> None:
    if isinstance(text, str) and text:
        with _at(where):
            parse(text)


@contextmanager
def _at(where: str) -> Iterator[None]:
    try:
        yield
    except RedraftError as error:
        raise RedraftError(f"{where}: {str(error).splitlines()[0]}") from None


def _learner(keys: dict[str, Any], where: str) -> Learner:
    own = {key: keys.pop(key) for key in ("kind", "rule") if key in keys}
    named = own.pop("rule") if isinstance(own.get("rule"), dict) else None
    learner = convert(own, Learner, where)
    if named is not None:
        with _at(f"{where}.rule"):
            learner = learner.with_rule(named)
    kind = kinds.find(learner.kind)
    if kind.pool is None:
        raise RedraftError(f"{where}: {kind.name} works on whole files, and cannot be a tenant's model.")
    options = convert(keys, kind.options, where, also=("kind", "rule", *Policy.__struct_fields__))
    return msgspec.structs.replace(learner, options=msgspec.json.decode(msgspec.json.encode(options)))
