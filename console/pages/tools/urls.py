from django.urls import path

from console.pages.tools import (
    audiences,
    connectors,
    detail,
    files,
    listing,
    stores,
    trial,
    unlabelled,
)

urlpatterns = [
    path("", listing.tools, name="tools"),
    path("tool/<name>/", detail.tool, name="tool"),
    path("tool/<name>/try/", trial.trial, name="tool-trial"),
    path("unlabelled/", unlabelled.label_all, name="label-all"),
    path("file/", files.upload, name="label-file"),
    path("file/labels.toml", files.download, name="label-export"),
    path("file/test", files.test, name="label-test"),
    path("audiences/", audiences.listing, name="audiences"),
    path("audiences/new/", audiences.edit, name="audience-new"),
    path("audiences/named/<name>/", audiences.edit, name="audience"),
    path("audiences/named/<name>/delete", audiences.delete, name="audience-delete"),
    path("stores/", stores.stores, name="stores"),
    path("stores/<name>/", stores.store, name="store"),
    path("stores/<name>/emptied", stores.emptied, name="store-emptied"),
    path("connectors/", connectors.listing, name="connectors"),
    path("connectors/new/<kind>/", connectors.edit, name="connector-new"),
    path("connectors/<id>/", connectors.edit, name="connector"),
    path("connectors/<id>/test", connectors.probe, name="connector-test"),
    path("connectors/<id>/delete", connectors.delete, name="connector-delete"),
]
