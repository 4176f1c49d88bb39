import io
import re

import numpy as np
import pytest
from PIL import Image, ImageSequence
from tiny_games import make_bandit

import mctslab as ml
from mctslab.experiments.trajectories import Trajectory, append_trajectories
from mctslab.games.joystick import ACTION_NAMES
from mctslab.lab.keyboard import get_joystick_action
from mctslab.viz.recording import Recording


def test_growth_yields_trees_of_smaller_budgets():
    game = ml.make("shooter")
    snapshots = list(ml.VTS(simulations=300).search(game, game.reset(0), 7).growth([1, 40, 300]))
    for snapshot, budget in zip(snapshots, [1, 40, 300], strict=True):
        assert np.array_equal(
            snapshot.nodes, ml.VTS(simulations=budget).search(game, game.reset(0), 7).nodes
        )


def test_bonus_equals_ucb1_exploration_term():
    tree = ml.UCT(simulations=20, exploration=3).search(make_bandit(0, 1), 0)
    assert tree.bonus(1) == pytest.approx(3 * np.sqrt(np.log(20) / tree.nodes[1].visits))


@pytest.mark.parametrize(
    "make_displayable",
    [
        lambda: ml.UCT().search(make_bandit(0, 1), 0),
        lambda: ml.Random().search(make_bandit(0, 1), 0),
        lambda: ml.play("shooter", ml.Random()),
        lambda: ml.play("CartPole-v1", ml.Random()),
        lambda: ml.play(make_bandit(1), ml.Random(name="$a^$")),
        lambda: ml.lab.Playground(),
        lambda: ml.lab.Keyboard("shooter"),
    ],
)
def test_every_widget_has_fallback_image(make_displayable):
    data, _ = make_displayable()._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in data
    assert len(Image.open(io.BytesIO(data["image/png"])).getcolors(2**24)) > 2


def test_gif_contains_frames_of_both_episodes(tmp_path):
    short, long = (
        ml.play("shooter", ml.CA(8), seed, max_frames) for seed, max_frames in ((0, 100), (1, 200))
    )
    with Image.open(ml.lab.save_gif(tmp_path / "both.gif", short, long, every=4)) as gif:
        assert gif.n_frames == 11
        gif.seek(10)
        last = np.array(gif.convert("RGB"))[-192:].astype(int)
    for region, episode in (last[:, :256], short), (last[:, -256:], long):
        *_, expected = ml.screens(ml.make("shooter"), episode.actions, episode.seed)
        assert abs(region - expected).max() < 16


def test_gif_marks_ended_episodes_and_reports_progress(tmp_path, capsys):
    episodes = [ml.play("shooter", "Random", max_frames=max_frames) for max_frames in (10, 20)]
    path = ml.lab.save_gif(tmp_path / "both.gif", episodes)
    assert "4/4 frames" in capsys.readouterr().err
    has_banner, durations = [], []
    with Image.open(path) as gif:
        for frame in ImageSequence.Iterator(gif):
            row_above_screens = np.array(frame.convert("L"))[-193]
            has_banner.append((row_above_screens[[250, -5]] < 50).tolist())
            durations.append(frame.info["duration"])
    assert has_banner == [[False, False], [True, False], [True, False], [True, True]]
    assert durations[-1] >= 1000 > max(durations[:-1])
    ml.lab.save_gif(path, episodes, progress=False)
    assert capsys.readouterr().err == ""


@pytest.mark.slow
def test_stored_episode_replays_only_in_its_game(tmp_path):
    game = make_bandit(1, 2)
    ml.run([game, "shooter"], ml.UCT(simulations=9), 1, 50, tmp_path, workers=1)
    stored = {episode.game: episode for episode in ml.load_episodes(tmp_path)}
    assert (
        Recording.from_episode(stored["shooter"]).rebuild_tree(7).best_action
        == stored["shooter"].actions[7]
    )
    assert Recording.from_episode(stored["Table"], game=game).rebuild_tree(0).best_action == 1
    with pytest.raises(ValueError, match="pass it as game="):
        Recording.from_episode(stored["Table"])
    with pytest.raises(ValueError, match="is not the one that played"):
        Recording.from_episode(stored["Table"], game=make_bandit(5, 5))


