"""The table of error codes, against the source."""

import ast
import re
from pathlib import Path

from server.api.errors import CODES

ROOT = Path(__file__).parents[3]
SERVING = ("common", "detector", "profiles", "server", "storage", "streaming")
# These stop a command or the server's start, or go to the log. No request is answered with one.
NOT_IN_THE_API = re.compile(
    r"ambiguous_name|database_in_use|file_not_found|invalid_(option|setting)|cannot_listen"
    r"|bad_(backup|calibration|checkpoint|flame|model|report|signature)|wrong_(basis|calibration)"
    r"|no_(database|ray|runtime|secret)|two_runtimes|device_unavailable|(download|export)_failed"
    r"|not_empty|nothing_to_back_up|checkpoint_changed|pool_\w+"
)
FROM_THE_FRAMEWORK = {"bad_request", "method_not_allowed"}


def test_every_code_that_the_source_raises_is_in_the_table_and_no_other():
    files = [file for package in SERVING for file in (ROOT / package).rglob("*.py")]
    nodes = [
        node
        for file in files
        for statement in ast.parse(file.read_text()).body
        if not (isinstance(statement, ast.AnnAssign) and statement.target.id == "_BY_STATUS")
        for node in ast.walk(statement)
    ]
    raised = {
        argument.value
        for call in nodes
        if isinstance(call, ast.Call)
        and ast.unparse(call.func) in ("MienError", "super().__init__", "ConcurrencyLimit")
        for argument in call.args[:2]
        if isinstance(argument, ast.Constant) and re.fullmatch("[a-z_]+", str(argument.value))
    }
    assert {code for code in raised - CODES.keys() if not NOT_IN_THE_API.fullmatch(code)} == set()
    texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
    assert CODES.keys() - texts == FROM_THE_FRAMEWORK
