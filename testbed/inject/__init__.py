"""Carries a fault schedule out on the dataplane. Only this part of a lab knows the schedule."""
