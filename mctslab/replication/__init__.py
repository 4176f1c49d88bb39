"""The thesis's experiments: which episodes to play, and where tables and figures are written."""

from mctslab.replication.notebooks import reproduce
from mctslab.replication.pipeline import get_store_path, iterate_stages
from mctslab.replication.profiles import DEFAULT_PROFILE, PROFILES
from mctslab.replication.results import load_results
from mctslab.replication.study import Study

__all__ = [
    "DEFAULT_PROFILE",
    "PROFILES",
    "Study",
    "get_store_path",
    "iterate_stages",
    "load_results",
    "reproduce",
]
