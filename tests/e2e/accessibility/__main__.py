"""Starts a demo of its own, and exits with 1 if any page has a fault or was not reached."""

import argparse
import os
import re
import shutil
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import django
import httpx
from playwright.sync_api import sync_playwright

from tests.e2e.accessibility import links
from tests.e2e.accessibility.inspection import AXE, examine, inspect, prove_checks
from tests.support.browser import FLAGS, PROGRAMS
from tests.support.demo import start_demo
from tests.support.stack import Stack

FACTOR_PAGES = ("", "reauthenticate/", "recovery-codes/")


def main():
    parser = argparse.ArgumentParser(prog="make accessibility", description=__doc__)
    parser.add_argument("--screenshots", type=Path, help="a folder for four pictures of each page")
    parser.add_argument("--only", default="", help="open only the paths that match this regex")
    options = parser.parse_args()
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        sys.exit("Chromium is not installed.")
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(Path(folder))
        with stack.cleanup:
            _, printed = start_demo(stack)
            os.environ.update(stack.env)
            django.setup()
            faults = 0
            for fault in check(stack.url, program, printed, options):
                print(fault, flush=True)
                faults += 1
    print(f"Faults: {faults}")
    return bool(faults)


def check(url, program, printed, options):
    # These import models, so they wait until Django knows the demo's home.
    from tests.e2e.accessibility import furnish
    from tests.e2e.accessibility.crawl import crawl, missed

    public, private = furnish.furnish()
    signed_in = partial(sign_in, url, password=furnish.PASSWORD)
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        visits = [crawl(client, public)]
    with signed_in(furnish.CAREFUL) as client:
        submit(client, "/accounts/reauthenticate/", password=furnish.PASSWORD)
        furnish.add_second_factor(furnish.CAREFUL)
        visits.append(crawl(client, [f"/accounts/security/{page}" for page in FACTOR_PAGES]))
    with signed_in(furnish.CAREFUL) as client:  # now the password takes it only half-way
        visits.append(crawl(client, ["/accounts/security/authenticate/"]))
    with signed_in(furnish.EVERY_ROLE) as client:
        submit(client, "/accounts/reauthenticate/", password=furnish.PASSWORD)
        visits.append(crawl(client, private))
        for route in missed(client, {route for visit in visits for route in visit.routes}):
            yield f"{route} was not reached. Add to furnish.py what its page needs."
    for visit in visits:
        yield from visit.broken
    yield from inspect_all(url, program, visits, printed, options)
    for login in sorted(furnish.LOGINS.keys() - {furnish.EVERY_ROLE}):
        with signed_in(login) as client:
            yield from (f"{login}: {each}" for each in crawl(client, ["/t/demo/queue/"]).broken)


def inspect_all(url, program, visits, printed, options):
    checked = set()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        context = browser.new_context(base_url=url)
        context.set_default_timeout(120_000)
        context.add_init_script(path=AXE)
        page = context.new_page()
        prove_checks(page)
        for visit in visits:
            context.clear_cookies()
            context.add_cookies([{"name": n, "value": v, "url": url} for n, v in visit.cookies])
            # /accounts/ comes first: minutes after signing in, it asks for the password again.
            for kind, (_, path) in sorted(visit.pages.items()):
                if kind in checked or not re.search(options.only, path):
                    continue
                checked.add(kind)
                name = "-".join(re.findall(r"\w+", " ".join(kind).removeprefix("t/<slug:tenant>/")))
                pictures = options.screenshots and options.screenshots / name
                yield from (f"{path} {fault}" for fault in inspect(page, path, pictures))
        for state in links.states(page, printed) if re.search(options.only, "/approve") else ():
            checked.add(("approve", state))
            pictures = options.screenshots and options.screenshots / f"approve-{state}"
            yield from (f"/approve, {state}: {fault}" for fault in examine(page, pictures))
    print(f"Pages checked: {len(checked)}", flush=True)


@contextmanager
def sign_in(url, login, password):
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        submit(client, "/accounts/login/", login=login, password=password)
        yield client


def submit(client, path, **fields):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(path).text)[1]
    response = client.post(path, data={**fields, "csrfmiddlewaretoken": token})
    assert response.is_redirect, f"{path} refused the form"


if __name__ == "__main__":
    sys.exit(main())
