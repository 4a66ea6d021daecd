"""The vocabularies, tokenizer and languages of a CTranslate2 model.

Its own files name no tokenizer and no language, so both are told by what lies beside them.
"""

import json
import re
from dataclasses import replace
from functools import cached_property
from typing import Any

from sentencepiece import SentencePieceProcessor

from dragoman.model.checkpoint import Frame, Task
from dragoman.model.errors import MissingFileError, ModelError
from dragoman.model.families.ctranslate2_file import VariableIndex
from dragoman.model.families.marian import TAG as MARIAN_TAG
from dragoman.model.families.multilingual import M2M100_TAG, MBART_TAG, NLLB_TAG, PIECES
from dragoman.model.families.t5 import MADLAD_TAG
from dragoman.model.json_tokenizer import JsonTokenizer
from dragoman.model.moses import Merges, MosesSubwords
from dragoman.model.package import ModelFolder
from dragoman.model.spec import SearchOptions, Spec, TokenRules
from dragoman.model.tokenizer import PieceTokenizer, Tokenizer
from dragoman.model.vocabulary import NO_TAGS, Side, Subwords, own_vocabulary

VOCABULARIES = tuple(
    f"{side}_vocabulary.{kind}"
    for side in ("shared", "source", "target")
    for kind in ("json", "txt")
)
# SentencePiece's models for the source and the target, in order of preference.
QUICKMT_SPLITTERS = (("src.spm.model", "tgt.spm.model"), ("joint.spm.model",) * 2)
SPLITTERS = (
    *QUICKMT_SPLITTERS,
    ("source.spm", "target.spm"),
    *((name, name) for name in ("sentencepiece.model", PIECES, "spiece.model")),
)
MERGES = "bpe.model"  # What some of Argos's packages have in their place.
TEXT_FILES = (
    *dict.fromkeys(name for pair in SPLITTERS for name in pair),
    *("tokenizer.json", "tokenizer_config.json", "metadata.json", MERGES),
)
NAMED_PAIR = re.compile(r"(?:quickmt|opus-mt(?:-tc-b[a-z]+)?)-([a-z]{2,3})-([a-z]{2,3})(?![a-z])")
FILLER = re.compile(r"<blank>|<mask>|<extra_id_\d+>|madeupword\d+")  # Tokens that are no text.
ARGOS_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}
# As CTranslate2 searches, and as Argos has it search. Neither ends before a first token.
SEARCH = SearchOptions(beam_size=2, early_stopping=True, min_length=2)
ARGOS_SEARCH = replace(SEARCH, beam_size=4, length_penalty=0.2)


