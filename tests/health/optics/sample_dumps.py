"""Made-up dumps of healthy modules in every format, and a way to edit them."""

from pathlib import Path

from testbed.health.optics.formats.files import parse
from testbed.health.optics.rules import judge

DUMPS = Path(__file__).with_name("dumps")
NAMES = sorted(path.name for path in DUMPS.iterdir())


def dump(name, *changes):
    """A dump's text. Each change is a pair: some text in the dump, and its replacement."""
    text = (DUMPS / name).read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return text


def read(text):
    return parse(text if isinstance(text, bytes) else text.encode(), "dump")


def verdict_and_reasons(reading, *context):
    judgement = judge(reading, *context)
    return judgement.verdict, "; ".join(reason.text for reason in judgement.reasons)
