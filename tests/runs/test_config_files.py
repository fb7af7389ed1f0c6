import json
import tomllib
from pathlib import Path

import pytest
import yaml

import toys
from toys.runs.loading.catalog import built_in
from toys.runs.loading.request import make_request
from toys.runs.settings import flatten

SAME = {
    "c.toml": "seeds = 3\n[train]\nlearning_rate = 1e-3\n[model]\nwidth = 48 # é\n",
    "c.yaml": "seeds: 3\ntrain:\n  learning_rate: 1e-3 # é\nmodel.width: 48\n",
    "C.JSON": '{"seeds": 3,\n"settings": {"train.learning_rate": 1e-3, "model": {"width": 48}}}',
}


@pytest.mark.parametrize("name", built_in())
def test_a_written_file_gives_its_preset_back(name):
    wanted = make_request(name, preset="paper")
    for suffix, parse in {
        "toml": tomllib.loads,
        "yaml": yaml.safe_load,
        "json": json.loads,
    }.items():
        file = toys.write_config(name, f"c.{suffix}", preset="paper")
        assert parse(file.read_text("utf-8"))["experiment"] == name
        read = make_request(name, config=file)
        assert (flatten(read.settings), read.seeds) == (flatten(wanted.settings), wanted.seeds)
        assert read.scale == wanted.scale


@pytest.mark.parametrize("name", SAME)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(name, encoding):
    Path(name).write_bytes(SAME[name].replace("\n", "\r\n").encode(encoding))
    request = make_request("onion", config=name)
    assert request.changes == {"train.learning_rate": 0.001, "model.width": 48}
    assert len(request.seeds) == 3


def test_the_command_line_wins_over_the_file():
    Path("c.toml").write_text(SAME["c.toml"], "utf-8")
    request = make_request("onion", {"model.width": 32}, seeds=5, config="c.toml")
    assert (request.changes["model.width"], len(request.seeds)) == (32, 5)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.toml", "model.width = 1\nmodel.width = 2", "model.width is given twice"),
        ("c.yaml", "model.width: 1\nmodel:\n  width: 2", "model.width is given twice"),
        ("c.json", '{"seeds": 1, "seeds": 2}', "seeds is given twice"),
        ("c.toml", "train.learning_rate = 0,01", "decimal point"),
        ("c.yaml", "model: [1", "line 1"),
        ("c.yaml", "model.widht: 3", "model.width"),
        ("c.yaml", "- 3", "keys with their values"),
        ("c.toml", 'experiment = "maze-structure"', "maze-structure"),
        ("c.toml", "seeds = 3\n\N{EM SPACE}\n", "line 2"),
        ("c.yaml", "first_seed: 1.000", "whole number"),
        ("c.ini", "", r"\.toml"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(name, text, message):
    Path(name).write_text(text, "utf-8")
    with pytest.raises(toys.InputError, match=message):
        toys.run("onion", config=name)


def test_a_file_is_never_overwritten():
    Path("c.toml").write_text("mine")
    with pytest.raises(toys.InputError, match="already exists"):
        toys.write_config("onion", "c.toml")
    assert Path("c.toml").read_text() == "mine"


def test_a_runs_stored_settings_rerun_it(line):
    options = {"workers": 0, "progress": False, "cache": False}
    first = toys.run(line, {"slope": 2}, seeds=2, first_seed=7, out="a", **options)
    again = toys.run(line, config="a", out="b", **options)
    assert (again.seeds, again.settings, again.metrics) == ([7, 8], first.settings, first.metrics)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.toml", "```toml\n[model]\nwidth\xa0=\xa048\n```\n"),
        ("c.json", '```\n{\xa0"model.width": 48}\n```'),
        ("c.yaml", "---\ntask:\nmodel:\n\xa0\xa0width:\xa048\n---\n"),
        ("c.yaml", "model:\n  <<: {width: 7, cell: gru}\n  width: 48\n"),
    ],
)
def test_a_pasted_file_gives_the_clean_files_settings(name, text):
    Path(name).write_text(text, encoding="utf-8")
    wanted = make_request("onion", {"model.width": 48}).settings
    assert make_request("onion", config=name).settings == wanted


def test_several_yaml_documents_are_refused_as_such():
    Path("c.yaml").write_text("seeds: 3\n---\nseeds: 4")
    with pytest.raises(toys.InputError, match="several YAML documents"):
        make_request("onion", config="c.yaml")
