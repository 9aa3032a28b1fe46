"""A streaming chat backend that remembers each user across their chats.

With `backbrief dev` running and OPENAI_API_KEY set:

    uvicorn --app-dir examples chat_backend:app
    curl -N localhost:8000/chats/1 -H 'X-User: ana' --json '{"text": "I am allergic to shellfish"}'
    curl -N localhost:8000/chats/2 -H 'X-User: ana' --json '{"text": "Suggest a dinner"}'
"""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated

from agents import Agent, SQLiteSession
from fastapi import Depends, FastAPI, Header, Path
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from backbrief import Client, Memory


@dataclass(frozen=True)
class User:
    id: str

    @property
    def space(self) -> str:
        return f"user_{self.id}"


def signed_in(x_user: Annotated[str, Header(min_length=1, max_length=100)]) -> User:
    """Stands in for your authentication: whoever can set this header can read that user's memory."""
    return User(x_user)


CurrentUser = Annotated[User, Depends(signed_in)]

client = Client()
memory = Memory(space=lambda user: user.space, client=client)
agent = Agent[User](name="assistant", instructions="You are a helpful assistant.", tools=memory.tools())
sessions: dict[User, dict[str, SQLiteSession]] = {}  # each chat's own history, kept in this process


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    yield
    await memory.flush()  # a server that a signal stops may never reach Python's exit handlers


app = FastAPI(lifespan=lifespan)


class Message(BaseModel):
    text: str = Field(min_length=1)


class Rating(BaseModel):
    score: float = Field(ge=0, le=10)
    comment: str | None = None


@app.post("/chats/{chat}")
async def send_message(chat: str, message: Message, user: CurrentUser) -> StreamingResponse:
    """Streams the answer as server-sent events. The last one holds the id to rate it by."""
    chats = sessions.setdefault(user, {})
    if chat not in chats:
        chats[chat] = SQLiteSession(chat)

    async def events() -> AsyncIterator[str]:
        result = memory.run_streamed(agent, message.text, context=user, session=chats[chat])
        async for event in result.stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                yield f"data: {json.dumps({'text': event.data.delta})}\n\n"
        yield f"data: {json.dumps({'run_id': memory.run_id(result)})}\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


@app.post("/runs/{run_id}/rating", status_code=204)
async def rate(
    run_id: Annotated[str, Path(pattern="^[0-9a-f]{32}$")], rating: Rating, user: CurrentUser
) -> None:
    await memory.feedback(user, run_id, rating.score, rating.comment)


@app.delete("/me", status_code=204)
async def forget_me(user: CurrentUser) -> None:
    for session in sessions.pop(user, {}).values():
        session.close()
    await client.space(user.space).forget()
