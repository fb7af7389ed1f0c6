"""Embeddings, labels and images in the forms that people have them, against the plain arrays."""

import logging
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

import toys
from toys.analysis.geometry.additive import additivity
from toys.worlds.vision.combinations import every_combination
from toys.worlds.vision.embedding_files import read_embeddings
from toys.worlds.vision.image_files import FileGrid

LABELS = np.tile(every_combination((3, 2)), (4, 1))
X = np.random.default_rng(0).integers(-64, 64, (24, 5)) / 16  # exact in every type, and in text
ANIMALS = np.array(["cat", "cow", "élan"])[LABELS[:, 0]]
CONCEPTS = ("animal", "size")
FRAME = pd.DataFrame({"id": range(24), "animal": ANIMALS, "size": LABELS[:, 1] / 10, "kg": X[:, 0]})
WIDE = FRAME.join(pd.DataFrame(X).add_prefix("dim_"))
TENSORS = {"embeddings": torch.tensor(X).bfloat16(), "size": torch.tensor(LABELS[:, 1].copy())}


def npz(file, embeddings=X, animal=ANIMALS):
    np.savez(file, embeddings=embeddings, animal=animal, size=LABELS[:, 1])
    return file


FORMS = {
    "pandas.csv": WIDE.to_csv,
    "excel.csv": lambda file: WIDE.to_csv(file, sep=";", decimal=",", encoding="cp1252"),
    "wide.tsv": lambda file: WIDE.to_csv(file, sep="\t", encoding="utf-16", lineterminator="\r\n"),
    "lists.csv": FRAME.assign(vector=X.tolist()).to_csv,
    "named.csv": FRAME.drop(columns="kg").join(pd.DataFrame(X, columns=[*"vwxyz"])).to_csv,
    "wide.parquet": WIDE.astype({"animal": "category"}).to_parquet,
    "lists.parquet": FRAME.assign(embedding=list(X)).set_index("animal").to_parquet,
    "a.safetensors": lambda file: save_file(
        TENSORS | {"animal": torch.tensor(LABELS[:, 0].copy())}, file
    ),
    "a.pt": lambda file: torch.save(TENSORS | {"animal": ANIMALS.tolist()}, file),
    "bfloat16.npz": lambda file: npz(file, X.astype(ml_dtypes.bfloat16)),
    "stacked.npz": lambda file: npz(file, X[:, None].astype(np.float16)),
    "spaces.npz": lambda file: npz(file, animal=np.char.add(ANIMALS, ["", " ", "\xa0\t"] * 8)),
    "floats.npz": lambda file: npz(
        file, animal=(LABELS[:, 0] + 1) * np.repeat([0.1, np.float32(0.1)], 12)
    ),
}


@pytest.mark.parametrize("file", FORMS)
def test_every_form_gives_the_same_embeddings_and_classes(file):
    FORMS[file](file)
    found = read_embeddings(file, CONCEPTS)
    assert (found.embeddings.tolist(), found.labels.tolist()) == (X.tolist(), LABELS.tolist())


def test_the_classes_are_printed_once(capsys):
    settings = {"world.embedding_file": npz("e.npz"), "world.concepts": CONCEPTS, "world.seen": 0.7}
    toys.run("linear-orthogonal", settings, seeds=2, workers=0)
    assert capsys.readouterr().err.count("classes of animal: cat (8), cow (8), élan (8)") == 1
    assert logging.getLogger("toys").handlers == []


@pytest.mark.parametrize("gap", ["", "  ", "nan", "None", "<NA>", None, np.nan])
@pytest.mark.parametrize("file", ["e.npz", "e.csv", "e.parquet"])
def test_a_gap_is_refused_by_its_column_and_row(file, gap):
    animals = [*ANIMALS[:5].tolist(), gap, *ANIMALS[6:].tolist()]
    npz("e.npz", animal=np.asarray(animals, dtype=str))
    WIDE.assign(animal=animals).to_csv("e.csv")
    WIDE.assign(animal=animals).to_parquet("e.parquet")
    with pytest.raises(toys.InputError, match="row 5 of 'animal' has no value"):
        read_embeddings(file, CONCEPTS)


