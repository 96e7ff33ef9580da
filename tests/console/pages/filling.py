"""A page's forms, filled in and sent as a browser without JavaScript would."""

from html.parser import HTMLParser
from urllib.parse import urljoin

from tests.support.people import read


class Form:
    """`values` are what it would send untouched, and `buttons` what each button adds."""

    def __init__(self, http, action):
        self.http, self.action = http, action
        self.values, self.buttons, self.passwords = {}, {}, []
        self.refilled_on_back = False  # the browser would put earlier entries into its controls

    def __getitem__(self, name):
        values = self.values.get(name, [])
        return values[0] if len(values) == 1 else values

    def data(self, button=None, **typed):
        """A value of None unticks a box. With no `button` named, the first is pressed."""
        pressed = self.buttons[button or next(iter(self.buttons))]
        return {k: v for k, v in (self.values | pressed | typed).items() if v is not None}

    def send(self, button=None, expect=200, **typed):
        return read(self.http.post(self.action, self.data(button, **typed), follow=True), expect)


def forms_on(page):
    parser = _Parser(page)
    parser.feed(page.content.decode())
    return parser.forms


def form_on(page, button):
    """The first form with a button of these words. That button will be pressed."""
    for form in forms_on(page):
        if button in form.buttons:
            form.buttons = {button: form.buttons[button]} | form.buttons
            return form
    raise AssertionError(f"No form has the button {button}: {page.words}")


class _Parser(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.page, self.forms, self.form, self.open, self.text = page, [], None, {}, ""

    def handle_starttag(self, tag, pairs):
        attrs = dict(pairs)
        if tag == "form" and attrs.get("method") == "post":
            here = self.page.wsgi_request.get_full_path()
            self.form = Form(self.page.client, urljoin(here, attrs.get("action", "")))
            self.forms.append(self.form)
            self.autocomplete = attrs.get("autocomplete") != "off"
        elif not self.form:
            return
        elif tag in ("button", "textarea", "select"):
            self.open, self.text = attrs, ""
        elif tag == "option" and ("selected" in attrs or self.open["name"] not in self.form.values):
            self.form.values[self.open["name"]] = [attrs["value"]]
        elif tag == "input" and "name" in attrs and "disabled" not in attrs:
            self._input(attrs.get("type"), attrs)
        if tag in ("input", "textarea", "select") and attrs.get("type") != "hidden":
            self.form.refilled_on_back = self.autocomplete

    def _input(self, kind, attrs):
        ticks = kind in ("checkbox", "radio")
        if kind == "password":
            self.form.passwords.append(attrs["name"])
        if kind != "file" and (not ticks or "checked" in attrs):
            self.form.values.setdefault(attrs["name"], []).append(attrs.get("value", "on" * ticks))

    def handle_data(self, data):
        self.text += data

    def handle_endtag(self, tag):
        if tag == "form":
            self.form = None
        elif self.form and tag == "textarea":
            self.form.values[self.open["name"]] = [self.text.removeprefix("\n")]
        elif self.form and tag == "button":
            sends = {self.open["name"]: self.open.get("value", "")} if "name" in self.open else {}
            self.form.buttons[" ".join(self.text.split())] = sends
