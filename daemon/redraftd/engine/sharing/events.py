"""What sharing leaves in the journal. A fit is journalled whole, so a replay never repeats one."""

import msgspec
import numpy as np

from redraft.sharing.fitting import Fit, Version
from redraft.sharing.sample import Sample
from redraftd.config import Config
from redraftd.engine.events import Event

SHARED = "_shared"  # the shared rule's name among the tenants, in commands and in the rules topic


class Settings(msgspec.Struct, frozen=True):
    expert: str | None
    manual: bool
    exclude: tuple[str, ...]
    unnamed: tuple[str, ...]
    outsiders: tuple[str, ...]  # the tenants that stay out
    budget: float | None = None

    @staticmethod
    def of(config: Config) -> "Settings | None":
        if not config.sharing:
            return None
        setup = config.setup()
        main = setup.learners["model"]
        outsiders = tuple(sorted(name for name, own in config.tenants.items() if not own.sharing))
        manual = main.options.get("approve") == "manual"
        policy = setup.policy
        return Settings(
            main.rule, manual, policy.exclude, policy.exclude_from_rules, outsiders, policy.budget
        )


class SharingConfigured(Event, kw_only=True):
    settings: Settings | None  # None turns it off


class SampleSent(Event, kw_only=True):
    room: int  # as `Member.send` takes it


class SampleReceived(Event, kw_only=True):
    withdrawn: list[int]  # the hashes of tenants whose earlier records must go
    sample: Sample
    corrections: np.ndarray  # of CORRECTION, for earlier records


class Fitted(Event, kw_only=True):
    fit: Fit
    seen: int  # these four are the owner's, when the fit began
    loss: float
    corrected: float
    epoch: int
    now: int = 0  # when it was taken


class VersionTaken(Event, kw_only=True):
    version: Version


SharingEvent = SharingConfigured | SampleSent | SampleReceived | Fitted | VersionTaken
