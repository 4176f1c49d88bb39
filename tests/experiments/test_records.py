import dataclasses
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from user_games import PLANNERS, Walk

import mctslab as ml
from mctslab.experiments import load_episodes, play, records
from mctslab.experiments.packing import pack_sequence, unpack_sequence

deterministic = settings(derandomize=True, deadline=None, max_examples=150)


@pytest.fixture(scope="module")
def episode():
    return play(Walk(), PLANNERS[1], seed=3)


@deterministic
@given(st.lists(st.integers(0, 3)) | st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_a_sequence_round_trips_through_packing_and_json(sequence):
    assert list(unpack_sequence(json.loads(json.dumps(pack_sequence(sequence))))) == sequence


def test_packing_encodes_run_lengths_and_more_than_26_values():
    assert pack_sequence([0, 0, 0, 3, 0]) == {"values": [0, 3], "runs": "A3BA"}
    assert pack_sequence(range(28))["runs"].endswith("YZbAbB")
    assert unpack_sequence(pack_sequence(range(800))) == tuple(range(800))


@pytest.mark.parametrize("runs", ["C", "A-1", "3A", "A99999999999999"])
def test_a_malformed_or_oversized_sequence_is_rejected(runs):
    with pytest.raises(ValueError, match="packed sequence"):
        unpack_sequence({"values": [0, 1], "runs": runs})


@pytest.mark.parametrize(
    "reformat",
    [
        lambda content: content,
        lambda content: content.replace(b"\n", b"\r\n"),
        lambda content: b"\xef\xbb\xbf" + content,
        lambda content: json.dumps(json.loads(content), indent=4, sort_keys=True).encode(),
    ],
    ids=["as written", "crlf", "byte order mark", "reformatted"],
)
def test_a_record_keeps_every_field_under_any_formatting(episode, reformat):
    content, _ = records.encode(episode)
    assert dataclasses.asdict(records.decode(reformat(content))) == dataclasses.asdict(episode)


@deterministic
@given(st.data())
def test_every_changed_byte_or_truncation_is_detected(episode, data):
    content, _ = records.encode(episode)
    offset = data.draw(st.integers(0, len(content) - 1))
    suffix = data.draw(st.sampled_from([b"", content[offset + 1 :]]))
    corrupted = content[:offset] + data.draw(st.binary(max_size=1)) + suffix
    try:
        decoded = records.decode(corrupted)
    except records.DamagedRecordError, records.UnsupportedVersionError:
        return
    assert records.encode(decoded)[0] == content


def test_a_store_in_format_1_still_opens():
    """Never regenerate this store: it represents the results that users have stored."""
    (episode,) = load_episodes(Path(__file__).parent / "format_1")
    assert (episode.game, episode.planner, episode.seed) == ("Password", "VTS", 7)
    assert episode.actions == (0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0)
    assert (episode.score, episode.rewards, episode.ended) == (16, (1,) * 16, "game over")
    assert len(episode.lengths) == 16
    assert episode.settings["planner"]["parameters"]["simulations"] == 2000


@pytest.mark.slow
def test_a_toy_episode_takes_a_few_kilobytes_with_its_expert():
    expert = [play("shooter", ml.CA(8, simulations=32, horizon=200), seed) for seed in range(3)]
    episode = play("shooter", ml.CTWUCT(expert=expert, simulations=16, horizon=100))
    assert len(records.encode(episode)[0]) < 5000
