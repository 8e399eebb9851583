import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
OPTIONAL = {"PIL", "agents", "botocore", "langchain", "langchain_core", "litellm", "psycopg", "pydantic_ai", "scipy"}


def imported(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module]
            yield from (name.partition(".")[0] for name in names)


def test_every_import_is_a_declared_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"]}
    installed = packages_distributions()
    modules = {name for file in ROOT.glob("src/**/*.py") for name in imported(file)}
    for module in modules - sys.stdlib_module_names - OPTIONAL - {"infold"}:
        assert declared & {name.lower().replace("_", "-") for name in installed.get(module, ())}, module
