"""The workloads that run inside a lab: collectives, training, a user's command and the ledger.

Each job has a *coordinator*, a program outside the fabric that starts the job's ranks, journals
their steps and notices a hang. `coordinator` is the one for collectives, which run on `engines`;
`train` and `command` have their own. Nothing here may see the fault schedule.
"""
