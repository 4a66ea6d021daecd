"""`make docs`: writes the pages that list every flag and field, from the code's descriptions."""

import json
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, get_args

import typer
from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import models_json_schema

from dragoman.service.api.app import ROUTERS
from dragoman.service.api.fields import FileOrJson
from dragoman.service.api.protocols import native
from dragoman.service.api.responses import EVENT_NAMES
from dragoman.service.api.route_class import ProtocolRoute
from dragoman.service.cli.main import app
from dragoman.service.schema.results import FileReply, Problem
from dragoman.service.settings import Settings, group_of

Schema = dict[str, Any]  # A JSON Schema.
Row = Sequence[str | None]

DOCS = Path(__file__).parents[1] / "docs"
NOTE = "<!-- `make docs` writes this page. Edit the descriptions in the code, and run it again. -->"
BOUNDS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "maxLength": "up to {} characters",
    "maxItems": "up to {} items",
    "maxProperties": "up to {} entries",
}
TYPE_NAMES = {"array": "list", "binary": "file", "base64url": "string", "date-time": "timestamp"}
# An object that has this many fields of an earlier one refers to it, rather than repeating them.
MANY_SHARED = 5

SETTINGS_INTRO = """These are the flags of `dragoman serve`. Each is also an environment variable,
so `--max-beams` is `DRAGOMAN_MAX_BEAMS`, and a key in the `--config` file. Repeat a flag to give a
list, and put `--no-` before a switch to turn it off. [Operations](operations.md#settings) has an
example, and says which source wins."""
FURTHER_READING = {
    "General": "[logs](operations.md#logs-metrics-and-traces)",
    "Models": "[the default models](models.md#the-default), "
    "[your own model](models.md#your-own-model), [picking by pair](models.md#picking-by-pair), "
    "[many languages](models.md#many-languages) and [their memory](models.md#memory)",
    "Network": "[HTTPS](operations.md#https), [proxies](operations.md#behind-a-proxy), "
    "[workers](operations.md#several-http-processes) and "
    "[servers without keys](operations.md#without-keys)",
    "Keys": "[named keys](teams.md#named-keys) and [quotas](teams.md#usage-and-quotas)",
    "Storage": "[the database](teams.md#the-database) and [jobs](teams.md#jobs)",
    "Engine": "[int8 on the CPU](architecture.md#int8-on-the-cpu) and "
    "[a GPU's memory](gpu.md#memory)",
    "Limits": "[how limits are applied, and the fixed ones](operations.md#limits)",
    "Timeouts": "[health and shutdown](operations.md#health-and-shutdown)",
}
COMMANDS_INTRO = """These are the arguments and flags of each `dragoman` command, as its `--help`
shows them. A boolean flag takes no value, and a list is given by repeating its flag. The flags of
`dragoman serve` are under [Settings](settings.md), and `dragoman --version` prints the version."""
FIELDS_INTRO = """These are the fields of Dragoman's own API. The [API page](api.md) explains the
routes with examples, and a running server has the same descriptions at `/docs` and `/openapi.json`.
A request with an unknown field is refused."""


def paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)


