"""The tables and figures of the signaling study."""
