"""The colour study's own parts of a report."""
