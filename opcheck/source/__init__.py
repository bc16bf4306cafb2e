"""The one reader of users' code. The scan reports what it finds, and `fix` edits those same places."""
