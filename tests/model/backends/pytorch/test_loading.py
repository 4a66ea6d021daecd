"""The fast path is used only if it works and agrees with the eager one."""

from dataclasses import replace

import pytest

from dragoman.model.backends.pytorch import loading
from dragoman.model.backends.pytorch.backend import TorchBackend, computing
from dragoman.model.backends.pytorch.forward import Forward
from dragoman.model.backends.pytorch.graphs import GraphBackend
from dragoman.model.backends.pytorch.kernels import Kernels
from dragoman.model.errors import ModelError
from tests.support.backends import poisoned
from tests.support.decoding import backend_for


class Wrong(Kernels):
    def attend(self, query, cache, keys):
        return super().attend(query, cache, keys._replace(lengths=keys.lengths.clamp(max=64)))


class Broken(Kernels):
    def attend(self, *_, **__):
        raise RuntimeError("no C compiler\nmore lines")


@pytest.mark.parametrize(
    ("kind", "notice", "detail"),
    [
        (Kernels, None, "differ from the eager step at 1 rows mean"),
        (Wrong, "its results differ", "Beyond a tolerance of 0.01: at 1 rows mean"),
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


def test_asking_for_triton_makes_a_fallback_fatal(folders, monkeypatch, capsys):
    monkeypatch.setattr("dragoman.model.backends.pytorch.fused.FusedKernels", Broken)
    with pytest.raises(ModelError, match=r"does not work \(RuntimeError: no C compiler\)"):
        backend_for(folders["marian"], precision="float32", kernels="triton")
    assert "more lines" in capsys.readouterr().err
