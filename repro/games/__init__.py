"""The published games. They are written as a user's would be, on the names of `repro.api`."""
