"""Shrinks a whole conversation to a budget, with no model, keeping the user's own words before anything else."""

from infold.compaction.standing import standing_instructions
from infold.compaction.storing import compact

__all__ = ["compact", "standing_instructions"]
