"""The files for Prometheus: the alert rules, and a configuration that scrapes one endpoint."""

from importlib.resources import files

import yaml

from testbed.exporter.address import Address


def rules() -> str:
    return files("testbed.exporter").joinpath("rules.yaml").read_text(encoding="utf-8")


def config(target: Address, rules_file: str) -> str:
    """A configuration that scrapes every second, since the usual minute would miss a trial."""
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [rules_file],
        "scrape_configs": [{"job_name": "testbed", "static_configs": [{"targets": [str(target)]}]}],
    }
    return yaml.safe_dump(settings, sort_keys=False)
