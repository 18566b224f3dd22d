"""The columns that open both tables, and say which trial and job a row belongs to."""

from testbed.columns.column import INTEGER, NO_METRIC, TEXT, Column


class Keys:
    trial = Column(TEXT, "tables", NO_METRIC, "The trial's name, which is also its folder's")
    scenario = Column(TEXT, "tables", NO_METRIC, "The scenario's name")
    detector = Column(TEXT, "tables", NO_METRIC, "The detector's name")
    response = Column(TEXT, "tables", NO_METRIC, "The response's name")
    seed = Column(INTEGER, "tables", NO_METRIC, "The seed of the fault schedule")
    job = Column(TEXT, "tables", NO_METRIC, "The job's name. Empty if the trial has no job")
