"""maze-dataset's vocabulary, with one token per cell and cells in row order."""

from enum import IntEnum


class Token(IntEnum):
    """The special tokens' ids. Cell c is token `FIRST_CELL + c`."""

    ADJLIST_START = 0
    ADJLIST_END = 1
    TARGET_START = 2
    TARGET_END = 3
    ORIGIN_START = 4
    ORIGIN_END = 5
    PATH_START = 6
    PATH_END = 7
    CONNECTOR = 8
    SEMICOLON = 9
    PADDING = 10


FIRST_CELL = len(Token)


def vocabulary(side: int) -> list[str]:
    """The text of each token, by id."""
    spelled = {Token.CONNECTOR: "<-->", Token.SEMICOLON: ";"}
    cells = [f"({row},{column})" for row in range(side) for column in range(side)]
    return [spelled.get(token, f"<{token.name}>") for token in Token] + cells
