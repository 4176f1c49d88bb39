"""Widgets for JupyterLab. They work offline, and each has a fallback image. See docs/lab.md."""

from mctslab.lab.gifs import save_gif
from mctslab.lab.keyboard import Keyboard
from mctslab.lab.player import Player
from mctslab.lab.playground import Playground
from mctslab.lab.tree_view import TreeView

__all__ = ["Keyboard", "Player", "Playground", "TreeView", "save_gif"]
