from django.urls import path

from memory.api import decisions, impact, proposals, quarantines, recall, snapshots, sources

urlpatterns = [
    path("attributes", decisions.Attributes.as_view()),
    path("runs/<id>/memories", proposals.Memories.as_view()),
    path("runs/<id>/recall", recall.RunRecall.as_view()),
    path("runs/<id>/confirmations", decisions.Confirmations.as_view()),
    path("runs/<id>/confirmations/<record>", decisions.Confirm.as_view()),
    path("runs/<id>/disputes/<dispute>/settle", decisions.SettleAsUser.as_view()),
    path("memories/<id>/review", decisions.ReviewRecord.as_view()),
    path("disputes/<id>/settle", decisions.Settle.as_view()),
    path("runs/<id>/snapshots", snapshots.Save.as_view()),
    path("runs/<id>/restore", snapshots.Restore.as_view()),
    path("runs/<id>/material", snapshots.Material.as_view()),
    path("snapshots", snapshots.Snapshots.as_view()),
    path("sources", sources.Sources.as_view()),
    path("sources/revisions", sources.Revisions.as_view()),
    path("calls/<id>/report", quarantines.ReportCall.as_view()),
    path("quarantines", quarantines.Quarantines.as_view()),
    path("quarantines/preview", quarantines.Preview.as_view()),
    path("quarantines/policy", quarantines.TenantPolicy.as_view()),
    path("quarantines/<id>", quarantines.OneCase.as_view()),
    path("quarantines/<id>/release", quarantines.Release.as_view()),
    path("quarantines/<id>/confirm", quarantines.Confirm.as_view()),
    path("quarantines/<id>/revalidate", quarantines.Revalidate.as_view()),
    path("quarantines/<id>/impact", impact.Impact.as_view()),
    path("quarantines/<id>/impact/<group>", impact.Group.as_view()),
    path("quarantines/<id>/graph", impact.Graph.as_view()),
    path("quarantines/<id>/report", impact.Export.as_view()),
    path("quarantines/<id>/effects/<call>", impact.Reconcile.as_view()),
    path("quarantines/<id>/effects/<call>/ask", impact.AskOwner.as_view()),
]
