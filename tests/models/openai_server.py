"""A loopback server that speaks OpenAI's streaming API for any generator."""

import asyncio
import json
from contextlib import aclosing, asynccontextmanager

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, StreamingResponse

from manyhop.engine.models.protocols import Generation


def application(generator, bodies, status):
    app = FastAPI()

    @app.get("/v1/models")
    async def models():
        return {"data": [{"id": "served", "max_model_len": await generator.context_tokens()}]}

    @app.post("/v1/completions")
    @app.post("/v1/chat/completions")
    async def complete(request: Request):
        body = await request.json()
        bodies.append(body | {"authorization": request.headers.get("authorization")})
        if status != 200:
            return JSONResponse({"error": {"message": "no such luck"}}, status)
        return StreamingResponse(events(generator, body), media_type="text/event-stream")

    return app


async def events(generator, body):
    request = Generation(
        prompt=body.get("prompt") or body["messages"],
        max_tokens=body["max_tokens"],
        regex=body.get("structured_outputs", {}).get("regex"),
        temperature=body["temperature"],
        seed=body.get("seed"),
    )
    async with aclosing(generator.generate(request)) as pieces:
        async for piece in pieces:
            if "prompt" in body:
                choice = {"text": piece.text, "logprobs": {"token_logprobs": [piece.logprob]}}
            else:
                logprobs = {"content": [{"logprob": piece.logprob}]}
                choice = {"delta": {"content": piece.text}, "logprobs": logprobs}
            yield f"data: {json.dumps({'choices': [choice | {'finish_reason': piece.finish}]})}\n\n"
    usage = {"prompt_tokens": piece.prompt_tokens, "completion_tokens": piece.completion_tokens}
    yield f"data: {json.dumps({'choices': [], 'usage': usage})}\n\ndata: [DONE]\n\n"


@asynccontextmanager
async def openai_server(generator, status=200):
    """Yields the base URL, and a list that collects the requests' bodies."""
    bodies = []
    config = uvicorn.Config(
        application(generator, bodies, status), port=0, log_level="critical", lifespan="off"
    )
    server = uvicorn.Server(config)
    task = asyncio.create_task(server.serve())
    while not server.started and not task.done():
        await asyncio.sleep(0.01)
    try:
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}/v1", bodies
    finally:
        server.should_exit = True
        await task
