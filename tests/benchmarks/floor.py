"""The product's URLs, and a bare view: a key looked up, one locked read, one insert, one update.

It uses none of the product's code but its models, so tuning the product leaves the floor alone.
"""

import hashlib

from django.db import transaction
from django.urls import path
from rest_framework.response import Response
from rest_framework.views import APIView

from agents.models import AuditEvent, Key, Run
from console import urls


class Floor(APIView):
    authentication_classes = []

    def post(self, request, id):
        secret = request.headers["Authorization"].removeprefix("Bearer ")
        key = Key.objects.get(digest=hashlib.sha256(secret.encode()).hexdigest())
        with transaction.atomic():
            run = Run.objects.select_for_update().get(id=id)
            AuditEvent.objects.create(tenant_id=key.tenant_id, subject=id, detail=request.data)
            run.depth = 0
            run.save(update_fields=["depth"])
        return Response({"id": id})


urlpatterns = [path("api/v1/runs/<id>/floor", Floor.as_view()), *urls.urlpatterns]
