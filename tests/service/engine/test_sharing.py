"""Several models on one device and one pool of slots, in a time that only the device advances."""

from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.gpu_check.shapes import MODELS
from dragoman.model.interface import Candidates, Capacity
from dragoman.model.pool import Pool
from dragoman.model.search.query import Query
from dragoman.model.spec import Opening, SearchOptions, TokenRules
from dragoman.service.engine import process
from dragoman.service.engine.engine import Engine
from dragoman.service.engine.messages import Cancel, Submit, Unload

ROWS = 64


class Device:
    """Runs steps in the order given, while the caller goes on."""

    def __init__(self):
        self.now = self.free_at = 0.0


class QueueingBackend:
    """Its sentences run to their limits, and a step takes a second for each row."""

    def __init__(self, device, pool, slots):
        self.capacity = Capacity(rows=ROWS, slots=slots, source_tokens=512, beams=1, lanes=3)
        self.seconds = self._unseen = 0
        self._device, self._pool = device, pool

    def slot_pool(self):
        return self._pool

    def encode(self, sources):
        return sources

    def encoder_seconds(self):
        return lambda: 0.0

    def attach(self, memories, rows, slots):
        pass

    def launch(self, plan, bonuses=None):
        device, rows = self._device, len(plan)
        device.free_at = done_at = max(device.free_at, device.now) + rows
        self.seconds += rows

        def collect():
            self._unseen += rows - max(0, done_at - device.now)
            device.now = max(device.now, done_at)
            return Candidates(np.full((rows, 1), 5, np.int32), np.zeros((rows, 1), np.float32))

        return collect

    def take_unseen_seconds(self):
        seconds, self._unseen = self._unseen, 0
        return seconds

    def trim(self):
        pass


class Card:
    """The engine's loop with the models "bulk" and "other". It stands in for the sockets too."""

    def __init__(self, slots, monkeypatch):
        device, self.pool = Device(), Pool(slots)
        monkeypatch.setattr(process, "time", SimpleNamespace(monotonic=lambda: device.now))
        monkeypatch.setattr(process, "_record", lambda *_: None)
        monkeypatch.setattr(process, "gc", SimpleNamespace(unfreeze=int, collect=int, freeze=int))
        self.inbox, self.answered, self.loop = [], set(), process.EngineLoop(self, None)
        self.backends = {
            name: QueueingBackend(device, self.pool, slots) for name in ("bulk", "other")
        }
        rules = TokenRules(start=1, end=0, banned=())
        for name, backend in self.backends.items():
            self.loop._engines[name] = Engine(name, backend, MODELS["opus-base"].spec, rules, 0)

    def receive(self, wait):
        messages, self.inbox = self.inbox, []
        return messages

    def send(self, report):
        assert not report.failures
        self.answered |= {update.request for update in report.updates if update.outcome}

    def submit(self, request, model, lengths):
        queries = [Query(bytes(4 * n), SearchOptions(), Opening((1,)), n) for n in lengths]
        self.inbox.append(Submit(request, "", model, dict(enumerate(queries))))

    def run(self, turns, until=None):
        for _ in range(turns):
            if until not in self.answered:
                self.loop._turn(may_wait=False)


def busy_card(slots, monkeypatch):
    card = Card(slots, monkeypatch)
    card.submit(1, "bulk", [5 + index % 11 for index in range(5000)])
    card.run(30)
    return card


def test_a_model_does_not_pay_for_the_steps_that_another_has_queued(monkeypatch):
    card = busy_card(100_000, monkeypatch)
    before = card.backends["bulk"].seconds
    card.submit(2, "other", [500])
    card.run(5000, until=2)
    assert card.backends["other"].seconds == 500
    assert card.backends["bulk"].seconds - before == pytest.approx(500, abs=2 * ROWS)


def test_another_model_s_short_sentences_leave_slots_for_a_long_one(monkeypatch):
    card = busy_card(600, monkeypatch)
    card.submit(2, "other", [200])
    card.run(300, until=2)
    assert 2 in card.answered
    assert card.loop._engines["bulk"].take_report().waiting > 4000


def test_a_model_that_waits_for_slots_takes_no_turns(monkeypatch):
    card = busy_card(600, monkeypatch)
    card.submit(2, "other", [290])
    card.run(3)
    before = card.backends["bulk"].seconds
    monkeypatch.setattr(card.loop._engines["other"], "step", lambda: pytest.fail("It took a turn."))
    card.run(3)
    assert card.backends["bulk"].seconds > before


@pytest.mark.parametrize("message", [Cancel(2), Unload("other")], ids=["cancelled", "unloaded"])
def test_a_claim_on_slots_ends_with_its_sentence(monkeypatch, message):
    card = busy_card(600, monkeypatch)
    card.submit(2, "other", [290])
    card.run(3)
    assert 581 in [claim.size for claim in card.pool.claims.values()]
    card.inbox += [message, Cancel(1)]
    card.run(5)
    assert (card.pool.claims, card.pool.unreserved) == ({}, 600)
