"""The two forms of `infold eval`: what they ask the user, and what they print."""

from infold.cli.trials.tasks import on_tasks
from infold.cli.trials.terms import Terms
from infold.cli.trials.transcripts import on_transcripts

__all__ = ["Terms", "on_tasks", "on_transcripts"]
