"""`dragoman train`, from files to a served model."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from safetensors.numpy import load_file, save_file

from dragoman.model.storage import locked
from dragoman.model.training.process_group import ProcessGroup
from dragoman.model.training.run import Budget
from dragoman.service.cli.training_setup import TrainingRequest, prepare
from dragoman.service.library import Delta, ModelError, Options, Translator
from tests.support.checkpoints import sentences
from tests.support.reference import assert_logits_equal
from tests.support.server import COMMAND, dragoman, wait_until

NUMBERS = dict(
    zip(
        ["one", "two", "three", "four", "five", "six", "seven", "eight"],
        "一二三四五六七八",
        strict=True,
    )
)
TINY = {"width": 48, "heads": 2, "layers": 1, "hidden": 64, "vocabulary": 16, "batch_tokens": 400}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in TINY.items()]
TORCHRUN = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--standalone",
    "--local-addr=127.0.0.1",
]
# The command, which also prints the names of the threads that are left when it ends.
LISTING_THREADS = """
from pathlib import Path
from dragoman.service.cli.main import main
try:
    main()
finally:
    print("Threads:", [name.read_text() for name in Path("/proc/self/task").glob("*/comm")])
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    chance, path = random.Random(0), tmp_path_factory.mktemp("data") / "numbers.tsv"
    rows = (chance.sample(list(NUMBERS), chance.randint(2, 5)) for _ in range(1500))
    lines = [f"{' '.join(row)}.\t{''.join(map(NUMBERS.get, row))}。\tcredit\n" for row in rows]
    path.write_text("".join([*lines, "lonely\n", "one " * 600 + "\t一\n"]))
    return path


def arguments(data, output, *more):
    return [
        "train",
        f"--data={data}",
        "--from=en",
        "--to=zh",
        f"--output={output}",
        "--threads=1",
        *FLAGS,
        *more,
    ]


def train(data, output, budget=Budget(1, np.inf, np.inf), **order):  # noqa: B008
    order = {"languages": ("en", "zh"), "changes": TINY} | order
    run = prepare(
        TrainingRequest(data=[data], output=output, **order),
        ProcessGroup(torch.device("cpu")),
        print,
    )
    return run, [status.loss for status in run.steps(budget)]


def weights(folder):
    return np.concatenate(
        [w.ravel() for _, w in sorted(load_file(folder / "model.safetensors").items())]
    )


@pytest.mark.slow
def test_a_model_learns_and_is_served_on_every_back_end(data, tmp_path):
    folder = tmp_path / "numbers"
    status, output, _ = dragoman(
        *arguments(data, folder, "--epochs=14", "--learning-rate=0.01", "--dropout=0")
    )
    assert status == 0
    assert "Skipped 1, first at line 1501: one column only" in output
    assert "Skipped 1, first at line 1502: longer than" in output
    assert json.loads((folder / "history.json").read_text())[-1]["bleu"] > 90
    assert json.loads((folder / "config.json").read_text())["dragoman"]["format"] == 1
    assert {path.suffix for path in folder.iterdir()} == {".json", ".png", ".safetensors", ".spm"}
    assert {path.stat().st_mode for path in folder.iterdir()} == {data.stat().st_mode}
    for precision in ("int8", "float32"):
        with Translator(folder, precision=precision, threads=1) as translator:
            events = [*translator.stream("three one eight.", Options(source="en", target="zh"))]
        assert "".join(event.text for event in events if isinstance(event, Delta)) == "三一八。"


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_weights(data, tmp_path):
    killed = arguments(data, tmp_path / "killed", "--epochs=3", "--save-minutes=0.002")
    with subprocess.Popen([*COMMAND, *killed], stdout=subprocess.DEVNULL) as process:
        wait_until((tmp_path / "killed/checkpoint.safetensors").exists)
        process.kill()
    with pytest.raises(ModelError, match="--resume"):
        train(data, tmp_path / "killed")
    with pytest.raises(ModelError, match="begun with --width 48"):
        train(data, tmp_path / "killed", resume=True, changes={"width": 64})
    budget = Budget(3, np.inf, np.inf)
    _, rest = train(data, tmp_path / "killed", budget, resume=True, changes={})
    _, whole = train(data, tmp_path / "whole", budget)
    assert 0 < len(rest) < len(whole)
    np.testing.assert_array_equal(weights(tmp_path / "killed"), weights(tmp_path / "whole"))


