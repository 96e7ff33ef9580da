from django.urls import path

from console.pages.plans import views

urlpatterns = [
    path("", views.listing, name="plans"),
    path("new/", views.create, name="plan-new"),
    path("<id>/", views.detail, name="plan"),
    path("<id>/retire", views.retire, name="plan-retire"),
]
