import pytest

from toys import InputError
from toys.runs.execution.resources import Resources, slurm_minutes


@pytest.mark.parametrize(
    ("time", "minutes"),
    [(90, 90), ("30:01", 31), ("8:00:00", 480), ("2-0", 2880), ("1-2:30", 1590), ("0-0:1:1", 2)],
)
def test_each_of_slurms_ways_to_write_a_time_is_read(time, minutes):
    assert slurm_minutes(time) == minutes


@pytest.mark.parametrize("time", ["2h", "0", "1:2:3:4", "-5"])
def test_any_other_time_is_refused_before_a_job_is_sent(time):
    with pytest.raises(InputError, match="such as 90"):
        Resources(cluster="slurm", sbatch={"time": time})
