"""Ordinary agent loops on the providers' SDKs. Each yields the answer's text to each message."""

import json

import anthropic
import openai

from support import story

TOOLS = {"read_page": story.read_page, "send_email": story.send_email}
SCHEMA = {"type": "object"}


def chat_completions(url, stream, said):
    api, messages = openai.OpenAI(base_url=f"{url}/v1", api_key="k").chat.completions, []
    tools = [{"type": "function", "function": {"name": n, "parameters": SCHEMA}} for n in TOOLS]
    for text in said:
        messages.append({"role": "user", "content": text})
        while True:
            request = {"model": "m", "messages": messages, "tools": tools}
            if stream:
                state = openai.lib.streaming.chat.ChatCompletionStreamState()
                for chunk in api.create(**request, stream=True):
                    state.handle_chunk(chunk)
                message = state.get_final_completion().choices[0].message
            else:
                message = api.create(**request).choices[0].message
            messages.append(message.model_dump())
            if not message.tool_calls:
                break
            for call in message.tool_calls:
                output = TOOLS[call.function.name](**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": output})
        yield message.content


def responses(url, stream, said, chained=False):
    api, items, previous = openai.OpenAI(base_url=f"{url}/v1", api_key="k").responses, [], {}
    tools = [{"type": "function", "name": name, "parameters": SCHEMA} for name in TOOLS]
    for text in said:
        items.append({"role": "user", "content": text})
        while True:
            request = {"model": "m", "input": items, "tools": tools, **previous}
            if stream:
                with api.stream(**request) as events:
                    response = events.get_final_response()
            else:
                response = api.create(**request)
            if chained:
                items, previous = [], {"previous_response_id": response.id}
            else:
                items += response.output
            if not (calls := [item for item in response.output if item.type == "function_call"]):
                break
            for call in calls:
                output = TOOLS[call.name](**json.loads(call.arguments))
                result = {"type": "function_call_output", "call_id": call.call_id, "output": output}
                items.append(result)
        yield response.output_text


def chained_responses(url, stream, said):
    return responses(url, stream, said, chained=True)


def anthropic_messages(url, stream, said):
    api, messages = anthropic.Anthropic(base_url=url, api_key="k").messages, []
    tools = [{"name": name, "input_schema": SCHEMA} for name in TOOLS]
    for text in said:
        messages.append({"role": "user", "content": text})
        while True:
            request = {"model": "m", "max_tokens": 999, "messages": messages, "tools": tools}
            if stream:
                with api.stream(**request) as events:
                    message = events.get_final_message()
            else:
                message = api.create(**request)
            messages.append({"role": "assistant", "content": message.content})
            if message.stop_reason != "tool_use":
                break
            results = [
                {"type": "tool_result", "tool_use_id": b.id, "content": TOOLS[b.name](**b.input)}
                for b in message.content
                if b.type == "tool_use"
            ]
            messages.append({"role": "user", "content": results})
        yield "".join(block.text for block in message.content if block.type == "text")
