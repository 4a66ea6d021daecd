"""Finds and loads the fastest build of the native library that this processor runs."""

import ctypes
import platform
from ctypes import c_char_p, c_float, c_int, c_int32, c_int64, c_void_p
from functools import cache
from importlib.util import find_spec

from dragoman.model.backends.native.builds import builds_for

ACTIVATIONS = ("relu", "silu", "gelu", "gelu_tanh")
BLOCK = 128  # kBlock in quantize.h


class NativeSpec(ctypes.Structure):
    """The model's sizes and options, laid out as `DragomanSpec` in interface.h."""

    _fields_ = (
        *((name, c_int32) for name in ("width", "head_groups", "head_depth", "head_parts")),
        *((name, c_int32) for name in ("encoder_layers", "decoder_layers")),
        *((name, c_int32) for name in ("encoder_hidden", "decoder_hidden")),
        *((name, c_int32) for name in ("vocabulary", "max_length")),
        *((name, c_int32) for name in ("pre_norm", "rms_norm", "activation", "gated")),
        *((name, c_int32) for name in ("recurrent_decoder", "starts_from_zeros")),
        ("has_alignment_head", c_int32),
        *((name, c_float) for name in ("norm_epsilon", "embedding_scale", "output_scale")),
        *((name, c_int32) for name in ("renormalize", "end_token")),
        *((name, c_int32) for name in ("rows", "slots", "source_tokens")),
        *((name, c_int32) for name in ("narrow_cache", "screened", "threads")),
    )


SIGNATURES = {
    "create": [c_void_p],
    "destroy": [c_void_p],
    "set_linear": [c_void_p, c_char_p, c_void_p, c_void_p, c_int, c_int],
    "set_table": [c_void_p, c_void_p, c_void_p, c_int, c_int, c_int, c_int],
    "set_floats": [c_void_p, c_char_p, c_void_p, c_int],
    "set_banned": [c_void_p, c_void_p, c_int],
    "weight_bytes": [c_void_p],
    "trim": [c_void_p],
    "encode": [c_void_p, c_void_p, c_void_p, c_int, c_void_p],
    "attach": [c_void_p, c_void_p, c_void_p, c_void_p, c_void_p, c_void_p, c_int],
    "step": [c_void_p, c_void_p, c_int, c_void_p, c_void_p, c_void_p, c_void_p, c_int],
    "attention": [c_void_p, c_void_p, c_int, c_void_p, c_int, c_int, c_void_p],
    "score": [*[c_void_p] * 6, c_int, c_int, c_void_p],
    "read_states": [c_void_p, c_void_p],
    "set_preview": [c_void_p, c_void_p, c_void_p, c_void_p, c_int, c_int],
    "set_preview_lift": [c_void_p, c_float],
    "try_preview": [c_void_p, c_void_p, c_int, c_void_p, c_void_p, c_int],
    "multiply": [c_void_p, c_void_p, c_void_p, c_int, c_int, c_int, c_void_p],
    "supports": [c_char_p],
}


def _path(build: str) -> str | None:
    found = find_spec(f"{__package__}._{build}")
    return found.origin if found else None


@cache
def load_build(build: str) -> ctypes.CDLL:
    """Loads one build, and declares its functions' types."""
    library = ctypes.CDLL(_path(build))
    for name, arguments in SIGNATURES.items():
        getattr(library, f"dragoman_{name}").argtypes = arguments
    library.dragoman_create.restype = c_void_p
    library.dragoman_weight_bytes.restype = c_int64
    return library


def runnable_builds() -> list[str]:
    """Returns the builds that this processor runs, fastest first.

    There are none if the library was not built or does not load.
    """
    if _path("portable") is None:
        return []
    try:
        supports = load_build("portable").dragoman_supports
    except OSError:
        return []
    return [
        name for name in builds_for(platform.machine()) if _path(name) and supports(name.encode())
    ]
