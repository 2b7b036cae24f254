import os

import pytest
from scripted_model import ScriptedModel

# No library may report to its maker, and no test may find a real provider's key.
os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_API_KEY": "scripted",
    "ANTHROPIC_API_KEY": "scripted",
}


@pytest.fixture
def sandbox(bailinghub_sandbox):
    return bailinghub_sandbox


@pytest.fixture
def hub(sandbox):
    return sandbox.client


@pytest.fixture
def two_systems(sandbox):
    return [sandbox.key, sandbox.login("warehouse", app="warehouse", workspace="stock")]


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel() as scripted:
        monkeypatch.setenv("OPENAI_BASE_URL", scripted.url + "/v1")
        monkeypatch.setenv("OPENAI_API_BASE", scripted.url + "/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", scripted.url)
        yield scripted
