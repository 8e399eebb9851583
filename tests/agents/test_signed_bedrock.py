"""`infold wrap claude` on Bedrock with AWS signatures. boto3 signs in Claude Code's place, and every key is a dummy."""

import asyncio
import json
import sys
from contextlib import closing

import boto3
import pytest
from aiohttp import web
from botocore.exceptions import ClientError
from support import bedrock
from support.dialects import MESSAGES, results_in
from support.samples import rows

from infold import settings
from infold.agents.catalogue import AGENTS
from infold.agents.summary import Summary
from infold.agents.wrap import prepared
from infold.errors import InfoldError
from infold.store import open_store

KEY = "AKIDCLIENT"


@pytest.fixture(autouse=True)
def on_bedrock(fake, provider, monkeypatch):
    async def answer(request):
        return web.json_response(MESSAGES.reply())

    bedrock.verifying(provider, answer)
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", provider.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", bedrock.SECRETS[KEY])


def wrapped(its_settings):
    return prepared(AGENTS["claude"], "claude", ["--settings", json.dumps(its_settings)], settings.load(), Summary())


def invoke(url, result):
    client = boto3.Session().client("bedrock-runtime", "us-east-1", endpoint_url=url)
    client.invoke_model(modelId="us.anthropic.claude-sonnet-4-5", body=json.dumps(MESSAGES.request(result)))


async def test_requests_are_folded_and_signed_anew_for_this_run_alone(provider):
    async with wrapped({"env": {"AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": KEY}}) as launch:
        url = launch.env["ANTHROPIC_BEDROCK_BASE_URL"]
        await asyncio.to_thread(invoke, url, rows(200))
        with pytest.raises(ClientError, match="401"):
            await asyncio.to_thread(invoke, url.partition("/t/")[0], "Hi")
    [got] = provider.received
    assert got.target == "/model/us.anthropic.claude-sonnet-4-5/invoke"
    assert bedrock.signer_of(got) == KEY
    assert len(results_in(MESSAGES, got.body)[0]) < len(rows(200))
    with closing(open_store(settings.load())) as store:
        assert [row.status for row in store.rows()] == [200]


@pytest.mark.parametrize(
    ("its_settings", "shell", "cause"),
    [
        ({"env": {"AWS_PROFILE": "work"}}, {}, "lacks the AWS_PROFILE of its settings"),
        ({"awsCredentialExport": "get-keys"}, {}, "awsCredentialExport"),
        ({"awsAuthRefresh": "aws sso login"}, {}, "awsAuthRefresh"),
        ({}, {"AWS_PROFILE": "work"}, "both AWS_PROFILE and AWS_ACCESS_KEY_ID"),
        ({}, {"AWS_ACCESS_KEY_ID": ""}, "no AWS credentials"),
        ({}, {"ANTHROPIC_BEDROCK_BASE_URL": ""}, "ANTHROPIC_BEDROCK_BASE_URL is not set"),
    ],
)
async def test_a_run_that_cannot_be_signed_as_claude_code_would_is_refused(monkeypatch, its_settings, shell, cause):
    for name, value in shell.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InfoldError, match=f"{cause}.*--via hook"):
        async with wrapped(its_settings):
            pass


async def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore.session", None)
    with pytest.raises(InfoldError, match=r"pip install '\.\[bedrock\]'.*--via hook"):
        async with wrapped({}):
            pass
