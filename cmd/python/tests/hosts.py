"""One host for each adapter. Each imports its library only when it is chosen."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path

import bailinghub


@dataclass
class Job:
    keys: list
    folder: Path
    conversation: str = "c"
    turn: str = "1"
    message: str = "Please"
    options: dict = field(default_factory=dict)

    def blocking(self, run, *args, **options):
        with bailinghub.Client() as hub, self.start(hub) as turn:
            return run(turn, *args, **options, **self.options)

    def awaiting(self, run, *args, **options):
        async def main():
            async with bailinghub.AsyncClient() as hub, self.start(hub) as turn:
                return await run(turn, *args, **options, **self.options)

        return asyncio.run(main())

    def start(self, hub):
        return hub.turn(self.conversation, self.turn, self.message, scope=self.keys)


def openai_blocking(job):
    from bailinghub.openai import OpenAI, run

    return job.blocking(run, OpenAI(), model="m", checkpoints=job.folder)


def openai_async(job):
    from bailinghub.openai import AsyncOpenAI, arun

    return job.awaiting(arun, AsyncOpenAI(), model="m", checkpoints=job.folder)


def anthropic_blocking(job):
    from bailinghub.anthropic import Anthropic, run

    return job.blocking(run, Anthropic(), model="m", checkpoints=job.folder)


def anthropic_async(job):
    from bailinghub.anthropic import AsyncAnthropic, arun

    return job.awaiting(arun, AsyncAnthropic(), model="m", checkpoints=job.folder)


def agents_sdk(job, **agent):
    from agents import OpenAIResponsesModel
    from openai import AsyncOpenAI

    from bailinghub.agents import BusinessAgent, arun

    model = OpenAIResponsesModel("m", AsyncOpenAI())
    return job.awaiting(
        arun, BusinessAgent("desk", model=model, **agent), checkpoints=job.folder
    )


def graph(job, streaming=False, middleware=(), **agent):
    import httpx
    from file_saver import FileSaver
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    from bailinghub.langgraph import BusinessTools

    model = ChatOpenAI(
        model="m", streaming=streaming, http_async_client=httpx.AsyncClient()
    )
    saver = FileSaver(job.folder / f"{job.conversation}.pickle")
    return create_agent(
        model, middleware=[BusinessTools(), *middleware], checkpointer=saver, **agent
    )


def langgraph_blocking(job, **agent):
    from bailinghub.langgraph import run

    return job.blocking(run, graph(job, **agent))


def langgraph_async(job):
    from bailinghub.langgraph import arun

    return job.awaiting(arun, graph(job, streaming=True))


SDKS = [openai_blocking, openai_async, anthropic_blocking, anthropic_async, agents_sdk]
GRAPHS = [langgraph_blocking, langgraph_async]
ALL = SDKS + GRAPHS
