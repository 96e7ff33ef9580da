"""The HTML console: one module or package per topic, each with its own `urlpatterns`."""
