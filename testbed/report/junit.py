"""A gate's judgements as JUnit XML. JUnit has no word for inconclusive, so that is `skipped`."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from testbed.analysis.gate import Gate
from testbed.errors import printable

_TAGS = {"pass": "system-out", "fail": "failure", "inconclusive": "skipped", "error": "error"}
_COUNT_ATTRIBUTES = {"failures": "fail", "errors": "error", "skipped": "inconclusive"}


def xml(campaign: str, gate: Gate) -> str:
    cases: list[tuple[str, str, str]] = [
        (j.expectation, j.verdict, j.detail) for j in gate.judgements
    ]
    cases += [(f"trial {trial}", "error", why) for trial, why in gate.failed_trials.items()]
    outcomes, campaign = [outcome for _, outcome, _ in cases], printable(campaign)
    counts = {name: str(outcomes.count(outcome)) for name, outcome in _COUNT_ATTRIBUTES.items()}
    root = Element("testsuites", counts, tests=str(len(cases)))
    suite = SubElement(root, "testsuite", root.attrib, name=campaign)
    for name, outcome, detail in cases:
        case = SubElement(suite, "testcase", classname=campaign, name=printable(name))
        message = {} if outcome == "pass" else {"message": printable(f"{outcome}: {detail}")}
        SubElement(case, _TAGS[outcome], message).text = printable(detail)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
