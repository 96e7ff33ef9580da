from django.urls import path

from memory.api import decisions, proposals, recall

urlpatterns = [
    path("attributes", decisions.Attributes.as_view()),
    path("runs/<id>/memories", proposals.Memories.as_view()),
    path("runs/<id>/recall", recall.RunRecall.as_view()),
    path("runs/<id>/confirmations", decisions.Confirmations.as_view()),
    path("runs/<id>/confirmations/<record>", decisions.Confirm.as_view()),
    path("runs/<id>/disputes/<dispute>/settle", decisions.SettleAsUser.as_view()),
    path("memories/<id>/review", decisions.ReviewRecord.as_view()),
    path("disputes/<id>/settle", decisions.Settle.as_view()),
]
