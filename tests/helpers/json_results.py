"""Running a command with `--json -`, and checking that its results survive pickling."""

import json
import pickle
from unittest.mock import patch

from otio_vfa import to_json
from otio_vfa.cli.json_output import JsonOutput
from tests.helpers.builders import invoke_cli


def invoke_for_json(*arguments):
    """Return the invocation, and its standard output parsed as JSON."""
    with patch.object(JsonOutput, "write", autospec=True, side_effect=JsonOutput.write) as write:
        invocation = invoke_cli(*arguments, "--json", "-")
    results = write.call_args.args[1]
    assert invocation.stdout == to_json(pickle.loads(pickle.dumps(results))) + "\n"
    return invocation, json.loads(invocation.stdout)
