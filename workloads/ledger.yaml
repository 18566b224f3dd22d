# Numbered items over every link of a mesh, atomically and by timeout-and-retry.
kind: ledger
round: 4ms      # one message and its answer; an atomic transfer takes two rounds
patience: 5s    # how long timeout-and-retry tries before it gives an item up
