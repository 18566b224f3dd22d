"""The JSON schema of a campaign file: generated from the models and widened for shorthand."""

from typing import Any

from testbed.detect.kinds import AnyDetector
from testbed.detect.kinds.policies import AnyPolicy
from testbed.spec import library, shorthand
from testbed.spec.campaign import Campaign
from testbed.spec.library import Section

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
    bare_word = {"enum": shorthand.kinds(AnyDetector)}
    fields["detectors"]["items"] = {"anyOf": [bare_word, fields["detectors"]["items"]]}
    for key in shorthand.LIST_KEYS:
        fields[key] = {"anyOf": [fields[key], fields[key]["items"]]}
    for model in schema["$defs"].values():
        if "policy" in model["properties"]:
            model["properties"]["policy"]["anyOf"].append({"enum": shorthand.kinds(AnyPolicy)})
        if slice_field := model["properties"].get("slice"):
            slice_field["anyOf"] += schema["$defs"]["Slice"]["properties"]["hosts"]["anyOf"]
            slice_field["anyOf"].append({"type": "string"})
        if "kind" in model["properties"] and model["title"] != "Job":  # Job is in no union
            model["required"] = ["kind", *model.get("required", ())]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _or_name(inline: Schema, section: Section) -> Schema:
    name = {
        "type": "string",
        "description": "A library name or a path.",
        "examples": list(library.entries(section)),
    }
    return {"anyOf": [name, inline]}
