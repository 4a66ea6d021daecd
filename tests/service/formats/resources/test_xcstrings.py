"""Xcode's string catalogues."""

from tests.support.resources import plural, translated, unit, xcstrings


def test_a_string_catalogue_gains_the_target_as_xcode_would_write_it():
    def catalogue(**ours):
        counted = {"argNum": 1, "formatSpecifier": "lld"}
        entries = {
            "bare": {},
            "brand": {"shouldTranslate": False},
            "files": {"comment": "a", "localizations": {"en": plural(one="a file", other="%lld files"), "sv": unit("x")}},
            "mine": {"localizations": {"en": unit("b"), "ro": plural(other="Mine")}},
            "parts": {"localizations": {"en": unit("has %#@n@") | {"substitutions": {"n": counted | plural(other="%arg cats")}}}},
            "tap": {"localizations": {"en": {"variations": {"device": {"mac": unit("click")}}}}},
        }  # fmt: skip
        for key, own in ours.items():
            entries[key].setdefault("localizations", {})["ro"] = own
        return xcstrings(entries), counted

    source, counted = catalogue()
    new, cats = "needs_review", dict.fromkeys(["one", "few", "other"], "%arg CATS")
    expected, _ = catalogue(
        bare=unit("BARE", new),
        files=plural(new, one="A FILE", few="%lld FILES", other="%lld FILES"),
        parts=unit("HAS %#@n@", new) | {"substitutions": {"n": counted | plural(new, **cats)}},
        tap={"variations": {"device": {"mac": unit("CLICK", new)}}},
    )
    assert translated("a.xcstrings", source, source) == expected
    assert '"zh-Hans" : ' in translated("a.xcstrings", source, target="zh")
