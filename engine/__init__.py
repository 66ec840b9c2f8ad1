"""What the tasks do, with no Prefect: the steps of a run, the ledger and the kept rows."""
