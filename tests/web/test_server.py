"""The API and its guard, in this process."""

import io
import json
from pathlib import Path

import numpy as np
from helpers import animals, exported, start
from PIL import Image
from tuning_helpers import LINE

import acquire


def test_a_program_drives_each_kind_of_campaign(client):
    labelling, tuning, _ = start(animals(), name="a/b"), acquire.tune(LINE), acquire.bandit("x,y")
    api = client()
    first, second = (
        p["id"] for p in api.post("/api/campaigns/a%2Fb/ask", json={"batch": 2, "by": "ana"}).json()["proposals"]
    )
    refused = api.post("/api/campaigns/a/b/tell", json={"answers": {first: "cat", "nobody": "cat"}})
    assert refused.status_code == 400 and "unknown id" in refused.json()["error"] and exported(labelling) == {}
    assert api.post("/api/campaigns/a/b/tell", json={"answers": {first: "cat"}}).json()["notes"] == [
        "New class: 'cat'."
    ]
    assert api.post("/api/campaigns/a/b/skip", json={"ids": [second]}).json()["skipped"] == 1
    (trial,) = api.post("/api/campaigns/space/ask").json()["proposals"]
    api.post("/api/campaigns/space/tell", json={"answers": {trial["id"]: {"loss": 0.25}}})
    assert api.get("/api/campaigns/space/best").json() == tuning.best() and tuning.status()["metrics"] == {"loss": 0.25}
    (choice,) = api.post("/api/campaigns/bandit/choose", json={"contexts": [{"age": 3}]}).json()["proposals"]
    api.post("/api/campaigns/bandit/tell", json={"answers": {choice["id"]: 1}})
    assert [status["done"] for status in api.get("/api/campaigns").json()["campaigns"]] == [1, 1, 1]
    assert api.post("/api/campaigns/space/tell", json={"answers": "results.csv"}).status_code == 422
    assert (
        api.get("/api/campaigns/none/status").status_code == client(only="space").get("/campaigns/1").status_code == 404
    )
    assert all(path in api.get("/docs").text for path in api.get("/openapi.json").json()["paths"])


def test_hosts_origins_sizes_and_tokens(client, cli):
    start(animals())
    api, tell = client(), {"url": "/api/campaigns/pool/tell", "json": {"answers": {"r0": "cat"}}}
    assert api.get("/", headers={"host": "rebound.example"}).status_code == 400
    for headers in (
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:9"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ):
        assert api.post(**tell, headers=headers).status_code == 403
    for body in (b" " * 2**21, iter([b" " * 2**19] * 4)):
        assert api.post(tell["url"], content=body).status_code == 413
    guarded = client("open sesame")
    assert guarded.get("/?token=wrong").status_code == guarded.post(**tell).status_code == 401
    assert exported(acquire.resume()) == {}
    assert guarded.post(**tell, headers={"authorization": "Bearer open sesame"}).status_code == 200
    assert guarded.get("/campaigns/1?token=open sesame").url == "http://127.0.0.1:8765/campaigns/1"
    assert guarded.post(**tell, headers={"origin": "http://127.0.0.1:8765"}).status_code == 200
    assert "needs a token" in cli("serve", "--host=0.0.0.0").err


def test_only_a_pools_own_pictures_are_served(client):
    Path("photos").mkdir()
    for name in ("photos/a.png", "photos/b.png"):
        Image.new("RGB", (9, 9), "red" if "a." in name else "blue").save(name)
    acquire.label("photos", encoder="pixels")
    acquire.label({"x": np.arange(128).reshape(2, 8, 8)})
    Image.new("RGB", (9, 9)).save("photos/private.png")
    api = client()
    assert Image.open(io.BytesIO(api.get("/campaigns/1/picture?row=a.png&column=image").content)).getpixel((0, 0)) == (
        255,
        0,
        0,
    )
    assert Image.open(io.BytesIO(api.get("/campaigns/2/picture?row=1&column=picture").content)).getpixel((7, 7)) == 255
    for address in (
        "/campaigns/1/picture?row=private.png&column=image",
        "/campaigns/1/picture?row=a.png&column=id",
        "/static/..%2Fapi.py",
    ):
        assert api.get(address).status_code == 404


def test_a_guess_is_sent_only_on_request_and_never_for_an_audit_row(client):
    campaign = start(animals(), audit=0.5)
    campaign.tell({"r0": "cat", "r1": "dog"})
    audited, api = {p.id: "audit" in p.reason for p in campaign.ask(20, by="ana")}, client()
    assert "prediction" not in json.dumps(api.post("/campaigns/1/queue", json={"by": "ana"}).json())
    items = api.post("/campaigns/1/queue", json={"by": "ana", "guesses": True}).json()["items"]
    assert {item["id"]: item["guess"] is None for item in items} == audited
