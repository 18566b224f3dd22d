"""Fleet inputs, written as they would be on the command line."""

import pytest

from testbed.fleet import values


@pytest.fixture(scope="session")
def given():
    def given(**texts):
        return values.from_options({name: str(text) for name, text in texts.items()})

    return given


@pytest.fixture(scope="session")
def inputs_of(given):
    return lambda **texts: values.resolve(values.defaults() | given(**texts))
