"""The ledger: numbered items passed between neighbours, beside timeout-and-retry, and audited."""
