"""Grants, and a label that takes them."""

LIKE = {"to": {"equals": "lead@example.com"}, "subject": {"any": True}, "body": {"any": True}}


def grantable(cast, **changes):
    fields = {"recipient_arguments": ["to", "cc"], "open_arguments": ["subject", "body"]}
    cast.label("send_email", **{**fields, **changes})


def grant(approver, call, arguments=LIKE, expect=None, **terms):
    return approver.approve(call, grant={"arguments": arguments, **terms}, expect=expect)


def shown(*calls):
    return [{"id": call.id, "version": call.version} for call in calls]
