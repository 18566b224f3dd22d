"""The JSON schema of a campaign file: the models' own, widened by the shorthand that files use."""

from typing import Any

from testbed.detect.kinds import AnyDetector
from testbed.detect.kinds.policies import AnyPolicy
from testbed.spec import library, references
from testbed.spec.campaign import Campaign
from testbed.spec.library import Shelf

Schema = dict[str, Any]


def campaign_schema() -> Schema:
    schema = Campaign.model_json_schema()
    fields = schema["properties"]
    fault = _or_name(fields["faults"]["anyOf"][0]["items"], "faults")
    faults = {"anyOf": [{"type": "array", "items": fault}, fault]}
    fields["faults"] = faults
    fields["scenarios"]["anyOf"][0]["additionalProperties"] = faults
    fields["topology"] = _or_name(fields["topology"], "topologies")
    fields["workload"] = _or_name(fields["workload"], "workloads")
    bare_word = {"enum": references.kinds(AnyDetector)}
    fields["detectors"]["items"] = {"anyOf": [bare_word, fields["detectors"]["items"]]}
    for key in references.LISTS:
        fields[key] = {"anyOf": [fields[key], fields[key]["items"]]}
    for model in schema["$defs"].values():
        if "policy" in model["properties"]:
            model["properties"]["policy"]["anyOf"].append({"enum": references.kinds(AnyPolicy)})
        if whole := model["properties"].get("slice"):
            whole["anyOf"] += schema["$defs"]["Slice"]["properties"]["hosts"]["anyOf"]
            whole["anyOf"].append({"type": "string"})
        if "kind" in model["properties"] and model["title"] != "Job":  # which is in no union
            model["required"] = ["kind", *model.get("required", ())]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _or_name(thing: Schema, shelf: Shelf) -> Schema:
    name = {
        "type": "string",
        "description": "A library name or a path.",
        "examples": list(library.entries(shelf)),
    }
    return {"anyOf": [name, thing]}
