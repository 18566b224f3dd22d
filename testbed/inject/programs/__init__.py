"""The programs that run inside a lab on behalf of the fault schedule."""
