"""M2M100, NLLB and mBART, which translate between many languages.

They are pre-norm, with the source's tag in the source and the target's in the decoder. The memory
does not depend on the target, so one encoding serves them all.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dragoman.model.checkpoint import Frame, Task
from dragoman.model.errors import ModelError
from dragoman.model.families.bart import BartLayout
from dragoman.model.json_tokenizer import JsonTokenizer
from dragoman.model.storage import read_json
from dragoman.model.tokenizer import PieceTokenizer, Tokenizer
from dragoman.model.vocabulary import Subwords, own_vocabulary, read_sentencepiece

PIECES = "sentencepiece.bpe.model"
M2M100_TAG = re.compile(r"__([a-z]{2,3})__")
NLLB_TAG = re.compile(r"([a-z]{3}_[A-Z][a-z]{3})")
MBART_TAG = re.compile(r"([a-z]{2})_[A-Z]{2}")  # Its regions are made up.
# In the order of their ids, which the tokenizers' files need not give.
M2M100_LANGUAGES = {
    "m2m100": """
        af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu
        ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr
        ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk
        ur uz vi wo xh yi yo zh zu
    """,
    "wmt21": "en ha is ja cs ru zh de",
}
# mBART-25 has the first 25.
MBART_TAGS = """
    ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV
    my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID
    ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA
    ur_PK xh_ZA gl_ES sl_SI
"""


class Multilingual(BartLayout):
    """Reads the language tags of these families, and makes a task of each."""

    files = (
        "generation_config.json",
        "tokenizer_config.json",
        "special_tokens_map.json",
        "tokenizer.json",
        "vocab.json",
        PIECES,
    )
    pre_norm = True

    def _fairseq_vocabulary(self) -> dict[str, int]:
        """Numbers the pieces as fairseq does: after four special tokens, not three."""
        own = list(own_vocabulary(read_sentencepiece(self.folder / PIECES)))[3:]
        return {piece: i for i, piece in enumerate(["<s>", "<pad>", "</s>", "<unk>", *own])}

    def _pieces(
        self, vocabulary: dict[str, int], tags: Sequence[str], pattern: re.Pattern[str]
    ) -> Tokenizer:
        """Makes a SentencePiece tokenizer in which the tags' ids follow the vocabulary's."""
        ids = {tag: i for i, tag in enumerate(tags, len(vocabulary))}
        side = Subwords(self.folder / PIECES, vocabulary | ids, pattern)
        return PieceTokenizer(side, side)

    def _tagged_tasks(self, tag_ends_source: bool, tag_starts_target: bool = False) -> list[Task]:
        if not (tags := self.tokenizer.tags):
            raise ModelError(f"The tokenizer in {self.folder} has no language tags; copy it whole.")
        frames = {
            language: Frame(after=(tag,)) if tag_ends_source else Frame((tag,))
            for language, tag in tags.items()
        }
        start = () if tag_starts_target else (self.rules.start,)
        # A checkpoint that always writes a certain tag was fine-tuned for that language.
        tuned = {self.rules.start, self.generation.get("forced_bos_token_id")} & {*tags.values()}
        return [
            replace(
                self._task("", language),
                sources=frames,
                opening=(*start, tag),
                by_default=tag in tuned or not tuned,
            )
            for language, tag in tags.items()
        ]


class M2M100(Multilingual):
    """M2M100 and NLLB, which differ only in their tokenizers."""

    positions = "fairseq"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._settings = read_json(folder / "special_tokens_map.json", required=False)
        self._settings |= read_json(folder / "tokenizer_config.json", required=False)
        # NLLB's vocabulary has no file of its own.
        kind = self._settings.get("tokenizer_class") or self.config.get("tokenizer_class")
        is_nllb = "Nllb" in kind if kind else not (folder / "vocab.json").exists()
        self.family = "nllb" if is_nllb else "m2m100"

    def _read_tokenizer(self) -> Tokenizer:
        if self.family == "m2m100":
            languages = M2M100_LANGUAGES[self._settings.get("language_codes", "m2m100")].split()
            vocabulary = read_json(self.folder / "vocab.json")
            return self._pieces(vocabulary, [f"__{code}__" for code in languages], M2M100_TAG)
        if (self.folder / "tokenizer.json").exists():
            return JsonTokenizer(self.folder / "tokenizer.json", self.rules.end, NLLB_TAG)
        keys = "additional_special_tokens", "extra_special_tokens"
        listed: list[Any] = next(
            (self._settings[key] for key in keys if self._settings.get(key)), []
        )
        tags = [tag["content"] if isinstance(tag, dict) else tag for tag in listed]
        return self._pieces(self._fairseq_vocabulary(), tags, NLLB_TAG)

    def read_tasks(self) -> list[Task]:
        return self._tagged_tasks(bool(self._settings.get("legacy_behaviour")))


class MBart(Multilingual):
    """mBART-25 and mBART-50, which put their tags in different places."""

    family = "mbart"
    positions = "learned"

    def _read_tokenizer(self) -> Tokenizer:
        if (self.folder / "tokenizer.json").exists():
            return JsonTokenizer(self.folder / "tokenizer.json", self.rules.end, MBART_TAG)
        vocabulary = self._fairseq_vocabulary()
        count = self.spec.source_vocabulary - len(vocabulary) - 1  # The last token is <mask>.
        return self._pieces(vocabulary, MBART_TAGS.split()[:count], MBART_TAG)

    def read_tasks(self) -> list[Task]:
        is_first_release = len(self.tokenizer.tags) <= 25
        return self._tagged_tasks(is_first_release, is_first_release)
