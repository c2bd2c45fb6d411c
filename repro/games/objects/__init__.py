"""The objects game: the field's common set-ups, on a user's own data."""
