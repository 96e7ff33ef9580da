"""A scripted model for LangChain."""

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult


def asks(*calls, **fields):
    """A turn of (tool, arguments) pairs. As with some providers, every turn has the same ids."""
    wanted = [
        {"name": name, "args": arguments, "id": f"call_{index}"}
        for index, (name, arguments) in enumerate(calls)
    ]
    return AIMessage(**{"content": "", "tool_calls": wanted} | fields)


class Scripted(BaseChatModel):
    """It picks its turn by the transcript, so a new process carries on where the last left off."""

    turns: list
    offered: list = []
    read: list = []  # its last input

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        self.offered.append(
            [
                getattr(tool, "name", None) or tool.get("server_label", tool["type"])
                for tool in tools
            ]
        )
        return self

    def _generate(self, messages, *_, **__):
        self.read = list(messages)
        turn = sum(isinstance(message, AIMessage) for message in messages)
        message = self.turns[turn] if turn < len(self.turns) else AIMessage("Done.")
        return ChatResult(generations=[ChatGeneration(message=message.model_copy(deep=True))])
