"""The authors' `.zanj` files, against a plain NumPy pass over the tensors as they store them."""

import io
import json
import sys
from pathlib import Path
from zipfile import ZipFile

import jax
import numpy as np
import pytest
from scipy.special import erf, softmax

import toys
from toys.runs.loading.request import make_request
from toys.runs.settings import under
from toys.worlds.maze.generators import Mazes
from toys.worlds.maze.words import FIRST_CELL, Token, vocabulary
from toys_experiments.maze.mazes import draw
from toys_experiments.maze.network import network_jobs, solve_all

DEMO = Path(__file__).resolve().parents[3] / "shared/data/maze/demo-model.zanj"
WIDTH, HEADS, SIZE, MLP = 8, 2, 4, 12
# A 5x5 vocabulary whose cells are not in row order, as in the authors' "uniform" tokeniser.
TOKENS = vocabulary(5)[:FIRST_CELL] + vocabulary(5)[: FIRST_CELL - 1 : -1]
FITS = under("model", checkpoint="my model.zanj", layers=2, width=WIDTH, heads=HEADS)
FITS |= under("model", mlp_width=MLP, positions="learned")


def random_tensors():
    block = {f"attn.W_{n}": (HEADS, WIDTH, SIZE) for n in "QKV"}
    block |= {f"attn.b_{n}": (HEADS, SIZE) for n in "QKV"}
    block |= {"attn.W_O": (HEADS, SIZE, WIDTH), "mlp.W_in": (WIDTH, MLP), "mlp.b_in": (MLP,)}
    block |= {"mlp.W_out": (MLP, WIDTH)}
    block |= dict.fromkeys(("attn.b_O", "mlp.b_out", "ln1.w", "ln1.b", "ln2.w", "ln2.b"), (WIDTH,))
    shapes = {f"blocks.{i}.{name}": shape for i in range(2) for name, shape in block.items()}
    shapes |= {"embed.W_E": (len(TOKENS), WIDTH), "pos_embed.W_pos": (110, WIDTH)}
    shapes |= {"ln_final.w": (WIDTH,), "ln_final.b": (WIDTH,)}
    shapes |= {"unembed.W_U": (WIDTH, len(TOKENS)), "unembed.b_U": (len(TOKENS),)}
    rng = np.random.default_rng(0)
    return {name: np.float32(rng.normal(0, 0.5, shape)) for name, shape in shapes.items()}


def write_zanj(tensors, *, tokens=TOKENS, holder="maze_tokenizer", activation="gelu"):
    sizes = {"act_fn": activation, "d_model": WIDTH, "d_head": SIZE, "n_layers": 2}
    config = {"dataset_cfg": {}, "model_cfg": sizes, holder: {"token_arr": tokens}}
    state = {"blocks.0.attn.IGNORE": {"data": -1e5}}
    with ZipFile("my model.zanj", "w") as archive:
        for name, tensor in tensors.items():
            if tensor.size < 64:
                state[name] = {"data": tensor.tolist()}
            else:
                state[name] = {"$ref": f"state_dict/{name}.npy"}
                np.save(content := io.BytesIO(), tensor)
                archive.writestr(state[name]["$ref"], content.getvalue())
        index = {"zanj_model_config": config, "state_dict": state}
        archive.writestr("__zanj__.json", json.dumps(index))


def their_logits(tensors, ids):
    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * tensors[f"{name}.w"] + tensors[f"{name}.b"]

    x = tensors["embed.W_E"][ids] + tensors["pos_embed.W_pos"][: len(ids)]
    for block in ("blocks.0.", "blocks.1."):
        t = {name.removeprefix(block): tensor for name, tensor in tensors.items()}
        normed = norm(x, block + "ln1")
        q, k, v = (normed @ t[f"attn.W_{n}"] + t[f"attn.b_{n}"][:, None] for n in "QKV")
        pattern = softmax(np.where(np.tri(len(ids)), q @ k.mT / SIZE**0.5, -np.inf), -1)
        x = x + (pattern @ v @ t["attn.W_O"]).sum(0) + t["attn.b_O"]
        hidden = norm(x, block + "ln2") @ t["mlp.W_in"] + t["mlp.b_in"]
        x = x + hidden * (1 + erf(hidden / 2**0.5)) / 2 @ t["mlp.W_out"] + t["mlp.b_out"]
    return norm(x, "ln_final") @ tensors["unembed.W_U"] + tensors["unembed.b_U"]


def loaded(changes):
    return network_jobs(make_request("maze-structure", changes).settings)["learned"].data(0)


