"""Tables, claims and figures for the Zipf game."""