@pytest.mark.slow
def test_two_processes_learn_what_one_does_with_both_their_batches(data, tmp_path):
    two = arguments(data, tmp_path / "two", "--epochs=2", "--dropout=0", "--batch-tokens=370")
    subprocess.run([*TORCHRUN, *COMMAND[1:], *two], check=True)
    changes = TINY | {"dropout": 0.0, "accumulate": 2, "batch_tokens": 370}
    run, _ = train(data, tmp_path / "one", Budget(2, np.inf, np.inf), changes=changes)
    *_, last = json.loads((tmp_path / "two/history.json").read_text())
    assert last["step"] == run.position.step
    assert last["validation_loss"] == pytest.approx(run.history[-1].validation_loss, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "ending"), [(0.01, "Done."), (1e30, "no longer a number")])
def test_no_thread_of_the_group_is_left_to_abort_the_exit(data, tmp_path, rate, ending):
    command = [*TORCHRUN, "--no-python", sys.executable, "-uc", LISTING_THREADS]
    command += arguments(data, tmp_path, "--epochs=1", f"--learning-rate={rate}")
    ended = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert ending in ended.stdout + ended.stderr
    assert "Threads:" in ended.stdout
    assert "gloo" not in ended.stdout


@pytest.mark.parametrize(
    ("changes", "precision"),
    [({"norm": "post", "activation": "relu", "shared_vocabulary": True}, "auto"), ({}, "bfloat16")],
)
def test_other_variants_learn(data, tmp_path, changes, precision):
    _, losses = train(
        data, tmp_path, changes=TINY | changes | {"learning_rate": 0.01}, precision=precision
    )
    assert np.mean(losses[-4:]) < 0.8 * losses[0]
    assert ("target_embedding.weight" in load_file(tmp_path / "model.safetensors")) == (not changes)


def test_a_kill_after_the_last_checkpoint_still_ends_in_its_model(data, tmp_path):
    run, _ = train(data, tmp_path)
    finished = weights(tmp_path)
    untrained = {name: 0 * w for name, w in load_file(tmp_path / "model.safetensors").items()}
    save_file(untrained, tmp_path / "model.safetensors")
    (tmp_path / "history.json").unlink()
    resumed, losses = train(data, tmp_path, resume=True)
    assert (losses, resumed.history) == ([], run.history)
    np.testing.assert_array_equal(weights(tmp_path), finished)


def test_swapped_columns_are_warned_of(data, tmp_path, capsys):
    train(data, tmp_path, Budget(0, 0, 0), languages=("zh", "en"))
    assert "the sources look like en and the targets like zh" in capsys.readouterr().out


def test_a_time_limit_ends_the_run_with_a_saved_model(data, tmp_path):
    run, _ = train(data, tmp_path, Budget(np.inf, 0.2, np.inf))
    assert run.history[-1].step == run.position.step


@pytest.mark.parametrize("name", ["gated-t5", "marian", "m2m100", "mbart50"])
@pytest.mark.slow
def test_a_family_is_fine_tuned_and_stays_loadable_by_transformers(folders, tmp_path, name):
    data, output = tmp_path / "pairs.tsv", tmp_path / "tuned"
    data.write_text("".join(f"{text}\tDibo fulo.\n" for text in sentences(150)))
    changes = {"learning_rate": 0.01, "batch_tokens": 80, "dropout": 0.0}
    run, _ = train(
        data,
        output,
        Budget(2, np.inf, np.inf),
        init=f"{folders[name]};prefix=go:",
        languages=("en", "de"),
        changes=changes,
    )
    assert run.history[-1].chrf == 100
    assert_logits_equal(output, transformers.AutoModelForSeq2SeqLM.from_pretrained(output), 1e-3)
    assert json.loads((output / "config.json").read_text())["dragoman"]["prefix"] == "go:"


@pytest.mark.slow
def test_a_second_run_may_not_train_into_a_folder(tmp_path):
    data, output = tmp_path / "pairs.tsv", tmp_path / "model"
    data.write_text("".join(f"{text}\t{text}!\n" for text in sentences(20)))
    output.mkdir()
    with locked(output):
        status, _, errors = dragoman(
            "train", "--data", data, "--from", "en", "--to", "de", "--output", output
        )
    assert (status, "Another run is writing" in errors) == (1, True), errors
    assert not list(output.iterdir())
