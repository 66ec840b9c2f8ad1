"""What a run decides before it trains: which rows to learn, and how."""
