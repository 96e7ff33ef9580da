"""Starting `pratique demo`, and signing in to it."""

import re


def start_demo(stack):
    """The process, and what it printed after each label such as `Inbox:`."""
    seen = len(stack.log)
    process = stack.spawn("demo", "--port", str(stack.port), until="The demo is ready")
    return process, dict(re.findall(r"^ *(\w[\w ]*): +(\S+)", stack.log[seen:], re.M))


def sign_in(page, queue, login):
    page.goto(queue)
    page.fill("input[name=login]", login["Username"])
    page.fill("input[name=password]", login["Password"])
    page.press("input[name=password]", "Enter")
    page.wait_for_url(queue)