def test_minus_one_is_a_class_of_signs_and_a_gap_among_pandass_codes():
    assert read_embeddings(npz("e.npz", animal=LABELS[:, 0] - 1), CONCEPTS).labels.max() == 2
    codes = pd.Categorical([None, *ANIMALS[1:]]).codes
    with pytest.raises(toys.InputError, match="pandas's code for no value"):
        read_embeddings(npz("e.npz", animal=codes), CONCEPTS)


def test_other_forms_are_refused_with_advice_that_works():
    np.save("e.npy", X)
    Path("e.xlsx").write_text("no table")
    for file in ("e.npy", "e.xlsx"):
        with pytest.raises(toys.InputError, match=r"We read \.npz, .* \.parquet"):
            read_embeddings(file, CONCEPTS)
    column = FRAME.animal.astype(object)
    with pytest.raises(toys.InputError, match=r"np\.asarray\(column, dtype=str\)"):
        read_embeddings(npz("e.npz", animal=column), CONCEPTS)
    assert read_embeddings(npz("e.npz", animal=np.asarray(column, dtype=str)), CONCEPTS)
    WIDE.assign(dim_3=WIDE.dim_3.where(WIDE.id != 7)).to_csv("e.csv")
    with pytest.raises(toys.InputError, match="row 7 of 'embeddings' is not finite"):
        read_embeddings("e.csv", CONCEPTS)


def test_the_additive_fit_takes_labels_of_any_kind_and_rows_in_any_blocks(monkeypatch):
    design = np.hstack([np.eye(3)[LABELS[:, 0]], np.eye(2)[LABELS[:, 1]]])
    residuals = X - design @ np.linalg.lstsq(design, X)[0]
    wanted = 1 - residuals.var(0).sum() / X.var(0).sum()
    monkeypatch.setattr("toys.analysis.geometry.additive._BLOCK_NUMBERS", 35)
    for labels in (LABELS, LABELS / 3, np.column_stack([ANIMALS, LABELS[:, 1] > 0])):
        assert additivity(np.float16(X), labels) == pytest.approx(wanted)


def test_dspritess_hdf5_gives_the_images_of_its_npz():
    classes = every_combination((1, 2, 2, 1, 2, 2))
    images = np.random.default_rng(0).integers(2, size=(16, 4, 4), dtype=np.uint8)
    np.savez("d.npz", imgs=images, latents_classes=classes)
    with h5py.File("d.hdf5", "w") as file:
        file["imgs"], file["latents/classes"] = images, classes
    one, other = (
        FileGrid(name, ("shape", "size"), (2, 2), 4).examples(0, every_combination((2, 2)))
        for name in ("d.npz", "d.hdf5")
    )
    assert np.array_equal(one, other)


def test_a_folder_of_images_is_read_by_its_table():
    Path("mine/all").mkdir(parents=True)
    for row, (animal, size) in enumerate(LABELS):
        grey = np.full((9 + row, 12), 40 * animal + 20 * size, np.uint8)
        image = Image.fromarray(grey.astype(np.uint16) << 8 if row % 4 == 0 else grey)
        (image.convert("RGBA") if row % 4 == 1 else image).save(f"mine/all/{row}.png")
    FRAME.assign(file=[f"all/{row}.png" for row in range(24)]).to_csv("mine/labels.csv")
    wanted = every_combination((3, 2))
    for path in ("mine", "mine/labels.csv"):
        pictures = FileGrid(path, CONCEPTS, (3, 2), 8).examples(0, wanted)
        assert pictures.shape == (6, 8, 8, 3)
        assert pictures.mean((1, 2, 3)).tolist() == (wanted @ [40, 20]).tolist()
    Path("mine/all/3.png").unlink()
    with pytest.raises(toys.InputError, match=r"missing, such as .*3\.png"):
        FileGrid("mine", CONCEPTS, (3, 2), 8)
    with pytest.raises(toys.InputError, match=r"needs one labels\.csv"):
        FileGrid("mine/all", CONCEPTS, (3, 2), 8)
