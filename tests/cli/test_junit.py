"""The JUnit file, against the schemas of the tools that read it."""

from pathlib import Path

import pytest
import xmlschema

from testbed.analysis.expectations import Judgement
from testbed.analysis.gate import Gate
from testbed.report.junit import xml

SCHEMAS = Path(__file__).parents[1] / "schemas"
NASTY = ' <b>&amp; "x"\x01\n]]> \ufffe é'


@pytest.mark.parametrize("file", ["junit-10.xsd", "ant-junit.xsd"])
def test_every_outcome_is_valid_whatever_the_names(file):
    schema = xmlschema.XMLSchema(SCHEMAS / file)
    judgements = [Judgement(NASTY, verdict, NASTY) for verdict in ("pass", "fail", "inconclusive")]
    for name in (NASTY, " "):
        text = xml(name, Gate(judgements, {"000-token": NASTY}))
        schema.validate(text)
    assert not schema.is_valid(text.replace("<testsuites", '<testsuites skipped="1"'))
