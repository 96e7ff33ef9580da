"""Preparing the demo's tenant in a home that already has one."""

from dataclasses import replace

from agents.gate.label import Label
from agents.models import Tool
from agents.tools.registry import current_labels, import_labels
from console.demo import tenant


def test_an_earlier_demos_label_is_renewed_and_a_persons_is_kept(db):
    operator = tenant.prepare(smtp_port=2525)
    shipped = current_labels(operator)
    earlier = replace(shipped["send_email"], approver=Label().approver)
    Tool.objects.filter(name="send_email").update(label_fields=earlier.as_fields())
    own = replace(shipped["read_page"], always_review=True)
    import_labels(actor=operator, labels={"read_page": own})

    tenant.prepare(smtp_port=2525)
    assert current_labels(operator) == shipped | {"read_page": own}
