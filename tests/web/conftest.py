"""One headless Chromium for all the browser tests, and a server in this process."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from functools import cache

import pytest
import uvicorn
from fastapi.testclient import TestClient
from labelling_page import Person
from playwright.sync_api import expect, sync_playwright
from servers import chromium

from acquire.storage.store import Store
from acquire.web import fit_worker
from acquire.web.server import application
from acquire.web.state import ServerState

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield chromium(playwright)


@pytest.fixture
def visit(browser):
    """Opens a page as a new person. Its `faults` are console errors and dialogs."""
    contexts = []

    def opened(address, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.faults = []
        page.on("console", lambda message: page.faults.extend([message.text] * (message.type == "error")))
        page.on("pageerror", lambda error: page.faults.append(error))
        page.on("dialog", lambda dialog: page.faults.append(dialog) or dialog.dismiss())
        page.goto(address)
        return page

    yield opened
    for context in contexts:
        context.close()


@pytest.fixture
def fits_in_threads(monkeypatch):
    """Has the server fit its models in threads, since a process takes seconds to start."""
    fit_worker._campaign.cache_clear()
    fit_worker._database.cache_clear()
    with ExitStack() as stack:
        monkeypatch.setattr(fit_worker, "ProcessPoolExecutor", lambda *_: stack.enter_context(ThreadPoolExecutor(1)))
        yield


@pytest.fixture
def client(fits_in_threads):
    """Opens a client that calls the default database's server directly, with no socket."""

    def opened(token=None, only=None, **options):
        return TestClient(application(ServerState(None, only), token), "http://127.0.0.1:8765", **options)

    return opened


@pytest.fixture
def serve(fits_in_threads):
    """Serves the default database from a thread, and gives the address."""

    def started(token=None):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = application(ServerState(None, None), token)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", timeout_graceful_shutdown=2))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    with ExitStack() as stack:
        yield started


@pytest.fixture
def minutes_pass(monkeypatch):
    """Moves the database's clock on."""
    now, passed = Store.now, []
    monkeypatch.setattr(Store, "now", lambda store: now(store) + timedelta(minutes=sum(passed)))
    return passed.append


@pytest.fixture(scope="session")
def tabs(browser):
    """Each person's tab, by name. Opening one costs more than a test does, and each server has its own storage."""
    return cache(lambda name: browser.new_page(viewport={"width": 800, "height": 600}))


@pytest.fixture
def person(serve, visit, tabs):
    """Opens a campaign's labelling page. `options` are for a browser of its own, such as a phone's."""
    address, pages = cache(serve), []

    def opened(name="ana", campaign=1, *, query="", tab=None, **options):
        pages.append(visit("about:blank", **options) if options else tabs(tab or name))
        return Person(pages[-1], f"{address()}/campaigns/{campaign}/label?by={name}{query}")

    yield opened
    for page in set(pages):
        errors = page.evaluate("localStorage.getItem('errors')")
        page.unroute_all(behavior="ignoreErrors")
        page.goto("about:blank")
        assert errors is None
