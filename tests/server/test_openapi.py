"""The OpenAPI document is true, and no request made from it breaks the server."""

import pytest
import schemathesis
from effort import cases
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance
from spans import sample_sessions

from footfall.server.app import ROUTES


@pytest.fixture(scope="module")
def described(started):
    with started() as server:
        server.send(sample_sessions())
        schema = schemathesis.openapi.from_dict(server.ask("/openapi.json"))
        schema.config.update(base_url=server.url)
        yield server, schema


def test_the_document_is_valid_and_names_its_types(described):
    server, schema = described
    schema.validate()
    document = server.ask("/openapi.json")
    search = document["paths"]["/v1/trajectories/search"]["get"]
    assert search["responses"]["200"]["content"]["application/json"]["schema"]["$ref"].endswith("/SearchResult")
    assert "matches" in document["components"]["schemas"]["SearchResult"]["required"]
    assert [each["name"] for each in search["parameters"] if each["required"]] == ["q"]
    assert [server.get(page).status_code for page in ("/docs", "/redoc")] == [404, 404]


@pytest.mark.parametrize(
    ("path", "target"),
    [
        ("/v1/trajectories/search", "/v1/trajectories/search?q=edit[file=@f]&run=thrash"),
        ("/v1/trajectories/explain", "/v1/trajectories/explain?q=llm within 5s"),
        ("/v1/detectors/findings", "/v1/detectors/findings?since=0"),
        ("/v1/runs", "/v1/runs?since=0&limit=1"),
        ("/v1/changes", "/v1/changes?since=0&run=thrash"),
        ("/v1/diff", "/v1/diff?a=tampered&b=thrash"),
        ("/v1/tapes/{run}", "/v1/tapes/tampered?resolve=true"),
    ],
)
def test_full_answers_fit_their_schemas(described, path, target):
    server, schema = described
    reply = server.get(target)
    assert reply.status_code == 200
    schema[path]["GET"].validate_response(reply)


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.name)
def test_schemathesis_finds_no_server_error(described, route):
    server, schema = described
    operation = schema[route.path.replace(":text}", "}")][route.method]
    requests = operation.as_strategy()
    if route.takes or route.parameters.__struct_fields__:
        requests |= operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE)

    @seed(3)
    @settings(
        max_examples=cases(12), deadline=None, database=None, phases=[Phase.generate], suppress_health_check=HealthCheck
    )
    @given(requests)
    def check(case):
        checks = [not_a_server_error, content_type_conformance, response_schema_conformance]
        case.call_and_validate(session=server.session, checks=checks)

    check()