class ConvertedText:
    """Reads what turns text into a converted model's tokens. `within` is the model's subfolder."""

    def __init__(
        self,
        files: ModelFolder,
        within: str,
        config: dict[str, Any],
        index: VariableIndex,
        spec: Spec,
    ) -> None:
        self._files, self._within, self._path = files, within, files.path
        self._is_argos = bool(within)
        self._metadata = files.read_json("metadata.json") if self._is_argos else {}
        flag = index.settings.get  # Older files have these in place of a config.
        self._config: dict[str, Any] = {
            "unk_token": "<unk>",
            "bos_token": "<s>",
            "eos_token": "</s>",
            "decoder_start_token": "<s>" if flag("with_target_bos", 1) else "</s>",
            "add_source_bos": flag("with_source_bos"),
            "add_source_eos": flag("with_source_eos"),
            **({"decoder_start_token": None} if flag("user_decoder_start_tokens") else {}),
        } | config
        for key in ("unk_token", "bos_token", "eos_token"):
            self._config[key] = self._string(self._config, key)
        self._source = self._read_vocabulary("source", spec.source_vocabulary)
        self._target = self._read_vocabulary("target", spec.target_vocabulary)

    def read_rules(self) -> TokenRules:
        start = self._string(self._config, "decoder_start_token")
        if not start and self._tag is not MBART_TAG:
            raise ModelError(f"{self._path} has no decoder_start_token; give it one in its config.")
        end = self._config["eos_token"]
        return TokenRules(
            start=self._id(self._target, start or end),
            end=self._id(self._target, end),
            renormalize=True,  # CTranslate2 bans and penalises before its softmax.
        )

    def read_tokenizer(self) -> Tokenizer:
        if names := next((pair for pair in SPLITTERS if all(map(self._files.has, pair))), None):
            source, target = map(self._side, names, (self._source, self._target))
        elif self._is_argos and self._files.has(MERGES):
            source, target = self._moses_sides()
        else:
            return self._read_json_tokenizer()
        # OpenNMT's models, known by their padding, and Argos's end a source only if they say so.
        is_open = self._is_argos or ("<blank>" in self._source and names not in QUICKMT_SPLITTERS)
        has_end = self._config["add_source_eos"] or not is_open
        end = [self._id(self._source, self._config["eos_token"])] if has_end else []
        return PieceTokenizer(source, target, end)

    def read_tasks(self, tokenizer: Tokenizer, start: int) -> list[Task]:
        has_start = self._config["add_source_bos"]
        first_piece = self._config["bos_token"]
        before: tuple[int, ...] = (self._id(self._source, first_piece),) if has_start else ()
        source, target = self._named_pair()
        task = Task(
            target=target,
            sources=dict.fromkeys([*source.split("+"), ""], Frame(before)),
            search=ARGOS_SEARCH if self._is_argos else SEARCH,
            opening=(start, *([self._id(self._target, self._forced)] if self._forced else [])),
        )
        if not (tags := tokenizer.tags):
            return [task, replace(task, target="")] if target else [task]
        if self._tag in (MARIAN_TAG, MADLAD_TAG):  # The source starts with the target's tag.
            languages = [*task.sources]
            if self._tag is MADLAD_TAG:  # As in `T5.read_tasks`.
                unknown = tokenizer.source_unknown
                ids = tokenizer.encode(f"<2{next(iter(tags))}>")
                before += tuple(ids[: ids.index(unknown)] if unknown in ids else ())
                languages = [*tags, ""]
            return [
                replace(task, target=own, sources=dict.fromkeys(languages, Frame((*before, tag))))
                for own, tag in tags.items()
            ]
        is_first_mbart = self._tag is MBART_TAG and len(tags) <= 25
        frames = {
            own: Frame(before, (tag,)) if is_first_mbart else Frame((*before, tag))
            for own, tag in tags.items()
        }
        pieces = {tag: piece for piece, tag in self._source.items()}
        first = () if is_first_mbart else (start,)
        return [
            replace(
                task,
                target=own,
                sources=frames,
                opening=(*first, self._id(self._target, pieces.get(tag, own))),
            )
            for own, tag in tags.items()
        ]

    @cached_property
    def _forced(self) -> str:
        """The token with which an Argos package starts each target, or nothing."""
        return self._string(self._metadata, "target_prefix")

    @cached_property
    def _tag(self) -> re.Pattern[str]:
        """The pattern of the source vocabulary's language tags. Argos uses none."""
        if not self._is_argos:
            for pattern in (MARIAN_TAG, MADLAD_TAG, M2M100_TAG, NLLB_TAG, MBART_TAG):
                # One piece might be text that only looks like a tag.
                if len([*filter(pattern.fullmatch, self._source)]) > (pattern is not MARIAN_TAG):
                    return pattern
        return NO_TAGS

    def _named_pair(self) -> tuple[str, str]:
        """Returns the source and the target that the files or their folder name, or blanks."""
        if self._is_argos:
            source, target = (self._string(self._metadata, k) for k in ("from_code", "to_code"))
            return ARGOS_CODES.get(source, source), ARGOS_CODES.get(target, target)
        settings = self._files.read_json("tokenizer_config.json")
        if source := self._string(settings, "source_lang"):
            return source, self._string(settings, "target_lang")
        # The hub's cache has a model in NAME/snapshots/REVISION.
        folder = self._path.parent.parent if self._path.parent.name == "snapshots" else self._path
        named = NAMED_PAIR.search(folder.name)
        return (named[1], named[2]) if named else ("", "")

    def _read_vocabulary(self, side: str, size: int) -> dict[str, int]:
        names = [self._within + name for name in VOCABULARIES if name.startswith(("shared", side))]
        name = next(filter(self._files.has, names), names[0])
        content = self._files.read(name)
        with self._files.reading(name):
            if name.endswith(".json"):
                pieces = json.loads(content)
            else:  # A piece may itself be a carriage return, or any other line break.
                ending = "\r\n" if content.count(b"\r\n") == content.count(b"\n") else "\n"
                pieces = content.decode().removesuffix(ending).split(ending)
            if not isinstance(pieces, list) or not all(isinstance(p, str) for p in pieces):
                raise ValueError("it is no list of strings")
        if (unknown := self._config["unk_token"]) not in pieces:
            pieces.append(unknown)
        if len(pieces) != size:
            raise ModelError(
                f"{name} in {self._path} has {len(pieces)} pieces, but its weights are for {size}; "
                "the two are from different models."
            )
        # Of a piece that is listed twice, the first id counts.
        return {piece: i for i, piece in reversed([*enumerate(pieces)])}

    def _side(self, name: str, vocabulary: dict[str, int]) -> Side:
        """Splits with the SentencePiece model of that name, whose own ids may be others."""
        splitter, content = SentencePieceProcessor(), self._files.read(name)
        with self._files.reading(name):
            splitter.load_from_serialized_proto(content)
            if 10 * len(vocabulary.keys() & own_vocabulary(splitter)) < len(vocabulary):
                raise ValueError("it has under a tenth of this model's pieces")
        unknown = {"<unk>": vocabulary[self._config["unk_token"]]}
        return Subwords(splitter, vocabulary | unknown, self._tag, self._special(vocabulary))

    def _moses_sides(self) -> list[Side]:
        content = self._files.read(MERGES)
        with self._files.reading(MERGES):
            merges = Merges(content.decode())
        unknown = self._config["unk_token"]
        return [
            MosesSubwords(
                own, own[unknown], self._special(own), self._string(self._metadata, key), cut
            )
            for own, key, cut in (
                (self._source, "from_code", merges),
                (self._target, "to_code", None),
            )
        ]

    def _special(self, vocabulary: dict[str, int]) -> set[int | None]:
        """Returns the ids of the tokens that are no text."""
        named = [self._config["bos_token"], self._config["eos_token"], self._forced]
        return {vocabulary.get(piece) for piece in (*named, *filter(FILLER.fullmatch, vocabulary))}

    def _read_json_tokenizer(self) -> Tokenizer:
        if self._is_argos or not self._files.has("tokenizer.json"):
            raise MissingFileError(
                f"{self._path} has no tokenizer; copy the original model's into it: source.spm and "
                f"target.spm, sentencepiece.model, {PIECES}, spiece.model or tokenizer.json."
            )
        end = self._id(self._source, self._config["eos_token"])
        tokenizer = JsonTokenizer(self._path / "tokenizer.json", end, self._tag)
        for piece, index in tokenizer.vocabulary().items():
            if not self._source.get(piece) == self._target.get(piece) == index:
                raise ModelError(
                    f"tokenizer.json in {self._path} and its vocabulary differ at {piece!r}; copy "
                    "the original's SentencePiece model beside it."
                )
        return tokenizer

    def _id(self, vocabulary: dict[str, int], piece: str) -> int:
        if piece not in vocabulary:
            raise ModelError(f"The vocabulary of {self._path} lacks the token {piece!r}.")
        return vocabulary[piece]

    def _string(self, settings: dict[str, Any], key: str) -> str:
        if not isinstance(value := settings.get(key) or "", str):
            raise ModelError(f"{key} in {self._path} must be a string.")
        return value
