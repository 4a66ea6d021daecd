"""Where each platform keeps a language's resources, and how it spells that language."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import langcodes
from babel import localedata

from dragoman.service.languages.tags import code_of, language_of

_ANDROID_FOLDER = re.compile(
    r"values(?P<network>(?:-m[cn]c\d+)*)"
    r"(?:-(?P<tag>b\+[\w+]+|(?!car\b|hdr\b)[a-z]{2,3}(?:-r[A-Z]{2})?)(?=-|$))?(?P<others>-.*)?"
)
_XCODE_FOLDERS = (".xcassets", ".xcodeproj", ".xcworkspace")
_ANDROID_CODES = {"he": "iw", "id": "in", "yi": "ji"}  # It still goes by these.
_TAG = r"[a-z]{2,3}(?:[_-][A-Z][a-z]{3})?(?:[_-](?:[A-Z]{2}|\d{3}))?"
_VARIANT = r"(?:[_-](?:[a-z]{5,8}|[A-Z]{5,8}))?"  # As in ca_valencia and en_US_POSIX.
# Of a line in a bundle, or of XLIFF's unit.
_KEY = re.compile(rb"""(?m)^[ \t]*+"?([\w.-]++)"?[ \t]*+[=:]|\bid=["']([^"'<]*+)""")


class Location(NamedTuple):
    """A resource's language, and the paths at which its platform looks for translations."""

    language: str | None  # None for the program's default.
    for_target: Callable[[str], Path]


def in_android_folder(path: Path) -> Location | None:
    """Locates values/strings.xml and values-de/strings.xml."""
    if not (folder := _ANDROID_FOLDER.fullmatch(path.parent.name)):
        return None

    def for_target(tag: str) -> Path:
        name = f"values{folder['network']}-{_android_tag(tag)}{folder['others'] or ''}"
        return path.parent.with_name(name) / path.name

    tag = folder["tag"] and re.sub(r"\+|-r", "-", folder["tag"].removeprefix("b+"))
    return Location(tag, for_target)


def in_apple_folder(path: Path) -> Location | None:
    """Locates en.lproj/Localizable.strings."""
    if path.parent.suffix != ".lproj":
        return None
    tag = {"Base": None, "English": "en"}.get(path.parent.stem, path.parent.stem)
    return Location(tag, lambda tag: path.parent.with_name(f"{apple_tag(tag)}.lproj") / path.name)


def with_tag_in_name(path: Path) -> Location:
    """Locates app_en.arb, en.arb, messages.properties and messages_pt_BR.properties."""
    return _with_tag(path, before="_", within="_")


def with_tag_after_dot(path: Path) -> Location:
    """Locates messages.xlf, messages.pt-BR.xlf and en.xliff."""
    return _with_tag(path, before=".", within="-")


def _with_tag(path: Path, before: str, within: str) -> Location:
    """Locates a name whose tag follows `before`, and has `within` between its parts."""
    found = re.fullmatch(rf"(.*?)(?:^|{re.escape(before)})({_TAG})({_VARIANT})", path.stem)
    base, own = path.stem, None
    if found and _names_language(found, path, before):
        base, own = found[1], (found[2] + found[3]).replace("_", "-")

    def for_target(tag: str) -> Path:
        if tag == own:  # However the name spells it.
            return path
        return path.with_stem(before.join(filter(None, [base, tag.replace("-", within)])))

    return Location(own, for_target)


def _names_language(found: re.Match[str], path: Path, before: str) -> bool:
    """Tells whether the end of a file's name is a language's tag.

    Old and rare codes are also words, as in sign_in.properties and errors_app.properties. They
    count only in a file that has the keys of a default or an English one beside it.
    """
    base, tag, variant = found.groups()
    if not variant and localedata.exists(tag[:3].strip("_-")):
        return True
    if not langcodes.tag_is_valid(tag.replace("_", "-")):
        return False
    stems = (before.join(filter(None, (base, own))) for own in ("", "en", "en_US", "en-US"))
    originals = (path.with_stem(stem) for stem in stems if stem)
    return any(original.is_file() and _shares_keys(path, original) for original in originals)


def _shares_keys(path: Path, original: Path) -> bool:
    """Tells whether at least half of its keys are the original's."""
    own, known = (set(_KEY.findall(file.read_bytes())) for file in (path, original))
    return 2 * len(own & known) >= len(own)


def flutter_fallback(path: Path, tag: str) -> Path | None:
    """Returns app_fr.arb for app_fr_CA.arb: without it, `flutter gen-l10n` fails."""
    spelled = tag.replace("-", "_")
    if "_" not in spelled or not f"_{path.stem}".endswith(f"_{spelled}"):
        return None
    return path.with_stem(path.stem.removesuffix(spelled) + spelled.partition("_")[0])


def in_itself(path: Path) -> Location:
    """Locates a file that holds every language."""
    return Location(None, lambda _: path)


def is_app_asset(path: Path) -> bool:
    """Tells whether it is an app's data, such as an animation in res/raw or Xcode's images."""
    is_android = (
        path.parent.name.partition("-")[0] == "raw" and (path.parent / "../values").is_dir()
    )
    return is_android or any(folder.suffix in _XCODE_FOLDERS for folder in path.parents)


def apple_tag(tag: str) -> str:
    """Returns a tag as Xcode spells it, which names Chinese by its script."""
    if language_of(tag) != "zh" or langcodes.Language.get(tag).territory == "HK":
        return tag
    return "zh-Hans" if code_of(tag) == "zh" else "zh-Hant"


def _android_tag(tag: str) -> str:
    language, *others = tag.split("-")
    language = _ANDROID_CODES.get(language, language)
    if len(language) == 2 and [len(other) for other in others] in ([], [2]):
        return "-r".join([language, *others])
    return "+".join(["b", language, *others])
