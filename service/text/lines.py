"""Names positions in a text by their lines."""


class LineCounter:
    """Names the line of each position, in linear time. Positions must come in rising order."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._line = 1

    def place_of(self, position: int) -> str:
        if position > self._position:
            self._line += self._text.count("\n", self._position, position)
            self._position = position
        return f"line {self._line}"
