import importlib
import sys

import pytest

import infold


@pytest.mark.parametrize(
    ("adapter", "framework"),
    [("langchain", "langchain"), ("litellm", "litellm"), ("pydantic_ai", "pydantic_ai"), ("openai_agents", "agents")],
)
def test_a_missing_framework_names_its_extra(adapter, framework, monkeypatch):
    for name in [framework, *(name for name in sys.modules if name.startswith(framework + "."))]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"infold.integrations.{adapter}", raising=False)
    with pytest.raises(ImportError, match=rf"pip install '\.\[{adapter.replace('_', '-')}\]'") as raised:
        importlib.import_module(f"infold.integrations.{adapter}")
    assert isinstance(raised.value, infold.InfoldError)
