import pytest

import toys
from toys.runs.loading.catalog import built_in


@pytest.fixture
def small():
    """Runs an experiment's smoke settings, with enough seeds for verdicts."""

    def run(name, changes):
        changes = {**built_in()[name].presets["smoke"].changes, **changes}
        return toys.run(name, changes, seeds=3, first_seed=2000, workers=1, progress=False)

    return run
