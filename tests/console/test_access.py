"""Who may use what. The routes are listed from the application itself, so that a new one is tested unasked."""

import re

import grpc
import httpx
import pytest
from fastapi.routing import iter_route_contexts

from keelwatch.shore import wire_pb2
from keelwatch.shore.rest import MAX_BODY_BYTES
from keelwatch.uplink import wire_pb2 as uplink_pb2
from stack.servers import wait_until
from tests.console.support import PASSWORD, Vessel, Visitor

OPEN = {"/", "/static", "/healthz", "/readyz", "/metrics", "/api/v1/openapi.json"}
OPEN |= {f"/auth/{name}" for name in ("ways", "sign-in", "sign-out", "link", "welcome", "oidc", "oidc/callback")}
"""None of these holds any data of a fleet. The metrics have a test of their own."""
NAMING = {"site", "id", "incident", "scene", "fleet"}


@pytest.fixture(scope="module")
def calls(world, scene):
    """A valid request for each route, about the fleet north; and another without its optional parameters."""
    world.office.person("operator", "north")
    world.admin.post("/api/v1/accounts", json={"name": "polaris", "role": "auditor", "fleets": ["north"]})
    world.admin.post("/api/v1/tokens", json={"name": "polaris", "role": "auditor", "fleets": ["north"]})
    picture, clip = (one["digest"] for one in world.admin.api("incident", id=world.fire)["media"])
    known = {"site": "polaris", "incident": world.fire, "scene": scene, "camera": "deck", "hold": "bay", "for_s": 0}
    known |= {"name": "polaris", "fleet": "north"}
    body = {"name": "polaris", "role": "auditor", "fleets": ["north"], "fleet": "north", "until": None, "reason": ""}
    body |= {"incidents": [world.fire], "action": "acknowledge", "old": "wrong", "new": PASSWORD}
    schema, found = world.office.app.openapi(), []
    for path, method, operation in ((p, m, o) for p, item in schema["paths"].items() for m, o in item.items()):
        values = known | {
            "digest": clip if "clip" in path else picture,
            "id": world.hold if "bay" in path else world.fire,
        }
        asked = [one for one in operation.get("parameters", ()) if one["in"] == "query" and one["name"] in values]
        shape = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
        fields = shape and schema["components"]["schemas"][shape["$ref"].rpartition("/")[2]]["properties"]
        for chosen in (asked, [one for one in asked if one["required"] or one["name"] == "for_s"]):
            call = {
                "method": method.upper(),
                "url": path.format(**values),
                "params": {one["name"]: values[one["name"]] for one in chosen},
                "json": fields and {name: body[name] for name in fields if name in body},
            }
            if path not in OPEN and call not in [one for one, _, _ in found]:
                names_north = bool(NAMING & {*call["params"], *re.findall(r"{(\w+)}", path)})
                found.append((call, names_north or (method != "get" and path not in OWN), operation["tags"][0]))
    return found


OWN = ("/api/v1/me/password", "/api/v1/scenes")


def test_no_route_is_missing_from_the_list(world):
    routes = {route.path for route in iter_route_contexts(world.office.app.routes)}
    assert routes - set(world.office.app.openapi()["paths"]) <= OPEN <= routes


@pytest.mark.parametrize("headers", [{}, {"authorization": "Bearer kw_wrong"}, {"cookie": "keelwatch=1"}])
def test_a_stranger_is_refused_everywhere(world, calls, headers):
    stranger = Visitor(world.office.url, **headers)
    assert len(calls) > 45
    for call, _, _ in calls:
        assert stranger.request(**call).status_code == 401, call


def test_a_fleet_s_own_administrator_reads_everything(world, calls):
    """Without this, a refusal below could be the fault of the request."""
    own = world.office.person("admin", "north")
    for call, _, _ in calls:
        if call["method"] == "GET":
            assert own.request(**call).status_code == 200, call


@pytest.mark.parametrize("kind", ["person", "program"])
def test_a_role_reaches_no_further_than_it_should(world, calls, kind):
    auditor, operator = (getattr(world.office, kind)(role) for role in ("auditor", "operator"))
    for call, _, tag in calls:
        if tag == "administration":
            assert operator.request(**call).status_code == 403, call
        if tag == "administration" or (call["method"] != "GET" and call["url"] != OWN[0]):
            assert auditor.request(**call).status_code == 403, call


@pytest.mark.parametrize("kind", ["person", "program"])
def test_another_fleet_s_administrator_learns_and_changes_nothing(world, calls, kind):
    outsider, before = getattr(world.office, kind)("admin", "south"), world.admin.api("records", limit=1)
    for call, names_north, _ in calls:
        reply = outsider.request(**call, headers={"last-event-id": "0"})
        if names_north:
            assert reply.status_code in (403, 404), call
        else:
            assert not re.search(f"polaris|north|Sons|{world.ship.origin.partition('/')[2]}".encode(), reply.content), (
                call
            )
    assert world.admin.api("records", limit=1) == before


