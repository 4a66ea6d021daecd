"""Names positions in a text by their lines."""


class LineCounter:
    """Positions must be asked for in rising order, which keeps the counting linear."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._line = 1

    def place_of(self, position: int) -> str:
        if position > self._position:
            self._line += self._text.count("\n", self._position, position)
            self._position = position
        return f"line {self._line}"