def test_keys_map_to_joystick_actions():
    presses = [], ["FIRE", "LEFT", "DOWN"], ["LEFT", "RIGHT", "UP"]
    assert [ACTION_NAMES[get_joystick_action(keys)] for keys in presses] == [
        "NOOP",
        "DOWNLEFTFIRE",
        "UP",
    ]


def test_save_appends_each_episode_once(tmp_path):
    path = tmp_path / "play.jsonl"
    append_trajectories(path, [old := Trajectory("pong", 0, (1, 2), "keyboard")])
    keyboard = ml.lab.Keyboard("shooter", path)
    for keys in ["UP"], ["DOWN"]:
        keyboard.on_tick(keys)
        keyboard.on_save()
        keyboard.on_save()
        keyboard.on_new_game()
    assert ml.load_trajectories(path, "pong") == [old]
    saved = ml.load_trajectories(path, "shooter")
    assert [(item.seed, item.actions) for item in saved] == [(0, (2,)), (1, (5,))]
    with pytest.raises(ValueError, match="choose one with game="):
        ml.load_trajectories(path)


def test_append_does_not_modify_file_of_other_format(tmp_path):
    (tmp_path / "notes").write_text("unrelated")
    with pytest.raises(ValueError, match=r"line 1 .* is not a trajectory"):
        append_trajectories(tmp_path / "notes", [Trajectory("pong", 0, (1,), "keyboard")])
    assert (tmp_path / "notes").read_text() == "unrelated"


def test_format_1_still_loads(tmp_path):
    line = '{"format": 1, "game": "pong", "seed": 3, "actions": [0, 17], "source": "keyboard"}'
    (tmp_path / "old.jsonl").write_bytes(f"\ufeff\r\n{line}\r\n".encode())
    assert ml.load_trajectories(tmp_path / "old.jsonl") == [("pong", 3, (0, 17), "keyboard")]


def test_truncated_line_loses_only_its_trajectory(tmp_path):
    path = tmp_path / "play.jsonl"
    first, second, third = (Trajectory("pong", seed, (1, 2), "keyboard") for seed in range(3))
    append_trajectories(path, [first, second])
    content = path.read_bytes()
    for end in range(content.rindex(b"{") + 1, len(content)):
        path.write_bytes(content[:end])
        with pytest.warns(UserWarning, match="line 3 of .* is skipped"):
            append_trajectories(path, [third])
            assert ml.load_trajectories(path) == [first, third]


@pytest.mark.filterwarnings("ignore:line 1")
@pytest.mark.parametrize("content", ["", "\n\n", '{"format": 1, "ga'])
def test_file_without_trajectories_is_rejected_but_appendable(tmp_path, content):
    (path := tmp_path / "play.jsonl").write_text(content)
    with pytest.raises(ValueError, match="contains no actions"):
        ml.load_trajectories(path)
    append_trajectories(path, trajectories := [Trajectory("pong", 0, (1,), "keyboard")])
    assert ml.load_trajectories(path) == trajectories


class CountingAgent:
    def decide(self, game, state, seed, memory):
        return ml.Decision(memory or 0, memory=(memory or 0) + 1)


def test_agent_without_base_class_plays_in_widgets():
    playground = ml.lab.Playground(["shooter"], [CountingAgent(), "UCT"])
    for offset in 1, 1, -1, 1, 1:
        playground.on_step(offset)
    assert playground.recordings[0].actions == [0, 1, 2]
    with pytest.raises(ValueError, match="CountingAgent returned no tree"):
        ml.lab.Player(ml.play("shooter", CountingAgent(), max_frames=15)).on_show_tree(0)


def test_rebuilt_tree_restores_planner_memory():
    episode = ml.play("shooter", ml.Adaptive(simulations=9, horizon=50), max_frames=50)
    assert Recording.from_episode(episode).rebuild_tree(9).history.recent_actions == episode.actions


@pytest.mark.parametrize("planner", [ml.Adaptive, ml.VTS])
def test_snapshot_marks_choice_of_smaller_budget(planner):
    game = ml.make("shooter")
    outline = ml.lab.TreeView(planner(simulations=200).search(game, game.reset(0))).outline
    for index in reversed(range(len(outline.simulation_counts))):
        outline.select_snapshot(index)
        outline.open_best_line()
        smaller = planner(simulations=outline.simulation_counts[index]).search(game, game.reset(0))
        rows = outline.get_view()["rows"]
        assert [row["node"] for row in rows if row["is_on_best_line"]] == [0, *smaller.best_line()]
        assert [row["node"] for row in rows if row["role"] == "played"] == [smaller.best]