def table(header: Sequence[str], rows: Iterable[Row]) -> str:
    """Returns a Markdown table. Each row starts with a name, and must end with its description."""
    lines = [f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
    for row in rows:
        if not (row[-1] or "").endswith("."):
            raise ValueError(f"Describe {row[0]} in the code, in a sentence; then run `make docs`.")
        cells = (" ".join((cell or "").split()).replace("|", r"\|") for cell in row)
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def as_code(values: Iterable[object]) -> str:
    return ", ".join(f"`{one if isinstance(one, str) else json.dumps(one)}`" for one in values)


def as_link(name: str) -> str:
    return f"[{name}](#{name.lower()})"


def flag_of(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def type_of(schema: Schema) -> str:
    """Returns the values that a schema allows, in words and with their bounds."""
    if "$ref" in schema:
        return as_link(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return " or ".join(type_of(one) for one in schema["anyOf"] if one.get("type") != "null")
    if "enum" in schema or "const" in schema:
        return as_code(schema.get("enum") or [schema["const"]])
    kind: str = schema.get("format") or schema["type"]
    kind = TYPE_NAMES.get(kind, kind)
    bounds = [words.format(f"{schema[key]:,}") for key, words in BOUNDS.items() if key in schema]
    if "minimum" in schema and "maximum" in schema:
        bounds = [f"{schema['minimum']:,} to {schema['maximum']:,}"]
    bounded = f"{kind} ({', '.join(bounds)})" if bounds else kind
    return f"{bounded} of {type_of(schema['items'])}" if "items" in schema else bounded


def default_of(value: object) -> str:
    """Returns a default as code, or nothing if it only means that nothing was given."""
    return "" if value in (None, "", []) else as_code([value])


def settings_page() -> Iterator[str]:
    yield from ("# Settings", paragraph(SETTINGS_INTRO))
    schemas = Settings.model_json_schema()["properties"]
    for group, names in groupby(schemas, group_of):
        yield from (f"## {group}", paragraph(f"See also {FURTHER_READING[group]}."))
        rows = [field_row(flag_of(name), schemas[name]) for name in names]
        yield table(["Flag", "Type", "Default", "Meaning"], rows)


def field_row(name: str, schema: Schema, is_required: bool = False) -> Row:
    default = "required" if is_required else default_of(schema.get("default"))
    return [as_code([name]), type_of(schema), default, schema.get("description")]


def commands_page() -> Iterator[str]:
    yield from ("# Commands", paragraph(COMMANDS_INTRO))
    program: Any = typer.main.get_command(app)
    for name, command in program.commands.items():
        if name == "serve":
            continue
        yield from (f"## dragoman {name}", paragraph(command.help))
        own = [parameter for parameter in command.params if not is_setting(parameter)]
        for panel, parameters in groupby(own, lambda parameter: parameter.rich_help_panel):
            if panel:
                yield f"### {panel}"
            yield table(["Flag", "Type", "Default", "Meaning"], map(parameter_row, parameters))
        if shared := [flag_of(one.name) for one in command.params if is_setting(one)]:
            yield paragraph(f"It also takes these [settings](settings.md): {as_code(shared)}.")


def is_setting(parameter: Any) -> bool:
    """Whether a command's flag is one of the server's settings, rather than its namesake."""
    field = Settings.model_fields.get(parameter.name)
    return field is not None and field.description == parameter.help


def parameter_row(parameter: Any) -> Row:
    is_flag = parameter.param_type_name == "option"
    names = [*parameter.opts, *parameter.secondary_opts] if is_flag else [parameter.name.upper()]
    value = type_of(schema_of(parameter))
    default = f"`${parameter.envvar}`" if parameter.envvar else default_of(parameter.default)
    return [as_code(names), value, "required" if parameter.required else default, parameter.help]


def schema_of(parameter: Any) -> Schema:
    """Returns the schema of a command's parameter."""
    bounds = {"minimum": parameter.min, "maximum": parameter.max}
    given = {key: bound for key, bound in bounds.items() if bound is not None}
    return TypeAdapter(parameter.type_descriptor.annotation).json_schema() | given


def fields_page() -> Iterator[str]:
    yield from ("# Fields", paragraph(FIELDS_INTRO), "## Routes")
    routes = [
        route
        for router in ROUTERS
        for route in router.routes
        if isinstance(route, ProtocolRoute) and route.tags == native.router.tags
    ]
    yield table(["Route", "Request", "Reply", "Purpose"], map(route_row, routes))
    events = ", ".join(f"`{name}` ({as_link(one.__name__)})" for one, name in EVENT_NAMES.items())
    yield paragraph(
        f"A stream sends the events {events}. It ends with `done` ({as_link('Reply')}, or "
        f"{as_link('FileReply')} for a file) or with `error`. "
        f"Every error is a {as_link('Problem')}."
    )
    requests = schemas_of(model for route in routes for model in bodies_of(route))
    replied = [route.response_model for route in routes if route.response_model]
    replies = schemas_of([*replied, *EVENT_NAMES, FileReply, Problem])
    yield "## Requests"
    yield from object_sections(requests, are_requests=True)
    yield "## Replies"
    only_replies = {name: one for name, one in replies.items() if name not in requests}
    yield from object_sections(only_replies, are_requests=False)


def route_row(route: ProtocolRoute) -> Row:
    [method] = route.methods or set()
    request = " or ".join(as_link(model.__name__) for model in bodies_of(route))
    reply = as_link(route.response_model.__name__) if route.response_model else ""
    return [f"`{method} {route.path}`", request, reply, route.description.partition("\n\n")[0]]


def bodies_of(route: ProtocolRoute) -> list[type[BaseModel]]:
    """Returns the models of the bodies that a route takes."""
    if route.model and issubclass(route.model, FileOrJson):
        return [route.model.json_shape, route.model]
    return [route.model] if route.model else []


def schemas_of(models: Iterable[type[BaseModel]]) -> dict[str, Schema]:
    """Returns the schemas of these models by name, each followed by those that it contains."""
    found: dict[str, type[BaseModel]] = {}

    def visit(kind: Any) -> None:
        if arguments := get_args(kind):
            for argument in arguments:
                visit(argument)
        elif isinstance(kind, type) and issubclass(kind, BaseModel) and kind.__name__ not in found:
            found[kind.__name__] = kind
            for field in kind.model_fields.values():
                visit(field.annotation)

    for model in models:
        visit(model)
    _, document = models_json_schema([(model, "validation") for model in found.values()])
    return {name: document["$defs"][name] for name in found}


def object_sections(schemas: dict[str, Schema], are_requests: bool) -> Iterator[str]:
    """Yields a heading and a table for each object. Only a request's fields have defaults."""
    listed: dict[str, dict[str, Row]] = {}  # The rows in each earlier object's table.
    for name, schema in schemas.items():
        yield f"### {name}"
        if "description" in schema:
            yield paragraph(schema["description"])
        rows = {
            field: field_row(field, one, field in schema.get("required", ()))
            for field, one in schema["properties"].items()
        }
        for other, other_rows in listed.items():
            shared = [field for field, row in rows.items() if other_rows.get(field) == row]
            if len(shared) >= MANY_SHARED:
                yield paragraph(f"It shares these fields with {as_link(other)}: {as_code(shared)}.")
                rows = {field: row for field, row in rows.items() if field not in shared}
        listed[name] = rows
        if are_requests:
            yield table(["Field", "Type", "Default", "Meaning"], rows.values())
        else:
            yield table(["Field", "Type", "Meaning"], ([*row[:2], row[3]] for row in rows.values()))


PAGES: dict[str, Callable[[], Iterator[str]]] = {
    "settings.md": settings_page,
    "commands.md": commands_page,
    "fields.md": fields_page,
}


def render(name: str) -> str:
    """Returns a page as the code gives it."""
    return "\n\n".join([NOTE, *PAGES[name]()]) + "\n"


def main() -> None:
    for name in PAGES:
        (DOCS / name).write_text(render(name), "utf-8")


if __name__ == "__main__":
    main()
