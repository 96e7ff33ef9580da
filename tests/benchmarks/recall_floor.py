"""The product's URLs, and the least that a view with a key and a commit can do."""

from django.db import transaction
from django.urls import path
from rest_framework.response import Response
from rest_framework.views import APIView

from agents import audit
from agents.api.base import BearerKey
from agents.models import Run
from console import urls


class Floor(APIView):
    authentication_classes = [BearerKey]

    @transaction.atomic
    def post(self, request, id):
        run = Run.objects.select_for_update().get(id=id)
        audit.record(request.auth, "floor", id, **request.data)
        Run.objects.filter(id=id).update(position=run.position + 1)
        return Response({"id": id})


urlpatterns = [path("api/v1/runs/<id>/floor", Floor.as_view()), *urls.urlpatterns]
