"""The JUnit file, against the schemas of the tools that read it."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import xmlschema

from testbed.analysis.expectations import Judgement
from testbed.analysis.gate import Gate
from testbed.report.junit import xml
from tests.samples import sample

JENKINS = Path(__file__).parents[1] / "schemas/junit-10.xsd"
NASTY = ' <b>&amp; "x"\x01\n]]> \ufffe é'


def with_every_outcome(name):
    judgements = [Judgement(NASTY, verdict, NASTY) for verdict in ("pass", "fail", "inconclusive")]
    return xml(name, Gate(judgements, {"000-token": NASTY}))


@pytest.mark.parametrize("name", [NASTY, " "], ids=["nasty", "blank"])
@pytest.mark.parametrize("tool", ["Jenkins", "Ant"])
def test_every_outcome_is_valid_whatever_the_names(tool, name):
    schema = xmlschema.XMLSchema(JENKINS if tool == "Jenkins" else sample("schemas/JUnit.xsd"))
    schema.validate(text := with_every_outcome(name))
    assert not schema.is_valid(text.replace("<testsuites", '<testsuites skipped="1"'))


@pytest.mark.parametrize("name", [NASTY, " "], ids=["nasty", "blank"])
def test_it_has_what_ant_requires_and_jenkins_does_not(name):
    (suite,) = ElementTree.fromstring(with_every_outcome(name))
    assert [it.tag for it in suite] == ["properties", *["testcase"] * 4, "system-out", "system-err"]
    assert all(suite.attrib[key].strip() for key in ("name", "package", "id", "hostname", "time"))
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", suite.attrib["timestamp"])
    cases = suite.findall("testcase")
    assert all(case.attrib.keys() == {"name", "classname", "time"} for case in cases)
    outcomes = [[(it.tag, "type" in it.attrib) for it in case] for case in cases]
    assert outcomes == [[], [("failure", True)], [("skipped", True)], [("error", True)]]
