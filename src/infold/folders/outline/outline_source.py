"""Where source code defines things: by tree-sitter where a grammar fits, and by the look of a line elsewhere.

Reads are often partial, or several files in a row, so the grammar is trusted for what it parses and no further.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from time import thread_time
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Node

# On text that is not in its language a parser can take quadratic time and gigabytes, so it is fenced in three ways.
_MOST_PARSED = 120_000  # Characters.
_MOST_OPERATORS = 200  # In one statement. If it never ends, every way to read it is tried, in one step.
_SECONDS, _SECONDS_A_BYTE = 0.1, 4e-6  # Of processor time: several times what any real source takes.
_OPERATOR = re.compile(r"[<>=*&|?+]+")
_STATEMENT_END = re.compile(r"[;{}]|:\r?\n")
_IMPORTS_WITHIN = 80  # Lines.
_DEEPEST = 3  # A method in a class in a namespace.


class Part(NamedTuple):
    """Lines `first` to `last`, counted from 0, which line `title` names."""

    first: int
    last: int
    title: int
    depth: int = 0


_GRAMMARS = {
    extension: (module, function)
    for module, function, extensions in (
        ("python", "language", "py pyi pyw"),
        ("javascript", "language", "js jsx mjs cjs"),
        ("typescript", "language_typescript", "ts mts cts"),
        ("typescript", "language_tsx", "tsx"),
        ("go", "language", "go"),
        ("rust", "language", "rs"),
        ("java", "language", "java"),
        ("c", "language", "c"),
        ("cpp", "language", "h cc cpp cxx hh hpp hxx"),
    )
    for extension in extensions.split()
}
# Node types, across the grammars. A scope is a definition that holds others; a shell only wraps them.
_SCOPES = re.compile(
    r"(?:abstract_)?class_(?:definition|declaration|specifier)|(?:impl|trait|mod)_item|namespace_definition"
    r"|(?:interface|record|enum)_declaration|internal_module|struct_specifier"
)
_LEAVES = re.compile(
    r"(?:generator_)?function_(?:definition|declaration|item|signature(?:_item)?)|constructor_declaration"
    r"|(?:abstract_)?method_(?:definition|declaration|signature)|type_(?:spec|alias|alias_declaration|item|definition)"
    r"|(?:struct|enum|union)_item|(?:enum|union)_specifier|macro_definition|preproc_function_def"
)
_SHELLS = re.compile(
    r"ERROR|decorated_definition|export_statement|(?:type|template|ambient|lexical|variable)_declaration|block"
    r"|(?:class|interface|enum)_body(?:_declarations)?|(?:field_)?declaration_list|linkage_specification"
    r"|preproc_(?:if|ifdef|else|elif)|statement_block|expression_statement"
)
_FUNCTION_VALUES = frozenset({"arrow_function", "function_expression", "class"})

_MODIFIERS = (
    r"(?:(?:export|default|declare|pub(?:\([a-z]+\))?|public|private|protected|internal|static|final|abstract|async"
    r"|unsafe|override|open|sealed|data|suspend|inline|partial|local) ){0,5}"
)
_DEFINES = re.compile(
    rf"\s*+(?:{_MODIFIERS}(?:def|defp|defmodule|class|func|fun|fn|function\*?|struct|enum|trait|interface|module|object"
    r"|protocol|extension|namespace|sub|message|service) (?:\(\w+ [^)]+\) )?[\w$.:?!]++(?! [a-z]+ [a-z]+ )"
    rf"|{_MODIFIERS}(?:impl[ <]|type \w+(?:<[^>]*>)? (?:=|struct|interface))"
    r"|(?:public|private|protected|internal) [\w<>\[\],.? ]+\("
    r"|(?:describe|it|test)\([\"'`]|@test |(?i:create (?:or replace )?(?:table|view|function|index) ))"
    r"|[\w:-]++ ?\(\) ?\{|(?:export )?const \w+ = (?:async )?\([^)]*\)[^=]*=>"
)
_METHOD = re.compile(r"\s++(?:async )?(?!(?:if|for|while|switch|catch|return)\b)\w++\([^()]*\)(?:: [^={]+)? \{$")
_IMPORTS = re.compile(r'(?:import|from \S+ import|use|using|#include) |\} from |\t(?:\w+ )?"[\w./-]+"\r?$')
_CLOSES = re.compile(r"\s*(?:[})\]]|end\b)")


def definitions(lines: Sequence[str], paths: Iterable[str]) -> list[Part]:
    """The definitions in `lines`, which come from the files at `paths`, in order."""
    extensions = (path.rpartition(".")[2].lower() for path in paths)
    grammars = Counter(_GRAMMARS[extension] for extension in extensions if extension in _GRAMMARS)
    root = None
    if grammars:
        commonest, _ = grammars.most_common(1)[0]
        root = _parse("\n".join([*lines, ""]), _language(*commonest))

    found = {part.title: part for part in _by_look(lines)}
    if root:
        # In a sound file, what only looks like a definition is inside a string or a function. Tests are the exception.
        found = {at: part for at, part in found.items() if root.has_error or _is_test(lines[at])}
        found |= {part.title: part for part in _by_grammar(root, lines)}
    return sorted(found.values())


def defines(line: str) -> bool:
    return len(line) < 400 and bool(_DEFINES.match(line) or _METHOD.match(line))


def imports(lines: Sequence[str]) -> list[int]:
    return [at for at, line in enumerate(lines[:_IMPORTS_WITHIN]) if _IMPORTS.match(line)]


def _is_test(line: str) -> bool:
    return line.lstrip().startswith(("describe(", "it(", "test("))


@cache
def _language(module: str, function: str) -> "Language":
    from tree_sitter import Language

    return Language(getattr(import_module(f"tree_sitter_{module}"), function)())


def _parse(text: str, language: "Language") -> "Node | None":
    """The parser reports no measure of its work but time. That is safe here, as an outline is made once and pinned."""
    from tree_sitter import Parser

    if len(text) > _MOST_PARSED:
        return None
    if any(len(_OPERATOR.findall(each)) > _MOST_OPERATORS for each in _STATEMENT_END.split(text) if len(each) > 400):
        return None
    data = text.encode(errors="replace")
    end = thread_time() + _SECONDS + _SECONDS_A_BYTE * len(data)
    try:
        tree = Parser(language).parse(
            lambda at, _: data[at : at + 4096], progress_callback=lambda *_: thread_time() > end
        )
    except ValueError:  # How some versions report that it was stopped.
        return None
    return tree.root_node if tree else None


def _by_grammar(root: "Node", lines: Sequence[str]) -> Iterator[Part]:
    stack = [(child, 0) for child in root.named_children]
    while stack:
        node, depth = stack.pop()
        role = _role(node.type)
        if role == "value" and (value := node.child_by_field_name("value")) and value.type in _FUNCTION_VALUES:
            role = "leaf"
        if role in ("scope", "leaf") and not node.has_error and (part := _part(node, depth, lines)):
            yield part
        if role == "shell" or (role == "scope" and depth + 1 < _DEEPEST):
            inner_depth = depth + 1 if role == "scope" else depth
            stack += [(child, inner_depth) for child in node.named_children]


@cache
def _role(node_type: str) -> str:
    if node_type in ("variable_declarator", "public_field_definition", "field_definition"):
        return "value"
    roles = (("scope", _SCOPES), ("leaf", _LEAVES), ("shell", _SHELLS))
    return next((role for role, types in roles if types.fullmatch(node_type)), "")


def _part(node: "Node", depth: int, lines: Sequence[str]) -> Part | None:
    name = node.child_by_field_name("name") or node.child_by_field_name("declarator") or node
    title = name.start_point[0]
    if title >= len(lines) or _is_statement(lines[title]):
        return None
    decorated = node.parent if node.parent and node.parent.type == "decorated_definition" else node
    end_line, end_column = node.end_point
    last = end_line if end_column else end_line - 1
    return Part(decorated.start_point[0], max(title, min(last, len(lines) - 1)), title, depth)


def _is_statement(line: str) -> bool:
    """Cut off from its function, `if (ready) {` can parse as a method."""
    return line.lstrip(" \t}").startswith(("if ", "if(", "for ", "while ", "switch ", "catch ", "else "))


def _by_look(lines: Sequence[str]) -> Iterator[Part]:
    """A definition runs until a line that is indented no further, and takes that line in if it closes a block."""
    opened: list[tuple[int, int]] = []
    last = 0
    for at, line in enumerate(lines):
        text = line.lstrip()
        if not text:
            continue
        indent = len(line) - len(text)
        continues = text[0] in "{)" and text.rstrip().endswith(("{", ":"))  # The end of a long signature.
        while opened and indent <= opened[-1][1] and not continues:
            first, its_indent = opened.pop()
            yield Part(first, at if indent == its_indent and _CLOSES.match(line) else last, first, len(opened))
        if defines(line):
            opened.append((at, indent))
        last = at
    for depth, (first, _) in enumerate(opened):
        yield Part(first, last, first, depth)
