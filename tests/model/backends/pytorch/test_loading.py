"""The fast path is used only if it works and agrees with the eager one."""

from dataclasses import replace

import pytest

from dragoman.model.backends.options import BackendOptions
from dragoman.model.backends.probe import slots_for_probe
from dragoman.model.backends.pytorch import loading
from dragoman.model.backends.pytorch.backend import TorchBackend, computing
from dragoman.model.backends.pytorch.forward import Forward
from dragoman.model.backends.pytorch.graphs import GraphBackend
from dragoman.model.backends.pytorch.kernels import Kernels
from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.pool import Pool, PoolAccount
from tests.support.backends import poisoned
from tests.support.decoding import backend_for


class Wrong(Kernels):
    def attend(self, query, cache, keys):
        return super().attend(query, cache, keys._replace(lengths=keys.lengths.clamp(max=64)))


class WithoutBonuses(Kernels):
    def choose_with_bonuses(self, logits, settings, keys, slot_tokens, bonuses):
        return super().choose_with_bonuses(logits, settings, keys, slot_tokens, None)


class Broken(Kernels):
    def attend(self, *_, **__):
        raise RuntimeError("no C compiler\nmore lines")


@pytest.mark.parametrize(
    ("kind", "notice", "detail"),
    [
        (Kernels, None, "differ from the eager step at 1 rows mean"),
        (Wrong, "its results differ", "Beyond a tolerance of 0.01: at 1 rows mean"),
        (WithoutBonuses, "its results differ", "; at 16 rows mean 0."),
        (Broken, "RuntimeError: no C compiler)", "in attend"),
    ],
)
def test_a_fast_path_that_fails_or_differs_is_not_used_and_the_log_gets_the_cause(
    folders, monkeypatch, kind, notice, detail
):
    monkeypatch.setattr("dragoman.model.backends.pytorch.fused.FusedKernels", kind)
    eager = poisoned(folders["marian"])
    chosen = loading.fastest(eager, is_required=False)
    assert (chosen is eager) == (notice is not None)
    assert [notice in line for line in chosen.description.notices] == [True] * bool(notice)
    assert detail in chosen.description.details[0]


@pytest.mark.parametrize("is_faulty", [False, True])
def test_steps_overlap_only_if_that_gives_the_plain_results(folders, monkeypatch, is_faulty):
    monkeypatch.setattr("dragoman.model.backends.pytorch.fused.FusedKernels", Kernels)
    if is_faulty:  # The next step overwrites the result, which one step at a time cannot show.
        monkeypatch.setattr(GraphBackend, "_download", lambda _, tensor: tensor.numpy)
    one_lane = poisoned(folders["marian"])
    assert loading.fastest(one_lane, is_required=False) is not one_lane
    forward = one_lane.forward
    with computing():
        capacity = replace(forward.capacity, lanes=2)
        plain = TorchBackend(Forward(forward.model, capacity, forward.kernels, forward.store))
    chosen = loading.fastest(plain, is_required=False)
    notices = ["its results differ" in notice for notice in chosen.description.notices]
    assert (chosen.capacity.lanes, notices) == ((1, [True]) if is_faulty else (2, []))


FAULTS = {
    "_draw": lambda backend, rows, plan, _: TorchBackend._draw(backend, rows, plan, None),
    "attach": lambda *_: None,  # The eager path's keys and values must not stand in for its own.
    "_copy_each": lambda _, parts: parts,  # They stay in the graph's buffer.
}


@pytest.mark.parametrize("method", FAULTS)
def test_a_fast_path_with_a_fault_outside_its_kernels_is_not_used(folders, monkeypatch, method):
    monkeypatch.setattr("dragoman.model.backends.pytorch.fused.FusedKernels", Kernels)
    monkeypatch.setattr(GraphBackend, method, FAULTS[method])
    eager = backend_for.__wrapped__(folders["marian"], precision="float32", max_batch_rows=16)
    [notice] = loading.fastest(eager, is_required=False).description.notices
    assert "its results differ" in notice


def test_the_check_waits_while_other_models_fill_the_shared_slots(folders, monkeypatch):
    checkpoint, store = (
        open_checkpoint(folders["marian"]),
        poisoned(folders["marian"]).forward.store,
    )
    held = list(store.pool.take(store.count - 10).reshape(-1, 1))
    monkeypatch.setattr(loading, "SlotStore", lambda *_: store)
    monkeypatch.setattr("dragoman.model.backends.pytorch.fused.FusedKernels", Kernels)
    options = BackendOptions(device="cpu", precision="float32", kernels="triton", max_batch_rows=16)
    parts = checkpoint.spec, checkpoint.rules, checkpoint.read_weights(), options
    backend = loading.load_torch_backend(*parts, lambda: store.pool.give_back(held.pop()))
    assert isinstance(backend, GraphBackend)
    assert store.pool.free == slots_for_probe(checkpoint.spec, 16)
    assert store.pool.taken == len(held)


def test_a_pool_refuses_more_than_it_has_and_stays_whole():
    pool = Pool(5)
    account = PoolAccount(pool)
    held = account.take(3)
    with pytest.raises(MemoryError, match="3 numbers are wanted of a pool that has 2 left"):
        account.take(3)
    account.give_back(held)
    assert (account.taken, sorted(pool.take(5))) == (0, [0, 1, 2, 3, 4])


def test_asking_for_triton_makes_a_fallback_fatal(folders, monkeypatch, capsys):
    monkeypatch.setattr("dragoman.model.backends.pytorch.fused.FusedKernels", Broken)
    with pytest.raises(ModelError, match=r"does not work \(RuntimeError: no C compiler\)"):
        backend_for(folders["marian"], precision="float32", kernels="triton")
    assert "more lines" in capsys.readouterr().err
