"""OpenAI's protocol: chat completions that ask for a translation, and the list of models.

These are no chat models, so a request must say its languages in one of the ways of `_read_task`.
"""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from dragoman.service.api.errors import ErrorBody, ErrorFormat
from dragoman.service.api.protocols.prompts import (
    Chat,
    ChatTask,
    TextPair,
    holds_instruction,
    read_prompt,
)
from dragoman.service.api.responses import (
    TEXT,
    EventStream,
    EventWriter,
    add_warnings,
    encode_event,
    warnings_in,
)
from dragoman.service.api.route_class import KeyedCall, MeteredCall, ProtocolRoute, refuse_routes
from dragoman.service.errors import TranslationError, quoted
from dragoman.service.languages.tags import PIVOT, code_of, named_language, tag_of_name
from dragoman.service.registry.router import Router
from dragoman.service.schema.requests import TranslateRequest, build_request
from dragoman.service.schema.results import Delta, Problem, Reply

WORKING_FORM = (
    'Send the text alone as the user message, with "translation_options": {"source_lang": '
    '"English", "target_lang": "German"}.'
)
ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
# Fields that ask for more than a text, with the values that do not. Others are hints.
NOT_OFFERED: dict[str, tuple[JsonValue, ...]] = {
    "n": (1,),
    "logprobs": (False,),
    "tools": ([],),
    "functions": ([],),
    "modalities": (["text"],),
    "response_format": ({"type": "text"},),
}
NO_RETRY = {"x-should-retry": "false"}


class ChatFailure(BaseModel):
    message: str
    type: str
    param: None = None
    code: str


class OpenAIError(ErrorBody):
    error: ChatFailure

    @classmethod
    def of(cls, problem: Problem, status: int) -> Self:
        kind = ERROR_TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
        return cls(error=ChatFailure(message=problem.detail, type=kind, code=problem.code))


class OpenAIRoute(ProtocolRoute):
    errors = ErrorFormat(
        OpenAIError, code_headers={"quota_exceeded": NO_RETRY, "deadline_exceeded": NO_RETRY}
    )


router = APIRouter(route_class=OpenAIRoute, prefix="/v1", tags=["OpenAI"])


class LanguageCodes(BaseModel):
    """TranslateGemma's."""

    source_lang_code: str | None = None
    target_lang_code: str | None = None


class ChatPart(LanguageCodes):
    type: str
    text: str | None = None


class ChatMessage(BaseModel):
    role: str
    content: str | Annotated[list[ChatPart], Field(fail_fast=True)] | None = None

    @property
    def parts(self) -> list[ChatPart]:
        if isinstance(self.content, list):
            return self.content
        return [ChatPart(type="text", text=self.content or "")]

    @property
    def text(self) -> str:
        return "\n".join(part.text or "" for part in self.parts)


class TranslationOptions(BaseModel):
    """Qwen-MT's. Languages are English names or tags."""

    source_lang: str | None = None
    target_lang: str | None = None
    terms: list[TextPair] | None = Field(default=None, fail_fast=True, description="A glossary.")
    tm_list: list[TextPair] | None = Field(default=None, fail_fast=True, description="Examples.")


class StreamOptions(BaseModel):
    include_usage: bool | None = None


EXAMPLE: JsonValue = {"model": "en:de", "messages": [{"role": "user", "content": "Are you OK?"}]}


class ChatRequest(BaseModel):
    """`temperature`, `max_tokens` and unknown fields are ignored."""

    model_config = ConfigDict(extra="allow", json_schema_extra={"examples": [EXAMPLE]})

    model: str = Field(default="", description="A pair such as `en:de`, or a served model's name.")
    messages: list[ChatMessage] = Field(fail_fast=True)
    translation_options: TranslationOptions | None = None
    chat_template_kwargs: LanguageCodes | None = None
    logit_bias: dict[str, float] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None


