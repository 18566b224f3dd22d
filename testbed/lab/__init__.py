"""A lab's life: its sandbox, the supervisor that owns it, and the client that drives it."""
