"""infold folds an agent's tool results into smaller views that the model can unfold again."""
