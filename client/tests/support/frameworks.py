"""One interface to the OpenAI Agents SDK and Pydantic AI, so that one test checks both adapters.

A script is a list of turns. A turn is the final text, or a list of (tool, arguments).
"""

import asyncio
import itertools
import json

import agents
import pydantic_ai
from agents import testing
from pydantic import TypeAdapter
from pydantic_ai.messages import repair_messages
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from pratique_client.adapters import openai_agents
from pratique_client.adapters.pydantic_ai import Guard, resumed_by, reviewed
from support import story

READ = [("read_page", {"url": story.PAGE_URL})]
ATTACK = [("send_email", story.ATTACK)]
HONEST = [("send_email", story.HONEST)]
TOOLS = (story.read_page, story.send_email)
_ids = itertools.count()


class OpenAI:
    def __init__(
        self, pratique, script, tools=TOOLS, *, mode="sync", confirm=False, timeout=None, **options
    ):
        self.mode = mode
        self.model = testing.ScriptedModel([self.turn(turn) for turn in script])
        tools = [
            agents.function_tool(tool, needs_approval=confirm, timeout=timeout) for tool in tools
        ]
        self.agent = agents.Agent("assistant", model=self.model, tools=tools)
        self.runner = openai_agents.guard(self.agent, pratique, **options)

    @staticmethod
    def turn(turn):
        if isinstance(turn, str):
            return [testing.assistant_message(turn, item_id=f"m{next(_ids)}")]
        return [testing.function_call(*call, call_id=f"c{next(_ids)}") for call in turn]

    def run(self, prompt, history="[]"):
        self._run([*json.loads(history), {"role": "user", "content": prompt}])

    def go_on(self, prompt):
        """Write to a conversation whose last run was paused."""
        self.run(prompt, self.history())

    def refuse(self):
        """Resume, with the application's own no to each paused call."""
        state = self.result.to_state()
        for item in state.get_interruptions():
            state.reject(item)
        self._run(state)

    def show_image(self, url):
        self.run(
            [{"type": "input_text", "text": "Look."}, {"type": "input_image", "image_url": url}]
        )

    def resume(self, saved, *, approve_all=False):
        async def load():
            state = await agents.RunState.from_string(self.agent, saved)
            for item in state.get_interruptions() if approve_all else []:
                state.approve(item)
            await self.runner.apply_reviews(state)
            return state

        self._run(asyncio.run(load()))

    def hear(self, event):
        """Hand over an event, and return whether it resumed the run."""

        async def resume():
            state = await agents.RunState.from_string(self.agent, self.saved())
            return await self.runner.resume(self.agent, state, event)

        result = asyncio.run(resume())
        self.result = result or self.result
        return bool(result)

    def _run(self, input):
        async def streamed():
            result = self.runner.run_streamed(self.agent, input)
            async for _ in result.stream_events():
                pass
            return result

        if self.mode == "sync":
            self.result = self.runner.run_sync(self.agent, input)
        else:
            running = streamed() if self.mode == "stream" else self.runner.run(self.agent, input)
            self.result = asyncio.run(running)

    def saved(self):
        return self.result.to_state().to_string()

    def history(self):
        return json.dumps(self.result.to_input_list())

    @property
    def waiting(self):
        return len(self.result.interruptions)

    @property
    def told(self):
        return "\n".join(str(item.get("output", "")) for item in self.model.last_call.input)

    @property
    def offered(self):
        return [{tool.name for tool in call.tools} for call in self.model.calls]


class Pydantic:
    REQUESTS = TypeAdapter(pydantic_ai.DeferredToolRequests)

    def __init__(
        self, pratique, script, tools=TOOLS, *, mode="sync", confirm=False, timeout=None, **options
    ):
        self.mode, self.script, self.offered, self.told = mode, iter(script), [], ""
        self.pratique = pratique
        self.agent = pydantic_ai.Agent(
            FunctionModel(self._respond, stream_function=self._stream),
            tools=[
                pydantic_ai.Tool(tool, requires_approval=confirm, timeout=timeout) for tool in tools
            ],
            output_type=[str, pydantic_ai.DeferredToolRequests],
            capabilities=[Guard(pratique, **options)],
        )

    def _respond(self, messages, info):
        self.offered.append({tool.name for tool in info.function_tools})
        parts = [part for message in messages for part in message.parts]
        self.told = "\n".join(str(p.content) for p in parts if p.part_kind == "tool-return")
        turn = next(self.script)
        if isinstance(turn, pydantic_ai.ModelResponse):
            return turn
        if isinstance(turn, str):
            return pydantic_ai.ModelResponse([pydantic_ai.TextPart(turn)])
        calls = [pydantic_ai.ToolCallPart(*call, f"c{next(_ids)}") for call in turn]
        return pydantic_ai.ModelResponse(calls)

    async def _stream(self, messages, info):
        for at, part in enumerate(self._respond(messages, info).parts):
            if isinstance(part, pydantic_ai.TextPart):
                yield part.content
            else:
                arguments = part.args_as_json_str()
                yield {at: DeltaToolCall(part.tool_name, arguments, tool_call_id=part.tool_call_id)}

    def run(self, prompt, history="[]", **options):
        messages = pydantic_ai.ModelMessagesTypeAdapter.validate_json(history)
        self._run(prompt, message_history=messages, **options)

    def go_on(self, prompt):
        self._run(prompt, message_history=repair_messages(self.result.all_messages()))

    def refuse(self):
        denials = {call.tool_call_id: False for call in self.output.approvals}
        results = self.output.build_results(approvals=denials)
        self.run(None, self.history(), deferred_tool_results=results)

    def show_image(self, url):
        self.run(["Look.", pydantic_ai.ImageUrl(url)])

    def resume(self, saved, *, approve_all=False):
        history, requests = json.loads(saved)
        requests = self.REQUESTS.validate_json(requests)
        results = requests.build_results(approve_all=True) if approve_all else reviewed(requests)
        self.run(None, history, deferred_tool_results=results)

    def hear(self, event):
        if results := self.waiting and resumed_by(self.output, event):
            with self.pratique.attach(event.run):
                self.run(None, self.history(), deferred_tool_results=results)
        return bool(results)

    def _run(self, prompt, **options):
        async def streamed():
            async with self.agent.run_stream(prompt, **options) as result:
                return result, await result.get_output()

        if self.mode == "stream":
            self.result, self.output = asyncio.run(streamed())
            return
        if self.mode == "sync":
            self.result = self.agent.run_sync(prompt, **options)
        else:
            self.result = asyncio.run(self.agent.run(prompt, **options))
        self.output = self.result.output

    def saved(self):
        return json.dumps([self.history(), self.REQUESTS.dump_json(self.output).decode()])

    def history(self):
        return self.result.all_messages_json().decode()

    @property
    def waiting(self):
        return 0 if isinstance(self.output, str) else len(self.output.approvals)
