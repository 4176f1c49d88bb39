"""Optional planners, games and search steps. The core reaches them through mctslab.extensions."""
