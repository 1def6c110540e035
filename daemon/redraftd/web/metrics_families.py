"""The counts that metrics show, and how a family of series is made."""

from collections.abc import Mapping, Sequence
from typing import Any

from prometheus_client import Metric
from prometheus_client.samples import Sample

Values = Mapping[Any, float]  # by a tuple of the labels' values

RIVALS = "baseline", "model"  # the verdicts that stand beside a challenger's

# Each count's meaning, and the label that divides it.
COUNTS: dict[str, tuple[str, tuple[str, ...]]] = {
    "records": ("Records that got a prediction", ()),
    "flags": ("Predictions that were true", ()),
    "held_back": ("Flags that a budget held back", ()),
    "labelled": ("Records whose label was counted", ()),
    "mistakes": ("Verdicts that the label showed to be wrong", ("verdict",)),
    "true_positives": ("Positive verdicts that were right", ("verdict",)),
    "false_positives": ("Positive verdicts that were wrong", ("verdict",)),
    "false_negatives": ("Positive records that were missed", ("verdict",)),
    "cost": ("The cost of the mistakes", ("verdict",)),
    "revisions": ("Revisions that came into force", ()),
    "assumed": ("Labels that were assumed", ()),
    "censored": ("Records that were acted on, and so have no label", ()),
    "expired": ("Records that waited in vain for a label", ()),
    "overflowed": ("Waiting records that the sample left out at the memory limit", ()),
    "unmatched": ("Labels that waited in vain for a record", ()),
    "repeats": ("Records and labels that came again", ()),
    "corrected": ("Labels that replaced another", ()),
    "evicted": ("Keys whose history was dropped at the memory limit", ()),
    "fallbacks": ("Times that a tenant fell back on the frozen rule", ()),
}


def gauge(name: str, about: str, value: float) -> Metric:
    return gauges(name, about, (), {(): value})


def gauges(name: str, about: str, labels: Sequence[str], values: Values) -> Metric:
    return _family(Metric(f"redraft_{name}", about, "gauge"), "", labels, values)


def counters(name: str, about: str, labels: Sequence[str], values: Values) -> Metric:
    return _family(Metric(f"redraft_{name}", about, "counter"), "_total", labels, values)


def _family(family: Metric, suffix: str, labels: Sequence[str], values: Values) -> Metric:
    """NaN stands for what nobody observed, which gets no series."""
    family.samples = [
        Sample(family.name + suffix, dict(zip(labels, key, strict=True)), value)
        for key, value in values.items()
        if value == value
    ]
    return family
