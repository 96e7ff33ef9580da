from django.urls import path

from console.pages.runs import detail, listing, parties

urlpatterns = [
    path("", listing.runs, name="runs"),
    path("agents/", parties.listing, {"noun": "agent"}, name="agents"),
    path("agents/<id>/switch", parties.switch, {"noun": "agent"}, name="agent-switch"),
    path("agents/<id>/mode", parties.mode, name="agent-mode"),
    path("agents/<id>/writers", parties.writers, name="agent-writers"),
    path("agents/<id>/attendance", parties.attendance, name="agent-attendance"),
    path("users/", parties.listing, {"noun": "user"}, name="users"),
    path("users/<id>/switch", parties.switch, {"noun": "user"}, name="user-switch"),
    path("sources/<id>/", detail.source, name="source"),
    path("<id>/", detail.run, name="run"),
    path("<id>/end", detail.end, name="run-end"),
]
