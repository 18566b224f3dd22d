# Two jobs on the same hosts, so each gets about half of every link.
kind: shared
jobs:
  large: {size: 256KiB, stall_limit: 3s}
  small: {size: 128KiB, stall_limit: 3s}
