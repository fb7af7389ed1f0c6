import pytest

from toys.runs.outline import load_module

SOURCE = """
import math
import a_module_that_does_not_exist as heavy

def helper():
    return math.floor(SIZE)

SIZE = 2.5
TABLE = {"a": helper()}
for name in "bc":
    TABLE[name] = len(TABLE)
UNRELATED = heavy.work()

class Settings:
    UNRELATED: int = 3
"""


def test_only_what_the_names_need_is_run(tmp_path):
    path = tmp_path / "module.py"
    path.write_text(SOURCE)
    assert load_module(path, "_outline_test", ["TABLE"]).TABLE == {"a": 2, "b": 1, "c": 2}
    assert load_module(path, "_outline_test", ["Settings"]).Settings.UNRELATED == 3
    with pytest.raises(ModuleNotFoundError):
        load_module(path, "_outline_test", ["UNRELATED"])
