"""DeepL's protocol for text."""

from collections import Counter
from functools import partial

from fastapi import FastAPI, Request, Response

from dragoman.service.api.adapter import Adapter, reply
from dragoman.service.api.fields import Fields
from dragoman.service.api.intake import Intake
from dragoman.service.api.keys import Keys, from_header
from dragoman.service.api.parsing import Parser
from dragoman.service.api.problems import Problem
from dragoman.service.errors import TranslationError
from dragoman.service.formats.tags import TagRules, render_html, render_xml
from dragoman.service.languages import language_of, name_of
from dragoman.service.schema import build_request
from dragoman.service.translator import AsyncTranslator, Texts

NO_LIMIT = 10**12  # Clients read 0 and -1 as used up.
SPLITS = {"1": "sentences", "0": "lines", "nonewlines": "paragraphs"}
# DeepL's clients refuse a bare EN or PT as a target.
VARIANTS = {"en": ["en-GB", "en-US"], "pt": ["pt-BR", "pt-PT"], "zh": ["zh", "zh-Hans"]}
GLOSSARIES = "Stored glossaries are not offered; send glossary to /v1/translate instead."
DOCUMENTS = "Documents are not offered here; send files to /v1/translate/file instead."
# Fields that would change the translation. The others that we lack are hints, and are ignored.
REFUSED = {
    "glossary_id": GLOSSARIES,
    "glossary_ids": GLOSSARIES,
    "style_id": "Style rules are not offered; leave out style_id.",
    "translation_memory_id": "Translation memories are not offered; leave out that field.",
    "custom_instructions": "These models take no instructions; leave out custom_instructions.",
}


def _write_error(problem: Problem, _: Exception) -> tuple[int, dict[str, str]]:
    return 403 if problem.status == 401 else problem.status, {"message": problem.detail}


def _check_features(fields: Fields) -> None:
    for name, message in REFUSED.items():
        if fields.values.get(name):
            raise TranslationError("invalid_request", message)
    formality = fields.choice("formality", "default", "prefer_more", "prefer_less", "more", "less")
    if formality in ("more", "less"):
        raise TranslationError(
            "invalid_request",
            f"Formality is not offered; prefer_{formality} is accepted as a hint.",
        )


def _tag_rules(fields: Fields, is_html: bool) -> TagRules:
    def names(field: str) -> frozenset[str]:
        listed = (name.strip() for text in fields.texts(field) for name in text.split(","))
        return frozenset(name.lower() if is_html else name for name in listed if name)

    return TagRules(
        kept=names("ignore_tags"),
        blocks=names("splitting_tags"),
        inline=names("non_splitting_tags"),
        guesses_blocks=fields.choice("outline_detection", "1", "0", "true", "false")
        in ("1", "true"),
    )


def add_routes(app: FastAPI, translator: AsyncTranslator, keys: Keys, intake: Intake) -> None:
    route = Adapter(app, intake, Parser(translator.settings.max_texts), _write_error).route
    characters = Counter[str]()  # By tenant.

    def identify(request: Request, fields: Fields) -> str:
        sent = from_header(request.headers.get("authorization"), "DeepL-Auth-Key")
        return keys.identify(
            sent or fields.text("auth_key"), "as Authorization: DeepL-Auth-Key KEY"
        )

    def served() -> tuple[list[str], list[str]]:
        translator.check_ready()
        by_source = translator.router.targets
        targets = {v for own in by_source.values() for t in own for v in VARIANTS.get(t, [t])}
        return sorted(set(map(language_of, by_source))), sorted(targets)

    @route("/v2/translate", "GET", "POST")
    async def translate(request: Request, fields: Fields) -> Response:
        keys.spend(tenant := identify(request, fields))
        _check_features(fields)
        given = fields.texts("text", required=True)
        kind = fields.choice("tag_handling", "", "html", "xml")
        split = SPLITS[fields.choice("split_sentences", *SPLITS)]
        options = build_request(
            text="",
            source=fields.text("source_lang") or None,
            target=fields.text("target_lang", required=True),
            **{"format": kind} if kind else {"split": split},
        )
        texts: Texts = given
        if kind:
            render, rules = (
                render_html if kind == "html" else render_xml,
                _tag_rules(fields, kind == "html"),
            )
            texts = [partial(render, text, rules=rules) for text in given]
        found = (await translator.translate_texts(texts, options, tenant)).translations
        characters[tenant] += sum(map(len, given))
        translations = [
            {
                "text": one.text,
                "detected_source_language": language_of(one.source).upper(),
                "billed_characters": len(text),
            }
            for one, text in zip(found, given, strict=True)
        ]
        return reply({"translations": translations}, (w for one in found for w in one.warnings))

    @route("/v2/languages", "GET", "POST")
    async def languages(request: Request, fields: Fields) -> Response:
        identify(request, fields)
        of_targets = fields.choice("type", "source", "target") == "target"
        more = {"supports_formality": False} if of_targets else {}
        codes = served()[of_targets]
        return reply([{"language": code.upper(), "name": name_of(code), **more} for code in codes])

    @route("/v3/languages", "GET")
    async def language_support(request: Request, fields: Fields) -> Response:
        identify(request, fields)
        fields.choice("resource", "translate_text")
        sources, targets = served()
        return reply(
            [
                {
                    "lang": code,
                    "name": name_of(code),
                    "usable_as_source": code in sources,
                    "usable_as_target": code in targets,
                    "status": "stable",
                    "features": {},
                }
                for code in sorted({*sources, *targets})
            ]
        )

    @route("/v2/usage", "GET", "POST")
    async def usage(request: Request, fields: Fields) -> Response:
        count = characters[identify(request, fields)]
        return reply({"character_count": count, "character_limit": NO_LIMIT})

    @route("/v2/{rest:path}", "GET", "POST", "PUT", "PATCH", "DELETE")
    @route("/v3/{rest:path}", "GET", "POST", "PUT", "PATCH", "DELETE")
    async def not_offered(request: Request, _: Fields) -> Response:
        """With 400, as clients would retry a 501."""
        rest = request.path_params["rest"]
        other = "Of DeepL's API only translate, languages and usage are offered."
        message = GLOSSARIES if "glossar" in rest else DOCUMENTS if "document" in rest else other
        raise TranslationError("invalid_request", message)
