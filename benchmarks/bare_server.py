"""The least that a FastAPI service costs: one route with a pydantic body, and the access log."""

import sys

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()


class Body(BaseModel):
    text: str
    target: str
    source: str | None = None
    beam_size: int | None = None


@app.post("/v1/translate")
async def translate(body: Body) -> Body:
    return body


@app.get("/readyz")
async def readyz() -> None:
    pass


if __name__ == "__main__":
    sys.stdout = sys.stderr  # Where its access log goes.
    uvicorn.run(app, port=int(sys.argv[sys.argv.index("--port") + 1]))
