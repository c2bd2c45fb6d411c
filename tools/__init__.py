"""For working on repro; no part of the package."""
