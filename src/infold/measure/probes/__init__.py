"""Retention probes: what became of the numbers, artifacts and errors in recorded tool results."""

from infold.measure.probes.tally import probe

__all__ = ["probe"]
