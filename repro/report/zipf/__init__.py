"""The tables and figures that only the Zipf game has."""
