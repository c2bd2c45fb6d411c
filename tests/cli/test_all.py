from repro.cli import paper_cost
from repro.study.config import shipped_studies
from repro.study.grid import load_study
from tests.cli.test_commands import repro


def test_it_ends_with_the_command_for_the_papers_sizes(tmp_path):
    done = repro("all", "--profile", "quick", "--shard", "112/112", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    command, cost = done.stderr.splitlines()[-2:]
    assert command.endswith("repro all --profile paper")
    assert "GB of disk" in cost
    assert "years" in cost


def test_the_stated_cost_is_that_of_todays_profile():
    runs = sum(len(load_study(path).runs) for path in shipped_studies("paper"))
    assert runs == paper_cost.RUNS, "take the figures from --dry-run again"
