"""SNN on an engine. `fit` lists the rounds, and the other modules hold their tasks."""
