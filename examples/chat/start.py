"""Start a temporary Pratique, the agent and the chat's page."""

import signal
import sys
from contextlib import suppress
from pathlib import Path

import app

HERE = Path(__file__).parent

if __name__ == "__main__":
    sys.path.append(str(HERE.parent))
    import temporary

    with suppress(KeyboardInterrupt), temporary.service(HERE / "policy.toml") as (url, make_key):
        agent_key = make_key("agent", "assistant", "--writers", "user")
        with app.serving(url, app_key=make_key("app", "chat"), agent_key=agent_key) as address:
            print(f"Open {address}\nCtrl-C stops it.", flush=True)
            signal.pause()
