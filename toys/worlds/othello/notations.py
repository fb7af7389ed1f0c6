"""The notations of Othello games. Each reader gives a game as its squares, 8 * row + column."""

import csv
import io
import re
import warnings
from tokenize import TokenError

import numpy as np

from toys.errors import InputError
from toys.files.tables import separator_of
from toys.worlds.othello.rules import PAD, Othello

FORMS = (
    "We read transcripts such as f5d6c3, one game a line or in a column of a .csv; PGN; GGF; "
    "WTHOR's .wtb; and .npy arrays of tokens or squares, as np.save writes them"
)
Games = list[bytearray]

_SQUARE = r"[a-h][ \t]*[1-8]"
_OPENING = "(?:c4|d3|e6|f5)"
_MOVE = rf"(?:{_SQUARE}|pass|pa|ps|--)"
_TRANSCRIPT = re.compile(rf"\s*{_OPENING}(?:[\s,;-]*{_MOVE})*\s*", re.IGNORECASE)
_ONLY_MOVES = re.compile(rf"(?:[\s,;#%-]*{_MOVE})+[\s,;#%]*", re.IGNORECASE)
_LIST_NUMBER = re.compile(rf"(?im)^[ \t]*#?[ \t]*\d+(?:[.):][ \t]*|[ \t]+)(?={_OPENING})")
_WORDS = re.compile(
    rf"""(?P<square>{_SQUARE})
      | (?P<newline>\n)
      | (?P<tag>\[[ \t]*(?P<name>\w+)[ \t]*"[^\n]*?"[ \t]*\])
      | (?P<comment>[;\#%][^\n]*)
      | (?P<ignored>[^\S\n]+ | \{{[^}}]*\}} | 1/2-1/2 | \d+[-:]\d+
                    | pass | pa | ps | \$\d+ | [-,*!?])
      | (?P<bracket>[()])
      | (?P<number>\d+\.+)
      | (?P<unknown>\S{{1,20}})""",
    re.VERBOSE | re.IGNORECASE,
)
_WTB_HEADER, _WTB_RECORD, _WTB_MOVES_AT = 16, 68, 8
_GGF_START = f"8{'-' * 27}O*{'-' * 6}*O{'-' * 27}*"


def _square(written: str) -> int:
    return 8 * (int(written[-1]) - 1) + ord(written[0].lower()) - ord("a")


def _count_moves(text: str) -> int:
    return len(re.findall(_SQUARE, text, re.IGNORECASE))


def _is_a_game(text: str) -> bool:
    """Whether the text is a transcript from an opening, and longer than one turn."""
    return bool(_TRANSCRIPT.fullmatch(text)) and _count_moves(text) > 2


def from_text(text: str) -> Games:
    """PGN or transcripts.

    Games begin at their tags; failing those, at move number 1; failing that, on each line.
    """
    if not re.search(r'(?m)^\s*\[\s*\w+\s*"', text):  # in PGN, a semicolon starts a comment
        text = "\n".join(map(_without_separators, _without_list_numbers(text).split("\n")))
    games = [bytearray()]
    tags: set[str] = set()
    numbered, depth = False, 0
    for word in _WORDS.finditer(text, _after_title(text)):
        kind, written = word.lastgroup, word.group().lower()
        if kind == "bracket" or depth:  # a variation: moves that were not played
            depth += (written == "(") - (written == ")")
            continue
        if kind == "square":
            games[-1].append(_square(written))
        elif kind == "tag":
            if games[-1] or word["name"].lower() in tags:
                games.append(bytearray())
                tags.clear()
            tags.add(word["name"].lower())
        elif kind == "unknown":
            line = text.count("\n", 0, word.start()) + 1
            raise InputError(f"{word.group()!r} on line {line} is not a move. {FORMS}")
        elif kind == "comment" and not tags and _count_moves(written) > 2:
            message = f"Moves after a {written[0]!r} were taken for a comment, and left out."
            warnings.warn(message, stacklevel=1)
        elif games[-1] and (
            written == "1." or (kind == "newline" and not (tags or numbered)) or written == "\f"
        ):
            games.append(bytearray())
        numbered |= kind == "number"
    if depth:
        raise InputError(f"the brackets of a variation in game {len(games)} do not match")
    return games if games[-1] or tags else games[:-1]


def _without_list_numbers(text: str) -> str:
    """A number before a whole game numbers the game, and one before two moves numbers a turn."""
    numbered = [line for line in text.split("\n") if re.match(r"[ \t]*#?[ \t]*\d", line)]
    rests = [_LIST_NUMBER.sub("", line) for line in numbered]
    is_list = any(map(_is_a_game, rests))
    has_turns = any(re.match(rf"(?i)[ \t]*\d+\.+[ \t]*{_SQUARE}", rest) for rest in rests)
    return _LIST_NUMBER.sub("", text) if is_list and not has_turns else text


