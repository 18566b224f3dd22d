"""Faults as data: the kinds that a user can write, and their expansion into a seeded schedule.

Each kind is one module in `kinds/`. `kind.py` says what such a module must declare.
"""
