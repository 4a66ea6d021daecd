"""A limit that is used up stays so: through restarts, new names, new rates and outages."""

import asyncio
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.errors import TranslationError
from dragoman.service.processes.counters import CounterFile, SharedCounters
from dragoman.service.settings import Settings
from dragoman.service.store import database
from dragoman.service.store.store import Store
from dragoman.service.tenants import rates
from dragoman.service.tenants.keys import Keys
from dragoman.service.tenants.rates import RateLimiter
from dragoman.service.tenants.usage import Ledger
from tests.support.databases import sql


def refusal(call, *arguments):
    try:
        return call(*arguments)
    except TranslationError as error:
        return error.code


def ledger_on(store, keys=None):
    return Ledger(SharedCounters(CounterFile()), store, keys)


def sync(ledger):
    asyncio.run(ledger.sync())
    return ledger


@pytest.fixture
def key_path(tmp_path):
    (path := tmp_path / "keys.toml").write_text('[a]\nkey = "1"\nmonthly_characters = 30')
    return path


@pytest.fixture
def start(new_database, key_path):
    """Gives the ledger of a server that has just started, and that server's keys."""
    url = new_database()

    def started():
        keys = Keys(Settings(keys=key_path))
        return sync(ledger_on(Store(url), keys)), keys

    return started


@pytest.mark.parametrize(
    ("lock", "code"), [("EXCLUSIVE", "store_unavailable"), ("IMMEDIATE", "quota_exceeded")]
)
def test_a_locked_database_does_not_reopen_a_quota(tmp_path, key_path, monkeypatch, lock, code):
    monkeypatch.setattr(database, "LOCK_SECONDS", 0)
    url = f"sqlite:///{tmp_path}/a.db"
    before = ledger_on(Store(url))
    before.quotas.count("a", 20)
    sync(before)
    with closing(sqlite3.connect(tmp_path / "a.db")) as other:
        other.execute(f"BEGIN {lock}")
        ledger = sync(ledger_on(Store(url), Keys(Settings(keys=key_path))))
        assert refusal(ledger.quotas.check, "a", 11) == code
        assert refusal(ledger.quotas.check, "a", 10) == "store_unavailable"
        assert refusal(ledger.quotas.check, "without a quota", 10) is None
    sync(ledger)
    assert [refusal(ledger.quotas.check, "a", size) for size in (10, 11)] == [
        None,
        "quota_exceeded",
    ]


def test_a_quota_needs_somewhere_to_write(key_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", "/dev/null/data")
    with pytest.raises(TranslationError, match=r"is not known.* --database"):
        sync(ledger_on(Store(None), Keys(Settings(keys=key_path)))).quotas.check("a", 1)


def test_limits_follow_a_key_through_new_names_new_keys_and_restarts(start, key_path):
    def is_used_up(ledger, name):
        quota, rate = refusal(ledger.quotas.check, name, 1), refusal(ledger.spend, name, "1/day")
        return (quota, rate, ledger.quotas.used(name)) == ("quota_exceeded", "overloaded", (30, 1))

    ledger, keys = start()
    ledger.quotas.count("a", 30)
    ledger.spend("a", "1/day")
    for name, key in [("b", "1"), ("b", "22"), ("c", "22"), ("a", "22")]:
        key_path.write_text(f'[{name}]\nkey = "{key}"\nmonthly_characters = 30')
        keys.reload()
        assert is_used_up(ledger, name)
    sync(ledger)
    key_path.write_text('[d]\nkey = "22"\nmonthly_characters = 30\n[other]\nkey = "3"')
    ledger, _ = start()
    assert is_used_up(ledger, "d")
    assert ledger.quotas.used("other") == (0, 0)


def test_a_key_that_moves_leaves_the_usage_with_a_name_that_stays(start, key_path):
    ledger, keys = start()
    ledger.quotas.count("a", 30)
    key_path.write_text('[a]\nkey = "2"\n[b]\nkey = "1"')
    keys.reload()
    assert (ledger.quotas.used("a"), ledger.quotas.used("b")) == ((30, 1), (0, 0))


def test_a_restart_goes_on_from_the_busiest_replica_and_counts_nothing_twice(start):
    def spend(ledger, count):
        codes = [refusal(ledger.spend, "a", "5/day") for _ in range(count)]
        sync(ledger)
        return codes.count(None)

    one, other = start()[0], start()[0]
    assert (spend(one, 3), spend(other, 2)) == (3, 2)
    assert [spend(start()[0], count) for count in (1, 5, 5)] == [1, 1, 0]


def test_what_has_passed_is_deleted(new_database, key_path):
    url = new_database()
    ledger = sync(ledger_on(Store(url), Keys(Settings(keys=key_path))))
    ledger.spend("a", "1/day")
    sync(ledger)
    assert sql(url, "UPDATE dragoman_rate_windows SET expires = 0") == 1
    assert sql(url, "UPDATE dragoman_key_names SET month = '2000-01'") == 1
    assert sync(ledger_on(Store(url))).spend("a", "1/day") is None
    for table in ("rate_windows", "key_names", "usage"):
        assert not sql(url, f"SELECT 1 FROM dragoman_{table}")


RATES = {"3/minute": [(3, 60)], "1/minute": [(1, 60)], "1/second;2/minute": [(1, 1), (2, 60)]}


@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from([*RATES])), max_size=30))
def test_a_changing_rate_counts_every_request_that_was_let_through(requests):
    def has_room(rate, at):
        return all(sum(t > at - span for t in passed) < most for most, span in RATES[rate])

    limiter, passed, now = RateLimiter(), [], 0
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(rates, "time", SimpleNamespace(time=lambda: now))
        for pause, rate in requests:
            now += pause
            if wait := next(s for s in range(61) if has_room(rate, now + s)):
                with pytest.raises(TranslationError) as refused:
                    limiter.spend("a", rate, ["a"])
                assert refused.value.retry_after == wait
            else:
                limiter.spend("a", rate, ["a"])
                passed.append(now)


def test_a_large_window_is_saved_in_few_groups_that_lose_nothing():
    before, after = RateLimiter(), RateLimiter()
    for _ in range(1234):
        before.spend("a", "1235/day", ["a"])
    window = before.window_of("a")
    assert len(window.requests) <= rates.SAVED_GROUPS
    after.inherit({"a": window})
    assert [refusal(after.spend, "a", "1235/day", ["a"]) for _ in range(2)] == [None, "overloaded"]