def test_naming_another_fleet_s_picture_does_not_reveal_it(world):
    digest = world.admin.api("incident", id=world.fire)["media"][0]["digest"]
    world.other.append([world.other.event("observation", {}, evidence=[digest])])
    world.other.send()
    outsider = world.office.program("admin", "south")
    for ending in ("", "/picture.jpg", "/clip.mp4"):
        assert outsider.get(f"/api/v1/sites/crux/evidence/{digest}{ending}").status_code == 404


def test_events_go_to_their_own_fleet_and_stop_at_sign_out(world, tmp_path):
    watcher, heard = world.office.person("auditor", "east"), []
    ours, theirs = (Vessel(tmp_path / fleet, world.office, fleet=fleet) for fleet in ("east", "west"))
    with watcher.stream("GET", "/api/v1/events") as stream:
        hidden, shown = (ship.tell("opened", "smoke", "info") for ship in (theirs, ours))
        theirs.send(), ours.send()
        for line in stream.iter_lines():  # which ends only if the server ends it
            heard.append(line)
            if shown in line:
                watcher.post("/auth/sign-out")
    assert shown in "".join(heard) and hidden not in "".join(heard)
    resumed = world.office.program("auditor", "east").get("/api/v1/events?for_s=0", headers={"last-event-id": "0"})
    assert shown in resumed.text


@pytest.mark.parametrize(
    "headers", [{}, {"origin": "http://127.0.0.1:1"}, {"x-keelwatch": "1", "sec-fetch-site": "same-site"}]
)
def test_a_request_that_our_pages_did_not_make_changes_nothing(world, calls, headers):
    changing = [call for call, _, _ in calls if call["method"] != "GET"] + [{"method": "POST", "url": "/auth/sign-out"}]
    with httpx.Client(
        base_url=world.office.url, cookies=world.admin.cookies, headers=headers, trust_env=False
    ) as forger:
        assert forger.get("/api/v1/me").status_code == 200
        for call in changing:
            assert forger.request(**call).status_code == 403, call


def test_every_grpc_method_refuses_strangers_and_keeps_to_a_fleet(world):
    def call(address, method, token=None, **fields):
        request = getattr(wire_pb2, method.input_type.name, uplink_pb2.Delivery)(**fields).SerializeToString()
        with grpc.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)]) as channel:
            try:
                metadata = [("authorization", f"Bearer {token}")] if token else []
                return channel.unary_unary(f"/{method.containing_service.full_name}/{method.name}")(
                    request, 60, metadata
                )
            except grpc.RpcError as error:
                return error.code()

    office = world.office
    admin, outsider = office.token("admin"), office.token("admin", frozenset({"south"}))
    for method in wire_pb2.DESCRIPTOR.services_by_name["Audit"].methods:
        named = {"site": ["polaris"]} if "site" in method.input_type.fields_by_name else {}
        assert b"polaris" in call(office.grpc_address, method, admin, **named)
        assert call(office.grpc_address, method) == grpc.StatusCode.UNAUTHENTICATED
        assert b"polaris" not in call(office.grpc_address, method, outsider)
        assert not named or call(office.grpc_address, method, outsider, **named) == grpc.StatusCode.NOT_FOUND
    for method in uplink_pb2.DESCRIPTOR.services_by_name["Uplink"].methods:  # for sites alone: no person's role will do
        assert call(office.address, method, admin) == grpc.StatusCode.UNAVAILABLE
        assert call(office.grpc_address, method, admin) == grpc.StatusCode.UNIMPLEMENTED


def test_the_metrics_need_a_token_when_they_come_through_a_proxy(world):
    relayed = {"x-forwarded-for": "127.0.0.1"}
    askers = (Visitor(world.office.url), world.office.program("admin", "south"), world.office.program("auditor"))
    assert [one.get("/metrics", headers=relayed).status_code for one in askers] == [401, 403, 200]


def test_bodies_are_bounded_and_never_echoed(new_office):
    office = new_office(console={"scene_mib": 1})
    stranger, operator = Visitor(office.url), office.program()
    assert stranger.sign_in("a", "x" * MAX_BODY_BYTES).status_code == 413
    refusal = stranger.post("/auth/sign-in", json={"name": 1, "password": "hunter2" * 200})
    assert (refusal.status_code, "hunter2" in refusal.text) == (422, False)
    for _ in range(5):  # more than may be under way at once: a refused upload gives its place back
        assert operator.post("/api/v1/scenes?name=a", content=iter([bytes(2**20), b"1"])).status_code == 413
    assert operator.post("/api/v1/scenes?name=a.tif", content=b"not a picture").status_code == 202
    wait_until(lambda: operator.api("scenes")[0]["state"] == "failed", "the refusal")
    assert "in a known format" in operator.api("scenes")[0]["problem"]
