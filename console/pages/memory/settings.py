"""What admins set: the attribute list, shared namespaces, and what each agent may write."""

from collections import defaultdict

from django import forms
from django.db.models import Count, OuterRef, Subquery
from django.http import HttpResponse, HttpResponseRedirect, QueryDict
from django.utils.http import urlencode

from agents import access
from agents.models import Agent, Role
from console.pages.common import drafts
from console.pages.common.base import (
    FORM,
    POST,
    PageRequest,
    ProblemShown,
    done,
    page,
    show,
    url_for,
)
from console.pages.common.paging import paginate
from console.pages.common.stale import EditForm, Items, seen
from console.pages.memory.shared import shared_namespaces
from memory import attributes, namespaces
from memory.models import Attribute, Grant, Namespace, Record, WriteLimit
from memory.rules.attributes import DEFAULTS

ACCESS = {"none": "No access", "read": "Reads", "write": "Reads and writes"}


class _Values(Items):
    separator = "\n"

    def split(self, text: str) -> list[str]:
        lines = text.strip().splitlines()
        return [each.strip() for each in (lines[0].split(",") if len(lines) == 1 else lines)]


class AttributeForm(EditForm):
    name = forms.CharField(widget=forms.TextInput({"placeholder": "report.tone"}))
    risk = forms.ChoiceField(choices=Attribute.Risk.choices, initial=Attribute.Risk.CONFIRM)
    values = _Values(
        required=False,
        widget=forms.Textarea({"rows": 5}),
        help_text="One on each line, or separated by commas. Required for a low-risk attribute: "
        "any other value is held for the user to confirm.",
    )

    def clean_values(self) -> list[str]:
        """Split the values, unless the text is one unchanged stored value that holds a comma."""
        stored = list(self.initial.get("values", ()))
        return stored if [self["values"].data] == stored else list(self.cleaned_data["values"])


@page(methods=FORM)
def attribute_list(request: PageRequest) -> HttpResponse:
    edited = request.GET.get("name", "")

    def stored() -> dict[str, object]:
        """Return the attribute being edited, or the one that a new entry would replace."""
        name = edited or (drafts.sent(request) or QueryDict()).get("name", "").strip().lower()
        if found := attributes.listings(request.tenant.id).get(name):
            return {"name": name, "risk": found.risk, "values": found.values}
        return {"name": edited} if edited else {}

    form = AttributeForm(request, stored)
    form.fields["name"].disabled = bool(edited)
    if form.is_valid():
        with ProblemShown(request), form.saving("memory settings"):
            attributes.set_attribute(actor=request.actor, **form.cleaned_data)
            return done(request, "Saved the attribute.", "attributes")
    own = set(access.in_tenant(Attribute, request.actor).values_list("name", flat=True))
    rows = [
        {"name": name, "listing": listing, "own": name in own, "has_default": name in DEFAULTS}
        for name, listing in attributes.listings(request.tenant.id).items()
    ]
    return show(request, "memory/attributes.html", {"form": form, "rows": rows})


@page(Role.ADMIN, methods=POST)
def unlist(request: PageRequest) -> HttpResponse:
    name = request.POST.get("name", "")

    def stored() -> dict[str, object]:
        found = attributes.listing(request.tenant.id, name)
        return {"Risk": found.risk, "Values": found.values}

    with EditForm(request, stored).saving("memory settings"):
        attributes.unlist_attribute(actor=request.actor, name=name)
    message = "The default applies again." if name in DEFAULTS else "Removed the attribute."
    return done(request, message, "attributes")


@page(methods=FORM)
def namespace_list(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        with ProblemShown(request):
            name = request.POST.get("name", "").strip()
            created = namespaces.create_shared(actor=request.actor, name=name)
            message = "Created. No agent can use it until you grant it."
            return done(request, message, "namespace", created.id)
    records = Record.objects.filter(namespace=OuterRef("id")).values("namespace")
    found = shared_namespaces(request.actor).prefetch_related("grants__agent")
    found = found.annotate(size=Subquery(records.annotate(n=Count("*")).values("n")))
    return show(request, "memory/namespaces.html", {"paged": paginate(request, found, "name")})


@page(methods=FORM)
def namespace(request: PageRequest, id: str) -> HttpResponse:
    namespace = access.one(access.in_tenant(Namespace, request.actor), id)
    if namespace.user:  # a user's own namespace has no settings
        query = urlencode({"user": namespace.user.name})
        return HttpResponseRedirect(f"{url_for(request, 'records')}?{query}")
    agents = access.in_tenant(Agent, request.actor)
    if request.method == "POST":
        with ProblemShown(request):
            agent = access.one(agents, request.POST.get("agent", ""))
            level = request.POST.get("access", "")
            form = EditForm(request, lambda: {"Access": _levels(namespace)[agent.id]})
            with form.saving("memory settings"):
                namespaces.set_access(
                    actor=request.actor, namespace=namespace, agent=agent, access=level
                )
            return done(request, f"{agent.name}: {ACCESS[level].lower()}.", request.get_full_path())
    paged, levels = paginate(request, agents, "name"), _levels(namespace)
    rows = [(agent, levels[agent.id]) for agent in paged.rows]
    context = {"namespace": namespace, "paged": paged, "rows": rows, "levels": ACCESS}
    return show(request, "memory/namespace.html", context)


def _levels(namespace: Namespace) -> dict[str, str]:
    """Each agent's access, by its id."""
    grants = Grant.objects.filter(namespace=namespace).values_list("agent_id", "writes")
    return defaultdict(lambda: "none", {id: "write" if writes else "read" for id, writes in grants})


class Kinds(EditForm):
    kinds = forms.MultipleChoiceField(
        label="May propose", choices=Record.Kind.choices, required=False
    )


@page(methods=FORM)
def writers(request: PageRequest) -> HttpResponse:
    agents, edited = access.in_tenant(Agent, request.actor), {}
    if (sent := drafts.sent(request)) is not None:
        agent = access.one(agents, sent.get("agent", ""))
        form = Kinds(request, lambda: {"kinds": namespaces.writable_kinds(agent.id)})
        if form.is_valid():
            with ProblemShown(request), form.saving("memory settings"):
                namespaces.set_writable_kinds(actor=request.actor, agent=agent, **form.cleaned_data)
                message = f"Saved what {agent.name} may propose."
                return done(request, message, request.get_full_path())
        edited[agent.id] = (form["kinds"].data, form.seen())
    paged = paginate(request, agents, "name")
    limited = dict(WriteLimit.objects.filter(agent__in=paged.rows).values_list("agent_id", "kinds"))
    rows = []
    for agent in paged.rows:
        kinds = limited.get(agent.id, Record.Kind.values)
        rows.append((agent, *edited.get(agent.id, (kinds, seen(kinds=kinds)))))
    context = {"paged": paged, "rows": rows, "kinds": Record.Kind.values}
    return show(request, "memory/writers.html", context)
