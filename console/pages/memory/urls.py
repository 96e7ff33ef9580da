"""Memory's routes. They precede the queue's, which would take `disputes` for a call's id."""

from django.urls import path

from console.pages.memory import detail, imports, inbox, listing, log, procedures, settings

urlpatterns = [
    path("queue/memories/", inbox.held, {"procedures": False}, name="held-records"),
    path("queue/procedures/", inbox.held, {"procedures": True}, name="held-procedures"),
    path("queue/disputes/", inbox.disputes, name="disputes"),
    path("queue/disputes/<id>/", inbox.dispute, name="dispute"),
    path("memory/", listing.records, name="records"),
    path("memory/records/<id>/", detail.record, name="record"),
    path("memory/records/<id>/revise/", procedures.write, name="procedure-revise"),
    path("memory/procedure/", procedures.write, name="procedure-write"),
    path("memory/log/", log.admissions, name="admissions"),
    path("memory/imports/", imports.listing, name="imports"),
    path("memory/imports/<id>/", imports.detail, name="import"),
    path("memory/imports/<id>/confirm", imports.confirm, name="import-confirm"),
    path("memory/imports/<id>/stop", imports.stop, name="import-stop"),
    path("memory/attributes/", settings.attribute_list, name="attributes"),
    path("memory/attributes/unlist", settings.unlist, name="attribute-unlist"),
    path("memory/namespaces/", settings.namespace_list, name="namespaces"),
    path("memory/namespaces/<id>/", settings.namespace, name="namespace"),
    path("memory/agents/", settings.writers, name="writers"),
]
