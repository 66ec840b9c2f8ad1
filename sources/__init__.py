"""Files, URLs, SQL and wiki feeds, as typed batches of new rows and a position."""
