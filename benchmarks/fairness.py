"""What other clients' large requests cost a short one, and how quickly limits are enforced."""

import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from benchmarks import common
from benchmarks.resources import peak_megabytes
from tests.support.server import LiveServer, wait_until


def seconds_of(call, *arguments, **options):
    began = time.perf_counter()
    result = call(*arguments, **options)
    return time.perf_counter() - began, result


def main():
    arguments = common.parser(__doc__).parse_args()
    lines, options = common.read_lines(arguments.source), {"target": arguments.to, "beam_size": 1}
    with LiveServer(arguments.model, "--device", "cpu") as server, ThreadPoolExecutor() as pool:
        for name, more in {"searched": {}, "sampled": {"top_p": 0.9}}.items():
            book = pool.submit(server.translate, (lines * 2000)[:2000], **options, **more)
            wait_until(lambda: server.metric("sentences_waiting"))
            time.sleep(2)
            waits = [seconds_of(server.translate, "Are you OK?", **options)[0] for _ in range(20)]
            assert not book.done()
            print(
                f"Beside 2,000 {name} sentences: median {statistics.median(waits):.2f} s, "
                f"worst {max(waits):.2f} s"
            )
            book.result()

        too_much = {
            "an 11 MB body": "a" * 11 * 2**20,
            "3 million texts": [""] * 3_000_000,
            "10 MB of sentences on one line": (" ".join(lines) * 99)[:9_800_000],
        }
        for name, text in too_much.items():
            body = json.dumps(
                {"text": text, **options}, ensure_ascii=False, separators=",:"
            ).encode()
            seconds, response = seconds_of(server.client.post, "/v1/translate", content=body)
            print(f"{name}: {response.status_code} after {seconds:.2f} s")

        def longest_gap():
            times = [time.perf_counter() for _ in server.stream("\n".join(lines[:99]), **options)]
            return max(later - earlier for earlier, later in pairwise(times))

        alone, gaps = longest_gap(), pool.submit(longest_gap)
        # Refused only by its last text, so all the rest is split and tokenized first.
        response = server.post([*(lines * 9999)[:9999], "a " * 999], format="raw", **options)
        assert response.status_code == 413
        print(
            f"A stream's longest pause: {alone:.3f} s alone, {gaps.result():.3f} s while "
            f"10,000 sentences are tokenized. Peak memory {peak_megabytes(server)} MB"
        )


if __name__ == "__main__":
    main()
