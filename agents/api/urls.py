from django.urls import path

from agents.api import audit, calls, marks, observing, plans, readers, render, reviews, runs, tools

urlpatterns = [
    path("tools", tools.Tools.as_view()),
    path("runs", runs.Runs.as_view()),
    path("runs/<id>", runs.OneRun.as_view()),
    path("runs/<id>/end", runs.End.as_view()),
    path("runs/<id>/messages", runs.Messages.as_view()),
    path("runs/<id>/content", runs.ReportedContent.as_view()),
    path("runs/<id>/marks", marks.Marks.as_view()),
    path("runs/<id>/tools", tools.RunTools.as_view()),
    path("runs/<id>/calls", calls.RunCalls.as_view()),
    path("runs/<id>/calls/batch", calls.RunBatch.as_view()),
    path("runs/<id>/plans", plans.RunPlans.as_view()),
    path("runs/<id>/readers", readers.Readers.as_view()),
    path("runs/<id>/answer", readers.ReaderAnswer.as_view()),
    path("runs/<id>/resolve", readers.Resolve.as_view()),
    path("standing-plans", plans.StandingPlans.as_view()),
    path("standing-plans/<id>/retire", plans.RetirePlan.as_view()),
    path("agents", observing.Agents.as_view()),
    path("agents/<id>/mode", observing.AgentMode.as_view()),
    path("calls", calls.Calls.as_view()),
    path("calls/<id>", calls.OneCall.as_view()),
    path("calls/<id>/claim", calls.ClaimCall.as_view()),
    path("calls/<id>/result", calls.CallResult.as_view()),
    path("calls/<id>/review", reviews.ReviewCall.as_view()),
    path("calls/<id>/cancel", reviews.CancelCall.as_view()),
    path("calls/<id>/rerequest", reviews.RerequestCall.as_view()),
    path("calls/<id>/settle", reviews.SettleCall.as_view()),
    path("audit", audit.Audit.as_view()),
    path("render", render.Render.as_view()),
]
