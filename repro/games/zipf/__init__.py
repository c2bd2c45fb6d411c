"""The Zipf game: a Speaker names one of N inputs, whose frequencies follow a power law."""
