from django.urls import path

from console.pages.queue import card, edit, images, listing

urlpatterns = [
    path("", listing.calls, name="queue"),
    path("images/<token>", images.image, name="image"),
    path("<id>/", card.card, name="call"),
    path("<id>/watch", card.watch, name="call_watch"),
    path("<id>/edit/", edit.edit, name="call_edit"),
    path("<id>/image", images.grant, name="call_image"),
]
