"""Parses other tools' output into readings. What looks like a reading is read, or refused.

Each format is a module with `read`, for a command's text, or `read_json`, for a JSON object, or
both. `files` lists them. `read` takes the lines that it understands out of the output, so that
any reading still there afterwards can be refused.
"""
