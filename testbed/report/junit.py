"""A gate's judgements as JUnit XML. JUnit has no word for inconclusive, so that is `skipped`.

The file is valid under both Jenkins' schema and Ant's. Ant's requires times, which a judgement
lacks, and has no place for output in a test case, so the figures of a pass are the suite's output.
"""

from datetime import UTC, datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from testbed.analysis.gate import Gate
from testbed.errors import printable

_TAGS = {"fail": "failure", "inconclusive": "skipped", "error": "error"}
_COUNT_ATTRIBUTES = {"failures": "fail", "errors": "error", "skipped": "inconclusive"}


def xml(campaign: str, gate: Gate) -> str:
    cases: list[tuple[str, str, str]] = [
        (j.expectation, j.verdict, j.detail) for j in gate.judgements
    ]
    cases += [(f"trial {trial}", "error", why) for trial, why in gate.failed_trials.items()]
    outcomes = [outcome for _, outcome, _ in cases]
    campaign = printable(campaign).strip() or "campaign"
    about = {"name": campaign, "package": "testbed", "id": "0", "hostname": "localhost"}
    about |= {"timestamp": f"{datetime.now(UTC):%FT%T}", "time": "0", "tests": str(len(cases))}
    about |= {name: str(outcomes.count(outcome)) for name, outcome in _COUNT_ATTRIBUTES.items()}
    suite = SubElement(root := Element("testsuites"), "testsuite", about)
    SubElement(suite, "properties")
    for name, outcome, detail in cases:
        case = SubElement(suite, "testcase", classname=campaign, name=printable(name), time="0")
        if tag := _TAGS.get(outcome):
            message = printable(f"{outcome}: {detail}")
            SubElement(case, tag, type=outcome, message=message).text = printable(detail)
    lines = (printable(f"{outcome}: {name}: {detail}") for name, outcome, detail in cases)
    SubElement(suite, "system-out").text = "\n".join(lines)
    SubElement(suite, "system-err")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
