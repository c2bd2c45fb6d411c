"""What the objects game talks about: a generated world, a table, or feature vectors."""
