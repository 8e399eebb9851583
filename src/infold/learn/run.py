"""One run of `infold learn`: read, study, word, and change the instruction file."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from infold import transcripts
from infold.errors import InfoldError
from infold.learn import audience, worth
from infold.learn.block import Instructions
from infold.learn.lessons import Lesson, Study
from infold.learn.wording import Ask, WordingError, reword
from infold.transcripts import Tally


@dataclass(slots=True)
class Result:
    tally: Tally
    study: Study
    lessons: list[Lesson]
    target: Path
    weak: list[tuple[Lesson, str]] = field(default_factory=list)  # Not worth a rule, each with the reason.
    diff: str = ""
    written: bool = False
    wording_error: str = ""
    # For each lesson: new, applied (by an earlier run), removed (from the file since), over-cap or other-client.
    states: dict[str, str] = field(default_factory=dict)


def learn(
    paths: Sequence[Path],
    project: Path,
    target: Path,
    *,
    cap: int,
    apply: bool = False,
    retire: bool = False,
    ask: Ask | None = None,
    track: Callable[[list[Path]], Iterable[Path]] = iter,
) -> Result:
    if not project.is_dir() and (apply or paths):  # A project that has moved can still be looked at.
        raise InfoldError(f"the project {project} is not a folder")
    instructions = Instructions(project / target.expanduser())
    study = Study(instructions.applied())
    tally = _read(paths, project, study, track)
    lessons, weak = _sifted(study, instructions, target)
    result = Result(tally, study, lessons, instructions.path, weak)
    if ask:
        try:
            reword(result.lessons, ask)
        except WordingError as error:
            result.wording_error = str(error)

    suited = [lesson for lesson in result.lessons if _suits(lesson, target)]
    rules = [(lesson.id, lesson.rule) for lesson in suited]
    retired = [outcome.applied.id for outcome in study.outcomes if retire and outcome.retire]
    text, added = instructions.merged(rules, time.time(), cap, retired)
    # Each line overrides those above it.
    result.states = (
        {lesson.id: "other-client" for lesson in result.lessons}
        | {lesson.id: "over-cap" for lesson in suited}
        | dict.fromkeys(instructions.written_ids(), "removed")
        | {outcome.applied.id: "applied" for outcome in study.outcomes}
        | dict.fromkeys(added, "new")
    )
    result.diff = instructions.diff(text)
    if apply and result.diff and not result.wording_error:
        instructions.write(text)
        result.written = True
    return result


def _sifted(study: Study, instructions: Instructions, target: Path) -> tuple[list[Lesson], list[tuple[Lesson, str]]]:
    """The lessons that are worth a rule, and the others with the reason."""
    found = _one_of_each(study.lessons(), target)
    objections = worth.sift(found, study, instructions.written_ids())
    strong = [lesson for lesson in found if lesson.id not in objections]
    weak = [(lesson, objections[lesson.id]) for lesson in found if lesson.id in objections]
    return strong, weak


def _read(paths: Sequence[Path], project: Path, study: Study, track: Callable[[list[Path]], Iterable[Path]]) -> Tally:
    found = transcripts.Found(list(paths), list(paths)) if paths else transcripts.find(project)
    tally = Tally()
    for path in track(transcripts.files_under(found.paths)):
        for conversation in transcripts.read([path], tally, None if paths else project):
            study.add(conversation, conversation.began or path.stat().st_mtime)
    if not study.conversations:
        problem = f"no conversation of the project {project} was found. Run this where your agent ran, or name files"
        if paths:
            problem = "no conversation could be read"
        places = "".join(f"\n  {place}" for place in found.searched)
        raise InfoldError("\n".join([f"{problem}. Searched:{places}", *tally.warnings()]))
    return tally


def _one_of_each(lessons: list[Lesson], target: Path) -> list[Lesson]:
    """Several clients may teach one rule. It is judged by the largest lesson of those that read the file, if any do."""
    chosen: dict[str, Lesson] = {}
    for lesson in sorted(lessons, key=lambda lesson: not _suits(lesson, target)):
        chosen.setdefault(lesson.id, lesson)
    return [lesson for lesson in lessons if chosen[lesson.id] is lesson]


def _suits(lesson: Lesson, target: Path) -> bool:
    return not lesson.client or audience.reads(lesson.client, target)
