"""The `ledger` workload: neighbours pass numbered items, atomically and by timeout-and-retry."""
