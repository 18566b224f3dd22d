def survived(fault):
    """The job was using the fault's target, and went on.

    Whether a short stall is `absorbed` or `unaffected` hangs on the warm-up's noise.
    """
    return fault.carried_bytes > 0 and fault.outcome in ("unaffected", "absorbed")
