"""Numbers from before and after a change of code or files never share a run."""

from pathlib import Path

import pytest

import toys
from toys.runs.loading.request import make_request
from toys.runs.storage import digests

QUIET = {"workers": 0, "progress": False, "seeds": 2}


@pytest.fixture
def reader(line, rewrite):
    rewrite(line, "    train: Train", '    file: str | None = setting(None, "")\n    train: Train')
    return line


def test_a_file_that_changes_between_seeds_gives_no_results(reader, rewrite):
    Path("games.txt").write_text("f5")
    append = "    with open(s.file, 'a') as file:\n        file.write('d6')\n"
    rewrite(reader, "    line = trained", append + "    line = trained")
    with pytest.raises(toys.RunError, match=r"games\.txt changed"):
        toys.run(reader, {"file": "games.txt"}, out="run", **QUIET)
    assert not Path("run/results.json").exists()


def test_weights_that_are_overwritten_in_a_named_folder_are_noticed(reader):
    Path("model").mkdir()
    Path("model/weights").write_text("old")
    request = make_request(reader, {"file": "model"})
    before = digests.code_digest(request)
    assert digests.code_digest(request) == before
    Path("model/weights").write_text("newer")
    assert digests.code_digest(request) != before


def test_a_word_that_is_also_a_files_name_is_no_input(reader):
    requests = make_request("onion", {"model.cell": "lstm"}), make_request(reader, {"file": "out"})
    before = [*map(digests.code_digest, requests)]
    Path("lstm").write_text("a log")
    Path("out").mkdir()
    Path("out/run.json").write_text("{}")
    assert [*map(digests.code_digest, requests)] == before


def test_a_python_whose_imports_are_stale_is_told_to_restart(line, monkeypatch):
    digests.refuse_stale_imports()
    monkeypatch.setattr(digests, "version", lambda package: "a later one")
    with pytest.raises(toys.RunError, match="Restart Python"):
        toys.run(line, **QUIET)


def test_data_that_does_not_come_from_the_seed_is_refused(line, rewrite):
    rewrite(line, "np.float32(s.slope)", "np.float32(np.random.default_rng().normal())")
    with pytest.raises(toys.InputError, match="job line gets other data each time"):
        toys.run(line, **QUIET)
