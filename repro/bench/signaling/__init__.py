"""The ops and the step, at the sizes of the compact signaling game."""
