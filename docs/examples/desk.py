"""A desk for many staff, which tells them of approvals that come after their turn.

Run it with `uvicorn desk:app` behind a proxy that signs people in, and sets the
header Staff to the id that the business system has for them (`on_behalf_of`).
"""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated

from bailinghub import AsyncClient, Error
from bailinghub.openai import arun
from fastapi import Body, FastAPI, Header
from openai import AsyncOpenAI

Staff = Annotated[str, Header()]
Text = Annotated[str, Body(embed=True)]
hub, llm, HUB = AsyncClient(), AsyncOpenAI(), os.environ["BAILINGHUB_HUB_URL"]
tell = print  # Your chat or mail goes here.


async def announce() -> None:
    async for call in hub.watch(resume=True):
        tell(call.conversation, news := f"{call.tool}: {call.state}")
        with suppress(Error):  # The call is then announced again after a restart.
            await hub.notify(call, news)


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with hub:
        watcher = asyncio.create_task(announce())
        yield
        watcher.cancel()


app = FastAPI(lifespan=lifespan)


@app.post("/login")
async def begin(staff: Staff) -> dict[str, str]:
    login = await hub.begin_login(staff, hub=HUB, app="shop", workspace="orders")
    return {"id": login.login_id, "url": login.url}


@app.post("/login/{id}")
async def finish(staff: Staff, id: str, address: Text) -> str:
    return (await hub.finish_login(id, address, expect_identity=staff)).name


@app.put("/tickets/{ticket}/messages/{id}")
async def chat(staff: Staff, ticket: int, id: str, text: Text) -> str:
    key = await hub.key(staff)
    async with hub.turn(f"{staff}/{ticket}", id, text, scope=key) as turn:
        return (await arun(turn, llm, model="gpt-4.1", checkpoints="checkpoints")).text