def _without_separators(line: str) -> str:
    """`;`, `#` and `%` start a comment, unless they stand between moves or between games."""
    first, *others = re.split(r"([;#%])", line)
    if not (others and _count_moves(first)):
        return line
    parts = [first]
    for index, part in enumerate(others[1::2]):
        if not (_ONLY_MOVES.fullmatch(part) or re.match(rf"(?i){_MOVE}\b|\s*$", part)):
            return "".join(parts + others[2 * index :])
        parts.append(f",\f,{part}" if _is_a_game(part) else f" {part}")  # a form feed ends a game
    return "".join(parts)


def _after_title(text: str) -> int:
    """The first line is a title if it holds words, and is no game with a slip in it."""
    line = re.match(r"\s*([^\n]*)", text)
    assert line
    start = line[1][:200].lower()
    like_a_game = re.match(rf"[\[{{(]|(1\.\s*)?{_OPENING}", start)
    if like_a_game or len(re.findall("[a-h][1-8]", start)) > 2:
        return 0
    return line.end() if any(word["unknown"] for word in _WORDS.finditer(start)) else 0


def from_table(text: str) -> Games:
    """The column of transcripts in a CSV. Without one, each row is a game with a move in a cell."""
    separator = separator_of(text.lstrip().partition("\n")[0])
    try:
        rows = list(csv.reader(io.StringIO(text), delimiter=separator))
    except csv.Error as error:
        raise InputError(f"it is not a table ({error})") from None
    columns = {index for row in rows for index, cell in enumerate(row) if _is_a_game(cell)}
    if len(columns) > 1 and len(rows) > 1:
        raise InputError("several of its columns hold moves. Keep only the one with whole games")
    if len(columns) != 1:
        return from_text(text.replace('"', ""))
    (column,) = columns
    return from_text("\n".join("".join(row[column : column + 1]) for row in rows))


def from_ggf(text: str) -> Games:
    """The Generic Game Format of the GGS archive and NBoard."""
    records = re.findall(r"(?s)\(;(.*?);\)", text)
    if len(records) < text.count("(;"):
        raise InputError("one of its GGF games lacks its closing ;)")
    games = []
    for number, record in enumerate(records, 1):
        game = bytearray()
        for name, value in re.findall(r"([A-Z]+)\[([^\]]*)\]", record.upper()):
            move = value.partition("/")[0].strip()
            if name == "BO" and "".join(value.split()) != _GGF_START:
                raise InputError(f"game {number} does not start from the usual 8x8 position")
            if name in ("B", "W") and move not in ("PA", "PASS"):
                if not re.fullmatch("[A-H][1-8]", move):
                    raise InputError(f"{move[:20]!r} in game {number} is not a move")
                game.append(_square(move))
        games.append(game)
    return games


def from_wtb(content: bytes) -> Games:
    """WTHOR's binary records."""
    count = int.from_bytes(content[4:8], "little")
    if len(content) >= _WTB_HEADER and content[12] not in (0, 8):  # 0 also means 8
        raise InputError(f"its board has side {content[12]}, and only 8 is supported")
    if len(content) != (size := _WTB_HEADER + count * _WTB_RECORD):
        raise InputError(f"its header promises {size} bytes, but it has {len(content)}")
    games = []
    for number, start in enumerate(range(_WTB_HEADER, size, _WTB_RECORD), 1):
        codes = content[start + _WTB_MOVES_AT : start + _WTB_RECORD].rstrip(b"\0")
        places = [divmod(code, 10) for code in codes]
        for move, (row, column) in enumerate(places, 1):
            if not (1 <= row <= 8 and 1 <= column <= 8):
                raise InputError(f"move {move} of game {number} is not a square")
        games.append(bytearray(8 * (row - 1) + column - 1 for row, column in places))
    return games


def from_npy(content: bytes) -> Games:
    """A row for each game, of Othello-GPT's tokens from 1 to 60 or of squares from 0 to 63.

    The first moves tell which, since the four openings have other numbers in each.
    """
    try:
        array = np.atleast_2d(np.lib.format.read_array(io.BytesIO(content), allow_pickle=False))
    except (ValueError, TypeError, MemoryError, SyntaxError, TokenError):
        raise InputError(f"it is not an array of numbers of one length. {FORMS}") from None
    if array.ndim != 2 or array.dtype.kind not in "iu" or not array.size:
        raise InputError(
            f"it must hold a row of integers for each game, not {array.dtype}{array.shape}"
        )
    squares, array = np.asarray(Othello(8).token_squares), array.astype(np.int64)
    openings = [_square(each) for each in ("c4", "d3", "e6", "f5")]
    are_tokens = np.isin(array[:, 0], 1 + np.searchsorted(squares, openings)).mean() > 0.5
    played = array > PAD if are_tokens else array >= 0
    wrong = (array > (len(squares) if are_tokens else 63)) | (played > played.cumprod(1))
    if wrong.any():
        game, move = np.argwhere(wrong)[0] + 1
        raise InputError(f"move {move} of game {game} is out of range, or follows padding")
    array = squares[np.maximum(array - 1, 0)] if are_tokens else array
    return [bytearray(row[kept]) for row, kept in zip(array.astype(np.uint8), played, strict=True)]
