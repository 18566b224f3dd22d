"""Explains a real incident from its logs. A claim about a setting rests on a replay of it.

- `request`: what the user gives
- `reading`, `clocks`, `evidence`: what the logs say, on one clock and on the fabric's links
- `nccl`, `setup`: the job's settings, where each came from, and the campaign that has them
- `failures`, `cause`: when the job failed, and which fault's timing accounts for that
- `schedule`, `replay`: the faults that are played, and what becomes of the simulated job
- `remedies`: what would have saved it
- `inquiry`: the order of all that work, which ends in `findings`
- `timeline`, `cause_text`, `replay_text`, `remedy_text`: the parts of the answer
- `as_json`, `output`: what is printed, and what is left in the folder
"""
