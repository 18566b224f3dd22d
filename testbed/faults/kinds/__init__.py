"""One module for each fault kind, named after it. `testbed.faults.registry` finds them all.

Nothing else belongs in this folder. Code that several kinds share goes in the folder above.
"""
