"""Tables, verdicts and figures, made from records alone. Nothing here imports torch."""
