"""No input gives a 500. MEMLODE_TEST_EXAMPLES=100 makes it a long run."""

import os

import schemathesis
import servers
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.strategies import one_of
from schemathesis.specs.openapi.checks import response_schema_conformance

server = servers.server

EXAMPLES = int(os.environ.get("MEMLODE_TEST_EXAMPLES", "4"))
CHECKS = [schemathesis.checks.not_a_server_error, response_schema_conformance]


def test_generated_requests(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for schemathesis's caches
    key, mem = server.key(), server.mem.bind(user="ada")
    mem.remember("So that searches have something to find")
    schema = schemathesis.openapi.from_dict(server.http(key).get("/openapi.json").json())
    operations = [each.ok() for each in schema.get_all_operations()]
    assert len(operations) > 50

    def send(case):
        headers = {"Authorization": f"Bearer {key}"}
        case.validate_response(case.call(base_url=server.url, headers=headers), checks=CHECKS)

    bounded = settings(
        max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    for operation in operations:
        cases = one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)
        bounded(given(cases)(send))()
        mem.resume()