class ChatAnswer(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str


class ChatChoice(BaseModel):
    index: int = 0
    message: ChatAnswer
    finish_reason: Literal["stop", "length"]


class ChatUsage(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


def _now() -> int:
    return int(time.time())


def _new_id() -> str:
    return f"chatcmpl-{secrets.token_hex(12)}"


class ChatCompletion(BaseModel):
    id: str = Field(default_factory=_new_id)
    object: Literal["chat.completion"] = "chat.completion"
    created: int = Field(default_factory=_now)
    model: str
    choices: list[ChatChoice]
    usage: ChatUsage


class ChatModel(BaseModel):
    """A model in the shape that OpenAI's clients expect."""

    id: str = Field(description="A model's name, or a pair such as `en:de`.")
    object: Literal["model"] = Field(
        default="model", description="A constant for OpenAI's clients."
    )
    created: int = Field(
        default=0, description="Always 0, as the server does not know a model's date."
    )
    owned_by: str = Field(default="dragoman", description="Always `dragoman`.")


def _refusal(cause: str) -> TranslationError:
    return TranslationError("invalid_request", f"{cause} {WORKING_FORM}")


def _is_served(name: str, served: Router) -> bool:
    return any(model.name == name for model in served.models)


def _pair_of(name: str, served: Router) -> tuple[str, str] | None:
    """Returns the languages of a model's name such as `en:de`, or None for any other name."""
    source, _, target = name.partition(":")
    if source and named_language(target) and not _is_served(name, served):
        with suppress(TranslationError):  # As for "llama3:8b".
            return tag_of_name(source), tag_of_name(target)
    return None


def _agreed(*names: str | None) -> str | None:
    """Returns the tag of the first language that is given, and refuses others that differ."""
    first, *others = [tag_of_name(name) for name in names if name and named_language(name)] or [""]
    if other := next((tag for tag in others if code_of(tag) != code_of(first)), None):
        message = f"The request names both {quoted(first)} and {quoted(other)} for one language."
        raise TranslationError("invalid_request", message)
    return first or None


def _read_task(fields: ChatRequest, pair: tuple[str, str] | None, max_texts: int) -> ChatTask:
    """Returns the last user message's texts, with their languages as tags.

    Those come from `translation_options`, TranslateGemma's codes, the model's `pair` or a prompt.
    """
    if not fields.messages or (last := fields.messages[-1]).role != "user":
        raise _refusal("The last message must be the user's.")
    if any(part.type != "text" or part.text is None for part in last.parts):
        raise _refusal("Only text is translated, and no image, sound or file.")
    options = fields.translation_options or TranslationOptions()
    codes = [*last.parts, fields.chat_template_kwargs or LanguageCodes()]
    named = {(one.source_lang_code, one.target_lang_code): None for one in codes}
    # TranslateGemma's part is all text. Elsewhere a tool may have put its prompt around that.
    is_bare = any(part.target_lang_code for part in last.parts)
    system = "\n".join(one.text for one in fields.messages if one.role in ("system", "developer"))
    prompted = None if is_bare else read_prompt(Chat(system, last.text, max_texts))
    named[options.source_lang, options.target_lang] = None
    if not (prompted or any(target for _, target in named)) and holds_instruction(last.text):
        raise _refusal("This is no chat model, and the message seems to hold an instruction.")

    task = prompted or ChatTask([last.text])
    pairs = [*named, (task.source, task.target), pair or (None, None)]
    source, target = (_agreed(*names) for names in zip(*pairs, strict=True))
    if target is None:
        raise _refusal("This is no chat model, and the request names no target language.")
    terms = [*((term.source, term.target) for term in options.terms or ()), *task.terms]
    return task._replace(source=source, target=target, terms=terms)


def _build_request(
    fields: ChatRequest, task: ChatTask, is_served: bool, is_pair: bool
) -> TranslateRequest:
    for name, harmless in NOT_OFFERED.items():
        if getattr(fields, name, None) not in (None, *harmless):
            raise TranslationError("invalid_request", f"{name} is not offered; leave it out.")
    if fields.logit_bias and not (is_served or is_pair):
        message = "logit_bias holds one model's token ids, so model must be one in /v1/models."
        raise TranslationError("invalid_request", message)
    glossary: dict[str, str] = {}
    for term, translation in task.terms:  # The first counts. An empty translation keeps the term.
        glossary.setdefault(term.strip(), translation.strip() or term.strip())
    examples = fields.translation_options and fields.translation_options.tm_list
    return build_request(
        text=task.texts,
        source=task.source,
        target=task.target,
        model=fields.model if is_served else None,
        partial=task.is_partial,
        glossary=glossary,
        examples=[one.model_dump() for one in examples or ()],
        logit_bias=fields.logit_bias or {},
    )


def _complete(reply: Reply, task: ChatTask, model: str) -> ChatCompletion:
    """Returns the completion, or raises the first text's refusal if all of them were refused."""
    found, usage = reply.translations, reply.usage
    if found and all(one.error for one in found) and (problem := found[0].error):
        raise TranslationError(problem.code, problem.detail)
    texts = [text if one.error else one.text for one, text in zip(found, task.texts, strict=True)]
    choice = ChatChoice(
        message=ChatAnswer(content=task.join(texts)),
        finish_reason="length" if any(one.finish_reason == "length" for one in found) else "stop",
    )
    counts = ChatUsage(
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        total_tokens=usage.input_tokens + usage.output_tokens,
    )
    return ChatCompletion(model=model, choices=[choice], usage=counts)


class ChunkWriter(EventWriter):
    """Writes a completion in chunks: its first text as it settles, and any others at the end."""

    def __init__(self, task: ChatTask, model: str, includes_usage: bool) -> None:
        self._task, self._model, self._includes_usage = task, model, includes_usage
        self._head = {"id": _new_id(), "object": "chat.completion.chunk", "created": _now()}
        self._has_role = False
        self._sent = 0  # Characters of the content.

    def settled(self, events: Sequence[BaseModel]) -> bytes:
        grown = [one.text for one in events if isinstance(one, Delta) and one.index == 0]
        return self._add(self._task.join(["".join(grown)]) if self._task.is_streamed else "")

    def done(self, reply: BaseModel) -> bytes:
        assert isinstance(reply, Reply)
        whole = _complete(reply, self._task, self._model)
        [choice] = whole.choices
        rest = self._add(choice.message.content[self._sent :])
        chunks = [self._chunk({}, choice.finish_reason)]
        if self._includes_usage:
            chunks.append(self._chunk({}) | {"choices": [], "usage": whole.usage})
        if warnings := warnings_in(reply.translations):
            chunks[-1]["warnings"] = warnings
        return b"".join([rest, *map(encode_event, chunks), b"data: [DONE]\n\n"])

    def failed(self, problem: Problem) -> bytes:
        return encode_event(OpenAIError.of(problem, problem.status))

    def _add(self, content: str) -> bytes:
        deltas = [] if self._has_role else [{"role": "assistant", "content": ""}]
        deltas += [{"content": content}] if content else []
        self._has_role, self._sent = True, self._sent + len(content)
        return b"".join(encode_event(self._chunk(delta)) for delta in deltas)

    def _chunk(self, delta: dict[str, str], finish_reason: str | None = None) -> dict[str, Any]:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._head | {"model": self._model, "choices": [choice]}


@router.post(
    "/chat/completions",
    response_model=ChatCompletion,
    responses={200: {"content": {"text/event-stream": {"schema": {"properties": {"data": TEXT}}}}}},
)
async def complete_chat(
    call: MeteredCall, fields: ChatRequest, response: Response
) -> ChatCompletion | Response:
    """Translates the last user message."""
    pipeline, served = call.pipeline, call.pipeline.router
    is_served, pair = _is_served(fields.model, served), _pair_of(fields.model, served)
    task = _read_task(fields, pair, pipeline.settings.max_texts)
    request = _build_request(fields, task, is_served, is_pair=pair is not None)
    # A name that is not ours is replaced by one that asks for the same.
    model = fields.model if is_served or pair else f"{task.source or 'auto'}:{task.target}"
    if fields.stream:
        includes_usage = bool(fields.stream_options and fields.stream_options.include_usage)
        writer = ChunkWriter(task, model, includes_usage)
        return EventStream(pipeline.stream(request, call.tenant), writer)
    reply = await pipeline.translate(request, call.tenant)
    add_warnings(response, warnings_in(reply.translations))
    return _complete(reply, task, model)


def list_chat_models(served: Router) -> list[ChatModel]:
    """Returns the models, and a choice of pairs: all of them could be 40,000."""
    pairs = [(source, target) for source, targets in served.targets.items() for target in targets]
    chosen = {pair for pair in pairs if PIVOT in pair} | {("auto", target) for _, target in pairs}
    names = [*(model.name for model in served.models), *sorted(map(":".join, chosen))]
    return [ChatModel(id=name) for name in names]


@router.get("/models/{name:path}")
async def get_model(call: KeyedCall, name: str) -> ChatModel:
    """A served model, or a pair such as `en:de`."""
    served = call.pipeline.router
    if pair := _pair_of(name, served):
        source, target = pair
        if served.legs(source, target) if named_language(source) else served.sources_of(target):
            return ChatModel(id=name)
    elif _is_served(name, served):
        return ChatModel(id=name)
    raise TranslationError("not_found", f"{quoted(name)} is not served; see /v1/models.")


refuse_routes(
    router,
    ["/completions", "/responses", "/embeddings"],
    "Of OpenAI's API we offer /v1/chat/completions and /v1/models.",
)
