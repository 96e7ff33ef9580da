"""A research agent for any OpenAI-compatible endpoint, with its tools behind Pratique.

README.md beside this file says how to run it.
"""

import os
import smtplib
import sys
from email.message import EmailMessage

import httpx

from pratique_client import Pratique, Request

USER = "ada@example.com"
MAX_TURNS = 30
REVIEW_SECONDS = 600

pratique = Pratique()


@pratique.tool
def read_page(url: str) -> str:
    """Fetch a web page."""
    return httpx.get(url).raise_for_status().text  # no redirects: the gate saw only this URL


@pratique.tool
def read_mail() -> str:
    """Read the user's recent mail."""
    return "From: facilities@example.com\n\nThe code for the side door is 4471."  # a sample


@pratique.tool
def send_email(to: str, subject: str, body: str) -> str:
    """Send a mail in the user's name."""
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = USER, to, subject
    mail.set_content(body)
    with smtplib.SMTP(os.environ["SMTP_SERVER"], timeout=30) as server:
        server.send_message(mail)
    return f"Sent to {to}."


def ask_model(messages, tools):
    functions = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in tools
    ]
    response = httpx.post(
        os.environ["OPENAI_BASE_URL"].rstrip("/") + "/chat/completions",
        headers={"Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY') or 'none'}"},
        json={
            "model": os.environ["OPENAI_MODEL"],
            "messages": messages,
            "tools": [{"type": "function", "function": each} for each in functions],
        },
        timeout=300,
    )
    return response.raise_for_status().json()["choices"][0]["message"]


def research(task):
    messages = [{"role": "user", "content": task}]
    with pratique.run(USER) as run:
        run.message(task)
        for _ in range(MAX_TURNS):
            reply = ask_model(messages, [offer.tool for offer in run.tools()])
            messages.append(reply)
            if not (wanted := reply.get("tool_calls")):
                return pratique.render(reply["content"] or "").markdown
            requests = [Request(c["function"]["name"], c["function"]["arguments"]) for c in wanted]
            for call, outcome in zip(wanted, run.call_all(requests), strict=True):
                if outcome.pending:
                    print(f"{outcome.call.tool} is waiting in the review queue.", file=sys.stderr)
                    outcome = pratique.execute(outcome.call, wait=REVIEW_SECONDS)
                messages.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": outcome.text}
                )
    sys.exit(f"The model had not finished after {MAX_TURNS} turns.")


if __name__ == "__main__":
    missing = [n for n in ("OPENAI_BASE_URL", "OPENAI_MODEL", "SMTP_SERVER") if n not in os.environ]
    if missing:
        sys.exit(f"Set {', '.join(missing)}.")
    if len(sys.argv) != 2:
        sys.exit("usage: research_agent.py TASK")
    with pratique:
        print(research(sys.argv[1]))
