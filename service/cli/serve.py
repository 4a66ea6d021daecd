"""`dragoman serve`."""

from typing import Any

from dragoman.service.cli.common import with_settings
from dragoman.service.settings import Settings


@with_settings(*Settings.model_fields)
def serve(**given: Any) -> None:
    """Run the server. Each flag is also a variable: --max-beams is DRAGOMAN_MAX_BEAMS."""
    from dragoman.service.server import main

    main.serve(given)
