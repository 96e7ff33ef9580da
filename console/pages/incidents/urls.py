from django.urls import path

from console.pages.incidents import case, erasure, finder, listing, members, opening, rulings

urlpatterns = [
    path("", listing.listing, name="cases"),
    path("sources/", finder.sources, name="find-sources"),
    path("new/", opening.new, name="case-new"),
    path("report/<id>/", opening.report, name="call-report"),
    path("erase/", erasure.erase, name="erase"),
    path("erase/<id>/", erasure.progress, name="erasure"),
    path("policies/", erasure.policies, name="policies"),
    path("<id>/", case.overview, name="case"),
    path("<id>/progress", case.progress, name="case-progress"),
    path("<id>/report", case.download, name="case-download"),
    path("<id>/release/", rulings.release, name="case-release"),
    path("<id>/confirm/", rulings.confirm, name="case-confirm"),
    path("<id>/lift/", rulings.lift, name="case-lift"),
    path("<id>/effects/<call_id>/", rulings.effect, name="case-effect"),
    path("<id>/impact/<group>/", members.group, name="case-group"),
]
