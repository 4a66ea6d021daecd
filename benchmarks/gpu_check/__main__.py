"""Checks and times the GPU path in a few minutes, on models that it makes up."""

import argparse
import gc
import os
import platform
import sys
from importlib.util import find_spec
from pathlib import Path

from benchmarks.gpu_check.report import Report

# The others are imported late, so that the report has the time that torch takes, or its hang.


def start(report, model, precision, arguments):
    """Returns the fast back end, made as a server makes it, or else the eager one."""
    from benchmarks.gpu_check.shapes import RULES
    from dragoman.model.backends.options import BackendOptions
    from dragoman.model.backends.pytorch import loading

    options = BackendOptions(
        device=arguments.device,
        precision=precision,
        kernels="pytorch",
        max_batch_rows=max(model.timed_rows),
        max_beams=4,
    )
    with report.phase("Loading the weights, and setting aside slots"):
        eager = loading.load_torch_backend(model.spec, RULES, model.weights, options)
    if arguments.eager:
        return eager
    with report.going_on_after_errors():
        with report.phase("Compiling Triton's kernels, and capturing graphs"):
            fast = loading.with_graphs(eager)
        with report.phase("Comparing with the eager step"):
            differences = loading.differences(eager, fast)
        for rows, difference in differences.items():
            is_close = difference.is_within(loading.TOLERANCES[eager.forward.dtype])
            report.check(is_close, f"Difference from the eager step at {rows} rows: {difference}")
        return fast
    return eager


def check_model(report, model, arguments):
    import torch

    from benchmarks.gpu_check import parity

    with report.phase(f"== {model.name}: making weights and the reference"):
        reference = parity.Reference(model)
    for precision in model.precisions:
        with report.going_on_after_errors():
            check_precision(report, model, precision, reference, arguments)
        gc.collect()
        torch.cuda.empty_cache()  # The next back end is sized by the memory that is free.


def check_precision(report, model, precision, reference, arguments):
    from benchmarks.gpu_check import parity

    report.subject = f"{model.name} in {precision}"
    report.say(f"== {report.subject}")
    backend = start(report, model, precision, arguments)
    graphs = getattr(backend, "graph_count", 0)
    report.say(f"Kernels: {backend.forward.kernels.name}; CUDA graphs: {graphs}")
    for name, errors in parity.errors(model, backend, reference).items():
        figures = f"mean {errors.mean():.2g}, largest {errors.max():.2g}"
        report.check(errors.mean() <= parity.LIMITS[precision], f"{name}: {figures}")
    if precision == model.precisions[-1]:
        time_model(report, model, backend, arguments)


def time_model(report, model, backend, arguments):
    from benchmarks.gpu_check import speed

    for wanted in model.timed_rows:
        rows, on_device, on_host = speed.step_milliseconds(model, backend, wanted)
        report.say(f"A step at {rows} rows: {on_device:.3f} ms device, {on_host:.3f} ms host")
        report.record(f"ms a step at {rows} rows", round(on_device, 3))
    single = max(speed.our_rate(model, backend, 1, 1) for _ in range(3))
    report.say(f"One greedy sentence: {single:,.0f} tokens a second, {1000 / single:.3f} ms each")
    bulk = speed.our_rate(model, backend, model.bulk_sentences, speed.BEAMS)
    report.say(f"Beam 4 in bulk: {bulk:,.0f} tokens a second")
    report.record("tokens a second", {"one": round(single), "bulk": round(bulk)})
    if arguments.as_stage:
        return
    if not find_spec("transformers"):
        report.say("transformers is not installed, so there is no peer")
    elif model.spec.positions == "halves":  # The peer is one of OPUS-MT's kind.
        with report.phase("Timing transformers"):
            rates = speed.transformers_rates(model, backend.forward.device, backend.forward.dtype)
        for name, ours, theirs in zip(("one sentence", "bulk"), (single, bulk), rates, strict=True):
            report.say(
                f"transformers, {name}: {theirs:,.0f}; ours is {ours / theirs:.2f} times that"
            )


def check_all(report, arguments):
    with report.phase("Importing torch and the engine"):
        import torch

        from benchmarks.gpu_check.shapes import MODELS
        from dragoman.model.backends.pytorch.devices import find_device
        from dragoman.model.errors import ModelError
    report.say(
        f"Python {platform.python_version()}, torch {torch.__version__}, {os.cpu_count()} cores"
    )
    try:
        with report.phase("Starting the device"):
            device = find_device(arguments.device)
    except ModelError as error:
        report.check(False, str(error))
    else:
        report.say(
            "The CPU" if device.type == "cpu" else str(torch.cuda.get_device_properties(device))
        )
        for name in arguments.shapes or (
            ["tiny"] if device.type == "cpu" else ["opus-base", "firefox", "t5-small"]
        ):
            with report.going_on_after_errors():
                check_model(report, MODELS[name], arguments)


def main():
    parser = argparse.ArgumentParser(prog="make gpu-check ARGS=", description=__doc__)
    parser.add_argument("--device", default="cuda", help="on cpu, Triton's interpreter runs")
    parser.add_argument("--shapes", nargs="+", choices=["opus-base", "firefox", "t5-small", "tiny"])
    parser.add_argument("--eager", action="store_true", help="leave out Triton and graphs")
    parser.add_argument(
        "--as-stage", action="store_true", help="of gpu-run, which has its own peer"
    )
    parser.add_argument("--report", type=Path, default=Path("build/gpu-check.txt"))
    parser.add_argument("--patience", type=float, default=90, help="silent seconds that are a hang")
    arguments = parser.parse_args()
    if arguments.device == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"

    report = Report(arguments.report, arguments.patience, arguments.as_stage)
    with report.going_on_after_errors():
        check_all(report, arguments)
    report.say(f"Checks that failed: {report.failures}. This report is in {arguments.report}.")
    sys.exit(bool(report.failures))


if __name__ == "__main__":
    main()
