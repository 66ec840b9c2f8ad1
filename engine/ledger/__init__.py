"""The ledger, which alone says whether a row is new, changed or repeated."""
