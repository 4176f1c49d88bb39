"""Planning in a Gymnasium environment."""
