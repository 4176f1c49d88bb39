"""Board games, a grid world, and the adapters for Gymnasium and OpenSpiel."""