def test_explanation_follows_final_move_rule():
    def get_explanation(rule):
        tree = ml.UCT(simulations=30, final_move=rule).search(make_bandit(0, 1), 0)
        return ml.lab.TreeView(tree).tree_view["explanation"]

    assert re.match(
        "It plays 1.* 2 edges .* most visits and the highest value", get_explanation("visits")
    )
    assert re.match(
        "It plays 0.* own final-move", get_explanation(lambda children: children["value"].argmin())
    )


@pytest.mark.parametrize(
    ("rewards", "simulations", "final_move", "expected"),
    [
        ((0, 0, 1), 3, "visits", "most visits (3 tie; tie-break: the highest value)"),
        ((0, 1, 1), 3, "visits", "visits (3 tie; tie-break: the highest value, then the newest"),
        ((0, 1, 1), 4, "mean", "highest value (2 tie; tie-break: the most visits)"),
        ((0, 0, 1), 3, "mean", "has the highest value"),
    ],
)
def test_widget_and_figure_name_tie_break(rewards, simulations, final_move, expected):
    tree = ml.UCT(simulations=simulations, final_move=final_move).search(make_bandit(*rewards), 0)
    assert expected in ml.lab.TreeView(tree).tree_view["explanation"]
    assert expected in ml.viz.tree(tree).axes[0].get_title("left")
    if "newest" in expected:
        assert tree.best == max(tree.children().query("value == 1").index)


def test_explanation_of_plan_names_tie_break_and_earlier_pruning():
    game, planner = make_bandit(1, 1), ml.Adaptive(simulations=9)
    first = planner.search(game, 0)
    for tree, is_pruned in (first, False), (planner.search(game, 0, previous=first), True):
        explanation = ml.lab.TreeView(tree).tree_view["explanation"]
        assert "tie-break: the newest plan" in explanation
        assert ("pruned" in explanation) == is_pruned


def test_queued_tree_request_does_not_reopen_tree_after_seek():
    player = ml.lab.Player(ml.play("shooter", ml.UCT(simulations=9), max_frames=15))
    player.on_show_tree(0)
    player.on_step(-1)  # clamped to the same step
    assert player.tree_view["rows"]
    player.on_seek(1)
    player.on_select_snapshot(0)
    assert player.tree_view == {}


def test_menus_accept_single_game_and_planner():
    for game, name in ("CartPole-v1", "CartPole-v1"), (make_bandit(1), "Table"):
        for planner in "UCT", ml.UCT():
            menus = ml.lab.Playground(game, planner).menus
            assert (menus["games"], menus["planners"]) == ([name], ["UCT"])


def test_trajectory_replays_like_episode():
    episode = ml.play("shooter", ml.Random(), seed=2)
    trajectory = Trajectory("shooter", 2, episode.actions, "Random")
    for recording in ml.lab.Player(trajectory, [episode, trajectory]).recordings:
        assert (tuple(recording.rewards), recording.end_reason) == (episode.rewards, "game over")
    with pytest.raises(ValueError, match=f"shooter ends after {episode.steps:,} of"):
        ml.lab.Player(trajectory._replace(actions=(*episode.actions, 0)))
    with pytest.raises(ValueError, match=r"actions \[18\] are invalid in shooter"):
        ml.lab.Player(trajectory._replace(actions=(18,)))
    with pytest.raises(ValueError, match="episodes must have 1 to 100 items, not 0"):
        ml.lab.Player([])


def test_every_planner_plays_with_all_fields_set():
    playground = ml.lab.Playground("shooter", ["VTS", "Adaptive", "CA8", "Random"])
    for name, value in {"simulations": 9, "horizon": 50, "discount": 1, "exploration": 2}.items():
        playground.on_set_field(name, value)
    for index in range(4):
        playground.on_set_field("planner", index)
        playground.on_step(1)
        assert playground.playback["step_count"] == 1
