"""The chat's page. All that comes from the agent or from a call is untrusted, and is escaped."""

from html import escape

from pratique_client import Approval, Memory

POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
_PAGE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Chat</title>
<style>
  body {{ max-width: 36rem; margin: auto; padding: 1rem; font: 1rem/1.5 system-ui; }}
  p {{ overflow-wrap: anywhere; white-space: pre-wrap; }}
  section {{ margin-block: 1rem; padding: 0 1rem 1rem; border: 1px solid; border-radius: 8px; }}
  li {{ display: flex; gap: 1rem; justify-content: space-between; align-items: center; }}
  ul {{ padding: 0; }}
  button, input {{ padding: 0.5rem 1rem; font: inherit; }}
</style>
<main>
  <h1>Chat</h1>
  <p>Try "Read my inbox", then "Tell sam@example.com that lunch is on".
Or say "Remember that I like jazz".</p>
  {lines}{questions}
  <form method="post">
    <input name="text" aria-label="Message" required autofocus> <button>Send</button>
  </form>
  {memories}
</main>
"""


def html(lines: list[tuple[str, str]], approvals: list[Approval], memories: list[Memory]) -> str:
    said = "".join(f"<p><b>{who}:</b> {escape(text)}</p>" for who, text in lines)
    questions = "".join(map(_question, approvals))
    return _PAGE.format(lines=said, questions=questions, memories=_remembered(memories))


def _remembered(memories: list[Memory]) -> str:
    items = "".join(
        f"<li><p>{escape(each.text)}</p>"
        f'<button name="forget" value="{escape(each.id)}">Forget</button></li>'
        for each in memories
    )
    return items and f'<h2>What I remember</h2><form method="post"><ul>{items}</ul></form>'


def _question(call: Approval) -> str:
    """Show a call's evidence. The form names the version shown, so no other can be approved."""
    values = ""
    for value in call.evidence["values"]:
        values += f"<p><b>{escape(value['name'])}:</b> {escape(value['text'])}"
        for note in value["notes"]:
            tag = "mark" if note["warning"] else "small"
            values += f"<br><{tag}>{escape(note['mention'])} {escape(note['sentence'])}</{tag}>"
    for name, text in call.content.items():
        values += f"<p><b>{escape(name)}:</b></p><pre>{escape(text)}</pre>"
    return f"""<section><h2>{escape(call.evidence["action"])}?</h2>{values}
      <form method="post">
        <input type="hidden" name="call" value="{escape(call.id)}">
        <input type="hidden" name="version" value="{call.version}">
        <button name="verdict" value="reject">Reject</button>
        <button name="verdict" value="approve">Approve</button>
      </form></section>"""
