"""The server's log. It holds neither users' text nor keys."""

import logging
import sys
import traceback

from pythonjsonlogger.json import JsonFormatter

from dragoman.service.processes.pool import WorkerError

# The fields that a line of text shows after its message. JSON has all.
SHOWN_AS_TEXT = (
    *("request_id", "models", "model_versions", "languages", "texts", "failed_texts", "sentences"),
    *("characters", "input_tokens", "output_tokens", "queue_ms", "warnings"),
)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        words = [super().format(record)]
        for name in SHOWN_AS_TEXT:
            if value := getattr(record, name, None):
                words.append(f"{name}={','.join(value) if isinstance(value, list) else value}")
        return f"{' '.join(words)}\n{getattr(record, 'stack', '')}".rstrip()


def configure_logs(log_format: str) -> None:
    handler = logging.StreamHandler()
    if log_format == "text" or (log_format == "auto" and sys.stderr.isatty()):
        handler.setFormatter(TextFormatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    else:
        fields, names = ["levelname", "message"], {"levelname": "level"}
        handler.setFormatter(JsonFormatter(fields, rename_fields=names, timestamp=True))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("dragoman").setLevel(logging.INFO)
    logging.getLogger("huggingface_hub").handlers.clear()
    logging.captureWarnings(True)
    # No format shows these, and finding them out would cost every request.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False


def stack_of(error: BaseException) -> str:
    """Returns a traceback without the exception's message, which could quote a user's text."""
    stack = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
    return f"{stack}\n{error.stack}" if isinstance(error, WorkerError) else stack
