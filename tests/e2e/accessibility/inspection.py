"""What is checked on one page in the browser."""

from pathlib import Path

AXE = Path(__file__).parent / "node_modules/axe-core/axe.min.js"
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 844}
# Two runs of axe cover both schemes and both widths: colours do not depend on the width.
AUDITED = {("light", "desktop"), ("dark", "phone")}

VIOLATIONS = """async () => {
  const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
  return violations.flatMap(({ id, nodes }) => nodes.map(({ target }) => `${id} at ${target}`));
}"""
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
UNFOLD = "document.querySelectorAll('main details').forEach((each) => (each.open = true))"


def prove_checks(page):
    """A clean report means something only if a bad page would not get one."""
    page.goto('data:text/html,<input style="width: 2000px">')
    assert "label at input" in page.evaluate(VIOLATIONS)
    assert page.evaluate(OVERFLOW) > 0


def inspect(page, path, pictures=None):
    """Yields the page's faults. `pictures` is the start of its screenshots' file names."""
    response = page.goto(path)
    if not response.ok or response.request.redirected_from:
        yield f"did not open: {response.status} at {page.url}"
        return
    yield from examine(page, pictures)


def examine(page, pictures):
    """Yields the faults of the page that is open."""
    page.evaluate(UNFOLD)
    for width, size in (("desktop", DESKTOP), ("phone", PHONE)):
        page.set_viewport_size(size)
        if (extra := page.evaluate(OVERFLOW)) > 0:
            yield f"{width}: overflows sideways by {extra} px"
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            if (scheme, width) in AUDITED:
                yield from (f"{width}, {scheme}: {each}" for each in page.evaluate(VIOLATIONS))
            if pictures:
                page.screenshot(path=f"{pictures}.{width}.{scheme}.png", full_page=True)
