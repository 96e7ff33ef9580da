from django.urls import path

from console.pages.queue import card, listing

urlpatterns = [
    path("", listing.calls, name="queue"),
    path("<id>/", card.card, name="call"),
]
