"""From journals to tables, summaries and the gate. Every figure is a function of the journal alone.

`record` indexes one trial's journal. `network`, `job`, `scoring` and `validity` compute its rows,
and `tables` collects them. `samples` and `estimates` turn rows into statistics, for `summary` and
for the gate (`expectations`, `regressions`, `gate`). The columns are declared in `testbed.columns`.
"""
