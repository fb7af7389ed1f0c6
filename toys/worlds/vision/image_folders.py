"""A user's own images: a folder of them, with a table that names each file and its labels."""

from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps

from toys.errors import InputError
from toys.files.tables import TABLE_SUFFIXES, read_table
from toys.worlds.vision.combinations import Labels
from toys.worlds.vision.labels import as_classes, require_concepts

_FILE_COLUMNS = ("file", "file_name", "filename", "path", "image")


def labelled_files(path: Path, concepts: tuple[str, ...]) -> tuple[list[Path], Labels]:
    """The images that a table lists, and their labels. `path` is the table, or its folder."""
    table_file = _table_in(path) if path.is_dir() else path
    table = read_table(table_file)
    by_name = {name.lower(): name for name in table.columns}
    column = next((by_name[name] for name in _FILE_COLUMNS if name in by_name), None)
    if column is None:
        raise InputError(f"{table_file.name} needs a column 'file', with each image's file name")
    require_concepts(concepts, table.columns)
    files = [table_file.parent / str(name).strip().replace("\\", "/") for name in table[column]]
    if missing := [file for file in files if not file.is_file()]:
        raise InputError(f"{len(missing):,} listed images are missing, such as {missing[0]}")
    if len(set(files)) < len(files):  # one could then be both a training and a test image
        raise InputError(f"{table_file.name} lists some image twice")
    return files, np.column_stack([as_classes(name, table[name].to_numpy()) for name in concepts])


def _table_in(folder: Path) -> Path:
    tables = [file for file in folder.glob("[!.]*") if file.suffix.lower() in TABLE_SUFFIXES]
    tables = [file for file in tables if file.stem == "labels"] or tables
    if len(tables) != 1:
        raise InputError("it needs one labels.csv, with a column 'file' and one for each concept")
    return tables[0]


def read_picture(file: Path, pixels: int) -> UInt8[np.ndarray, "pixels pixels 3"]:
    """An image file, upright, on black where it is transparent, and resized to a square."""
    try:
        with Image.open(file) as opened:
            image = ImageOps.exif_transpose(opened)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{file.name} is not an image that can be read ({error})") from None
    if image.mode.startswith("I;16"):  # converting it would clip at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(flat.convert("RGB").resize((pixels, pixels), Image.Resampling.BOX))
