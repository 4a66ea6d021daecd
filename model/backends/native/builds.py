"""The builds of the native library. setup.py runs this file too, so it imports nothing."""

COMMON_FLAGS = [
    "-std=c++17",
    "-O3",
    "-pthread",
    "-ffp-contract=off",  # Fused multiply-adds would make results differ between processors.
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-fno-wrapv",  # Python's own flags turn this on, and it slows every indexed loop.
    "-fvisibility=hidden",
    "-Wno-psabi",
]


def builds_for(machine: str) -> dict[str, list[str]]:
    """Returns each build's name and compiler flags for a kind of processor, fastest first."""
    builds: dict[str, list[str]] = {}
    if machine == "x86_64":
        avx512 = ["-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]
        builds["avx512vnni"] = ["-DDRAGOMAN_AVX512VNNI", "-mavx512vnni", *avx512]
        builds["avxvnni"] = ["-DDRAGOMAN_AVXVNNI", "-mavx2", "-mavxvnni"]
        builds["avx512"] = ["-DDRAGOMAN_AVX512", *avx512]
        builds["avx2"] = ["-DDRAGOMAN_AVX2", "-mavx2"]
    elif machine in ("aarch64", "arm64"):
        builds["dotprod"] = ["-DDRAGOMAN_DOTPROD", "-march=armv8.2-a+dotprod"]
    return builds | {"portable": []}
