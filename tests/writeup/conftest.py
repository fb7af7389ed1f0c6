import pytest

import toys

AWKWARD = r"=1+1 <b>$x_1$ & 50% #2 \input{é} </script>"


@pytest.fixture
def awkward():
    """Text that means something to HTML, LaTeX, matplotlib and spreadsheets."""
    return AWKWARD


@pytest.fixture
def awkward_run(line, rewrite):
    """A run whose name, title, claim, caption and labels are all awkward."""
    for old in ("A line", "The slope is learned.", "The loss.", "Line", "Record"):
        rewrite(line, f'"{old}"', repr(AWKWARD))
    out = "-my <i>run & $(exit 9) 5%"
    return toys.run(line, {"slope": 3.1}, out=out, workers=0, progress=False)
