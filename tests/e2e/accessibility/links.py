"""The states of the page behind a link, which no crawl reaches."""


def states(page, printed):
    """Brings the page into each state in turn, with the demo's two links, and yields its name."""

    def press(role, name):
        with page.expect_navigation():
            page.get_by_role(role, name=name).click()

    page.goto(printed["To reject"])
    yield "hostile"
    press("button", "Reject")
    yield "rejected"
    page.goto(printed["To reject"])
    yield "used"
    page.goto(printed["To approve"])
    yield "honest"
    press("link", "Edit")
    yield "edit"
    page.get_by_label("to", exact=True).fill("nobody")
    press("button", "Approve my version")
    yield "refused"
    page.get_by_label("to", exact=True).fill("lead@example.com")
    press("button", "Approve my version")
    yield "approved"
