"""NetIron and FastIron."""

from testbed.faults.traces.systems.form import link

FORMS = (
    link(
        ", state ",
        r"Interface (?:[^,]{1,80}? )??(?P<port>(?:ethernet |ve |lag |management )?\d[\d/:]{0,12})"
        r", state <UPDOWN>(?: - (?P<admin>(?=disabled|admin))?(?P<cause>.{1,100}))?",
    ),
)
