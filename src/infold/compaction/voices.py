"""Whose words a text is. Clients send much of their own in the user's name, and some tool results are the user's."""

import re
from typing import Literal

from infold.calls.reads import files_read
from infold.calls.tools import tool_of
from infold.wire.model import Call

# "rules" are instructions that a client loaded from a file or chose for a mode. A "notice" is anything else that a
# client says, much of it the output of a tool or of a subagent. A "summary" is what a client's own compaction wrote.
Voice = Literal["user", "assistant", "system", "rules", "notice", "summary"]

_RULES_TAGS = (
    r"skill|(?:user|skills|apps|plugins)_instructions|permissions|(?:collaboration|multi_agent)_mode|app-context"
    r"|personality_spec|model_switch|session_context|loaded_context"
)
_NOTICE_TAGS = (
    r"system[-_]reminder|[a-z]+[-_]notification|ide_[a-z_]+|local-command-[a-z]+|bash-std(?:out|err)|command-message"
    r"|environment_(?:context|details)|turn_aborted|user_shell_command|tool_(?:result|response)|[a-z-]+-hook"
    r"|recommended_plugins|teammate-message"
)
_OPENING_TAG = re.compile(rf"^[ \t]*<({_RULES_TAGS}|{_NOTICE_TAGS})( [^<>\n]{{0,200}})?>", re.MULTILINE)
_RULES_FILE = re.compile(r"^# AGENTS\.md instructions\b.*\s+<INSTRUCTIONS>(?s:.*?)(?:</INSTRUCTIONS>|\Z)", re.MULTILINE)
_RULES_START = re.compile(rf"\s*(?:<(?:{_RULES_TAGS})[ >]|# AGENTS\.md instructions|Base directory for this skill: )")
_SKILL_START = "Base directory for this skill: "
_SUMMARY_STARTS = (
    "This session is being continued from a previous",
    "Another language model started to solve",
    "<state_snapshot>",
)
_HOOK_FEEDBACK = re.compile(r"[\w:]+ hook feedback:\n")
_INTERRUPTED = re.compile(r"\A\s*\[Request interrupted by user[^\]\n]*\]\s*")  # What the user said next may follow it.

_ASKS_THE_USER = re.compile(
    r"^(ask|question)$|(^|_)(ask_(the_)?(user|human|followup)|(user|human)_(input|question)|clarify|elicit)(_|$)"
)
_ASKS = re.compile(r"(^|_)(ask|questions?|clarification|human|confirm|approval)(_|$)")
_LONGEST_REPLY = 4000  # Characters. A tool that asks and gets more back was asking a service, not a person.
_DECIDES = r"(?:reject|den(?:y|ied)|declin|refus|cancel|abort|(?:does ?n.t|did not|does not) (?:want|allow)|approved)"
_USER_DECIDES = re.compile(
    rf"[^\n]{{0,80}}?(?:\buser (?:has )?{_DECIDES}|{_DECIDES}\w* by (?:the )?user\b)"
    r"|Permission (?:to use|for this) [^\n]{0,300}\bdenied",
    re.IGNORECASE,
)


def typed(text: str) -> str:
    """The text without what the client added to it. Empty if the user wrote none of it."""
    text = _INTERRUPTED.sub("", text)
    if text.lstrip().startswith(("[infold: ", _SKILL_START, *_SUMMARY_STARTS)) or _HOOK_FEEDBACK.match(text):
        return ""
    rest = _without_tagged(_RULES_FILE.sub("", text))
    return text if rest == text and not text.isspace() else rest.strip()


def voice_of(text: str) -> Voice:
    """For a text that was sent in the user's name. It is the user's if the user wrote any of it."""
    if typed(text):
        return "user"
    if text.lstrip().startswith(_SUMMARY_STARTS):
        return "summary"
    return "rules" if _RULES_START.match(text) else "notice"


def asks_the_user(call: Call) -> bool:
    """Whether a call's result is the user's answer. That is judged by the tool, and not by the result's wording."""
    questions = call.arguments.get("questions")
    offers_choices = isinstance(questions, list) and any(isinstance(q, dict) and "options" in q for q in questions)
    return offers_choices or bool(_ASKS_THE_USER.search(tool_of(call).name))


def may_be_decision(call: Call, result: str, is_error: bool) -> bool:
    """Whether a result may tell how the user decided. Any tool could print that, so it is kept, but only as data."""
    if _ASKS.search(tool_of(call).name) and len(result) <= _LONGEST_REPLY:
        return True
    return bool(_USER_DECIDES.match(result[:500].lstrip())) and (is_error or not files_read(call))


def _without_tagged(text: str) -> str:
    kept = []
    at = 0
    unclosed = set()  # Remembered, or each of many such tags would cost a search to the end.
    for opening in _OPENING_TAG.finditer(text):
        name = opening[1]
        if opening.start() < at or name in unclosed:
            continue
        closing = f"</{name} instructions>" if opening[2] == " instructions" else f"</{name}>"
        end = text.find(closing, opening.end())
        if end < 0:
            unclosed.add(name)
        else:
            kept.append(text[at : opening.start()])
            at = end + len(closing)
    return "".join([*kept, text[at:]])
