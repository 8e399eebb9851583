"""The conformance kit: what does repeated compaction forget? It measures any compactor, offline."""

from collections.abc import Callable
from typing import Any

from infold.live import Model
from infold.measure.conformance.agents import LiveAgent
from infold.measure.conformance.canaries import Canary, load_canaries
from infold.measure.conformance.render import as_text
from infold.measure.conformance.run import Report, conform

__all__ = ["Canary", "LiveAgent", "Model", "Report", "assert_conforms", "conform", "load_canaries"]


def assert_conforms(compactor: str | Callable[..., Any], *, at_least: float = 0.5, **options: Any) -> Report:
    """For tests: fails on any fault, or if a type's survival is ever under `at_least`. Options are `conform`'s."""
    __tracebackhide__ = True
    report = conform(compactor, **options)
    if report.faults or any(min(curve.survival) < at_least for curve in report.types.values()):
        raise AssertionError(f"survival must be at least {at_least:.0%}, with no faults\n{as_text(report, None)}")
    return report
