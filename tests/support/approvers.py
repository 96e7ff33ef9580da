"""An end user who decides their own calls, through an app."""

from urllib.parse import parse_qs, urlsplit


class User:
    def __init__(self, app, name="user-1"):
        self.app, self.name = app, name

    def waiting(self, **query):
        return self.app.get("/approvals", user=self.name, **query).calls

    def approve(self, call, **fields):
        return self.app.approve(call, user=self.name, **fields)

    def reject(self, call, **fields):
        return self.app.reject(call, user=self.name, **fields)

    def link(self, call, **fields):
        return self.app.post(f"/calls/{call.id}/link", user=self.name, **fields)

    def token(self, call, **fields):
        return parse_qs(urlsplit(self.link(call, **fields).url).query)["token"][0]