@pytest.mark.parametrize(("holder", "padding"), [("maze_tokenizer", 0), ("dataset_cfg", 3)])
def test_a_checkpoint_gives_its_own_logits_for_our_tokens(holder, padding, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    write_zanj(tensors := random_tensors(), holder=holder)
    network = loaded(FITS | under("model", padding=padding, start_token=padding > 0))
    ours = np.random.default_rng(0).integers(len(vocabulary(4)), size=20)
    prefix = ["<PADDING>"] * padding + ["<ADJLIST_START>"] * (padding > 0)
    ids = [TOKENS.index(word) for word in prefix + [vocabulary(4)[token] for token in ours]]
    columns = [TOKENS.index(word) for word in vocabulary(4)]
    found = jax.jit(lambda model: model(ours[None]))(network)[0]
    expected = their_logits(tensors, ids)[len(prefix) :]
    assert found.shape == expected.shape
    np.testing.assert_allclose(found[:, : len(columns)], expected[:, columns], atol=1e-4)


def test_a_step_to_a_cell_of_a_larger_grid_is_not_legal():
    world, tensors = Mazes(4, "kruskal"), random_tensors()
    tensors["unembed.b_U"][TOKENS.index("(4,4)")] = 1e3
    write_zanj(tensors)
    tokens, judged = solve_all(
        world.lattice, loaded(FITS), draw(world, jax.random.key(0), "test", 8)
    )
    assert (tokens == Token.PADDING).all()
    assert not judged.legal.any()


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"model.width": 16, "model.layers": 3}, {}, "settings model.layers=2 model.width=8[.]"),
        ({"model.heads": 4}, {}, "needs the settings model.heads=2"),
        ({"model.positions": "rotary", "model.rotary_heads": 2}, {}, "model.positions=learned"),
        ({"world.side": 6}, {}, r"no token for the cell \(0,5\). Lower world.side"),
        ({"world.side": 5}, {}, "context of 110 tokens .* Lower world.side"),
        ({"model.padding": 26}, {}, "shorter than the 111 .* Lower model.padding"),
        ({}, {"activation": "relu"}, "activation function is relu"),
        ({}, {"tokens": [*TOKENS[:FIRST_CELL], "(", ",", ")", "0"]}, "each cell one token"),
        ({"model.checkpoint": "absent.zanj"}, {}, "model.checkpoint from absent.zanj: No such"),
        ({"model.checkpoint": "text.zanj"}, {}, "damaged or of another kind"),
        ({"model.checkpoint": "mazes.zanj"}, {}, "holds no model"),
        ({"train.steps": 5}, {}, "train.steps has no effect beside model.checkpoint"),
        ({"model.checkpoint": "", "model.padding": 4}, {}, "no effect without model.checkpoint"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_by_the_setting_s_name(changes, options, message):
    write_zanj(random_tensors(), **options)
    Path("text.zanj").write_text("no zip")
    with ZipFile("mazes.zanj", "w") as archive:
        archive.writestr("__zanj__.json", '{"mazes": []}')
    with pytest.raises(toys.InputError, match=message):
        toys.run("maze-structure", FITS | changes, workers=0, progress=False)
    assert not Path("runs").exists()


def test_only_edits_need_room_in_the_context_for_more_edges():
    write_zanj(random_tensors())
    full = FITS | {"model.padding": 25}
    with pytest.raises(toys.InputError, match="shorter than the 122"):
        toys.run("maze-world-model", full, workers=0, progress=False)
    assert len(loaded(FITS | {"model.padding": 25}).architecture.prefix) == 25


@pytest.mark.long
@pytest.mark.parametrize("name", ["maze-structure", "maze-world-model"])
def test_both_papers_analyse_a_checkpoint(name):
    write_zanj(tensors := random_tensors())
    results = toys.run(name, FITS | {"model.padding": 2}, preset="smoke", progress=False)
    assert results["layouts/train"] == 0
    cells = tensors["embed.W_E"][[TOKENS.index(word) for word in vocabulary(4)[FIRST_CELL:]]]
    assert np.array_equal(results.model("learned").embed[...][FIRST_CELL:][:16], cells)
    if name == "maze-structure":
        correlations = (results[f"learned/{n}embeddings/correlation"] for n in ("", "untrained/"))
        assert len({each.item() for each in correlations}) == 2


@pytest.mark.skipif(not DEMO.exists(), reason="the authors' sample model is absent")
def test_the_authors_sample_predicts_punctuation_after_a_cell():
    changes = under("model", checkpoint=str(DEMO), layers=4, width=32, heads=2, mlp_width=128)
    changes |= {"model.positions": "learned", "world.side": 6, "world.generator": "depth-first"}
    prompts = np.asarray(draw(Mazes(6), jax.random.key(0), "test", 8).prompts)
    network = loaded(changes | {"model.padding": 200})
    guessed = np.asarray(jax.jit(lambda model: model(prompts).argmax(-1))(network))
    # It trained for a moment only, and knows that punctuation follows a cell but not which.
    after_cells = guessed[:, 1:141:2]
    assert np.isin(after_cells, [Token.CONNECTOR, Token.SEMICOLON]).mean() > 0.95
    with ZipFile(DEMO) as archive:
        theirs = np.load(archive.open("state_dict/embed.W_E.npy"))
    assert np.array_equal(network.embed[...][FIRST_CELL + 6], theirs[13])  # the cell (1,0)
