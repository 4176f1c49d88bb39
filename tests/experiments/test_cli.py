import pytest

from mctslab import replication
from mctslab.cli import main
from mctslab.experiments import Cell, Cluster, load_episodes, load_scores, play
from mctslab.experiments.dask_workers import DaskWorkers
from mctslab.experiments.progress import RunProgressBar
from mctslab.registry import planner

GRID_COMMAND = "run --games shooter --planners CA8,vts --simulations 4 --horizon 50 --max-frames 50"


@pytest.fixture
def run_cli(client, tmp_path, monkeypatch, capsys):
    """Return a function that runs a command in an empty directory: status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Cluster, "_start_workers", lambda *_: DaskWorkers(client))

    def run_command(command):
        try:
            status = main(command.split())
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run_command


@pytest.fixture
def small_profiles(monkeypatch):
    """Three stages for every profile. The last cannot be built unless the others are complete."""

    def make_cells(name, seeds):
        small_planner = planner(name, simulations=4, horizon=50)
        return [Cell(game, small_planner, seeds, 50) for game in ("shooter", "cookie_lover")]

    cells_by_stage = {
        "tuning discount": make_cells("CA2", [0]),
        "tuning rollout": make_cells("CA2", [0, 1]) + make_cells("CA4", [0, 1]),
        "toy games": make_cells("VTS", [0]),
    }

    def generate_stages(profile, folder, estimate=False, only=tuple(cells_by_stage)):
        for name in only:
            needs_tuning = name == "toy games" and not estimate
            if needs_tuning and len(load_scores(replication.get_store_path(profile, folder))) < 8:
                raise ValueError("tuning is unfinished")
            yield name, cells_by_stage[name]

    monkeypatch.setattr(replication, "iterate_stages", generate_stages)


@pytest.mark.slow
def test_a_grid_is_played_printed_and_verified(run_cli, tmp_path):
    status, stdout, _ = run_cli(
        f"{GRID_COMMAND} --seeds 1 4-5 --set discount=0.5 --set rollout=single"
    )
    settings = {"simulations": 4, "horizon": 50, "discount": 0.5, "rollout": "single"}
    assert status == 0
    assert [line.split()[:3] for line in stdout.splitlines()[1:]] == [
        ["shooter", "CA8", "3"],
        ["shooter", "VTS", "3"],
    ]
    assert load_episodes("runs")[-1] == play("shooter", planner("VTS", **settings), 5, 50)
    (tmp_path / "data").mkdir()
    (tmp_path / "runs").rename(tmp_path / "data" / "custom")
    status, stdout, _ = run_cli("verify")
    assert (status, "6 episodes verified" in stdout) == (0, True)
    record = next(tmp_path.rglob("4-*.json"))
    record.write_text(record.read_text().replace('"score": ', '"score": 1'))
    status, stdout, _ = run_cli("verify")
    assert (status, record.name in stdout) == (1, True)


def test_an_interrupt_reports_what_was_kept(run_cli, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(RunProgressBar, "update", raise_interrupt)
    status, _, stderr = run_cli("run --games shooter --planners Random --max-frames 5")
    assert (status, len(load_scores("runs"))) == (130, 1)
    assert stderr.splitlines()[-1] == (
        "mctslab: Interrupted, with 4 episodes missing. "
        "Kept 1 finished episode and 0 checkpoints in runs. Run again to resume."
    )


@pytest.mark.slow
def test_the_jit_emulator_is_compared_with_ale(run_cli):
    status, stdout, _ = run_cli("verify --console --games Seaquest --frames 150")
    assert (status, stdout.splitlines()[1].split()[:2]) == (0, ["seaquest", "150"])


@pytest.mark.slow
def test_a_profile_estimate_counts_each_episode_once(run_cli, small_profiles, tmp_path):
    status, stdout, _ = run_cli("run --profile smoke --dry-run")
    assert (status, "smoke in total: 10 episodes" in stdout) == (0, True)
    assert not list(tmp_path.iterdir())
    assert run_cli("run --profile smoke")[0] == 0
    assert len(load_scores(replication.get_store_path("smoke", tmp_path))) == 10


@pytest.mark.slow
def test_a_profile_is_filtered(run_cli, small_profiles, tmp_path):
    command = "run --profile desk --stages tuning --games Cookie-Lover --planners ca4 --seeds 1"
    assert run_cli(command)[0] == 0
    scores = load_scores(replication.get_store_path("desk", tmp_path))
    assert scores[["game", "planner", "seed"]].values.tolist() == [["cookie_lover", "CA4", 1]]


@pytest.mark.slow
def test_a_time_limit_ends_a_profile_without_an_error(run_cli, small_profiles):
    status, _, stderr = run_cli("run --profile smoke --time-limit 0s")
    assert (status, "no later stage" in stderr) == (0, True)


@pytest.mark.slow
def test_the_thesis_profile_requires_the_yes_flag(run_cli, small_profiles, tmp_path):
    status, stdout, stderr = run_cli("run --profile thesis")
    assert (status, "thesis in total: 10 episodes" in stdout, "add --yes" in stderr) == (
        2,
        True,
        True,
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_yes_flag_starts_the_thesis_profile(run_cli, small_profiles, tmp_path):
    assert run_cli("run --profile thesis --yes")[0] == 0
    assert len(load_scores(replication.get_store_path("thesis", tmp_path))) == 10


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --profile desks", "Did you mean 'desk'"),
        ("reproduce --profile x", "unknown profile 'x'"),
        ("run --games shoter --planners VTS", "Did you mean 'shooter'"),
        (f"{GRID_COMMAND} --simulations 0", "simulations must be from 1"),
        (f"{GRID_COMMAND} --set discont=1", "discont"),
        (f"{GRID_COMMAND} --set discount", "NAME=VALUE"),
        (f"{GRID_COMMAND} --seeds 5-1", "neither a seed nor a range"),
        (f"{GRID_COMMAND} --seeds 0-99999999999", "at most 1,000,000"),
        (f"{GRID_COMMAND} --seeds 1 --episodes 2", "not both"),
        (f"{GRID_COMMAND} --time-limit 1,5h", "not a duration"),
        (f"{GRID_COMMAND} --workers 0", "workers must be"),
        ("run --profile smoke --simulations 5", "--simulations applies only to a custom grid"),
        ("run --profile smoke --games boxing", "unknown game in this profile 'boxing'"),
        ("run --profile smoke --stages tune", "unknown stage 'tune'"),
        ("run --profile smoke --seeds 9", "no episode that matches"),
        ("verify", "no store of episodes in data"),
        ("verify --frames 5", "require --console"),
        ("verify --console --games adventure", "does not support adventure"),
        ("verify --console --games boxing --frames 0", "frames must be at least 1"),
        ("bench nothing", "'nothing'"),
    ],
)
def test_invalid_input_is_named_in_the_last_line(run_cli, small_profiles, command, message):
    status, _, stderr = run_cli(command)
    assert status != 0
    assert message in stderr.splitlines()[-1]


def test_a_malformed_scheduler_address_is_reported(tmp_path, capsys):
    assert (
        main([*GRID_COMMAND.split(), "--store", str(tmp_path), "--scheduler", "foo://127.0.0.1:1"])
        == 1
    )
    assert "no Dask scheduler at foo://" in capsys.readouterr().err
