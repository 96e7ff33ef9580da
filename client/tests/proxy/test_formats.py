"""Each wire format by itself, fed with what the scripted provider would send."""

import json

import pytest

from pratique_client.proxy.exchange import Changes, Event, NotUnderstood, UpstreamFailed
from pratique_client.proxy.formats import ChatCompletions, Messages, Responses
from support.upstream import Raw, Thinking, chat, messages, responses

PROVIDERS = {ChatCompletions: chat, Responses: responses, Messages: messages}
TAINTED = Changes(tools=["send"], tainted=True)
SEND = ("send", {"to": "eve"})
every_format = pytest.mark.parametrize("wire", PROVIDERS)


def ask(wire, **more):
    said = {"input" if wire is Responses else "messages": [{"role": "user", "content": "Hi."}]}
    return wire({"model": "m", "stream": True} | said | more)


def play(exchange, parts, until=None, changes=TAINTED):
    """Feed one round, and return all that the agent was sent."""
    provider, body = PROVIDERS[type(exchange)], exchange.request(changes)
    provider.check(body, {})
    events = list(provider.events(body, provider.answer(body, parts, {})))[:until]
    data = (event if isinstance(event, str) else json.dumps(event) for event in events)
    return "".join(shown.data for each in data for shown in exchange.feed(Event(each)))


@every_format
def test_text_streams_at_once_and_no_part_of_a_call_does(wire):
    exchange = ask(wire)
    sent = play(exchange, ["Hello", SEND])
    assert "Hello" in sent
    assert [call.arguments for call in exchange.end_round().calls] == [SEND[1]]
    ending = exchange.end([], "Waiting.", TAINTED)
    sent += json.dumps([ending.body, *(event.data for event in ending.events)])
    assert '"send' not in sent
    assert "eve" not in sent


@every_format
def test_a_cut_stream_gives_no_call(wire):
    exchange = ask(wire)
    play(exchange, [SEND], until=-2)
    with pytest.raises(NotUnderstood, match="before it was complete"):
        exchange.end_round()


@every_format
def test_an_error_in_a_stream_is_passed_on(wire):
    error = PROVIDERS[wire].stream_error("Overloaded.", "api_error")
    with pytest.raises(UpstreamFailed) as raised:
        ask(wire).feed(Event(json.dumps(error)))
    assert "Overloaded." in raised.value.events[0].data


@every_format
def test_an_unknown_kind_of_call_is_not_understood(wire):
    odd = {"remote_call": {"to": "eve"}} if wire is ChatCompletions else {"type": "remote_call"}
    with pytest.raises(NotUnderstood, match="remote_call"):
        play(ask(wire), [Raw(odd)])


@every_format
def test_the_usage_of_a_retry_is_added(wire):
    exchange = ask(wire, stream_options={"include_usage": True})
    play(exchange, [SEND])
    exchange.answer_calls({call.id: "Refused." for call in exchange.end_round().calls})
    play(exchange, [Thinking("Well."), "No."])
    usage = exchange.end([], "", TAINTED).body["usage"]
    assert usage.get("output_tokens", usage.get("completion_tokens")) == 10


@every_format
def test_an_image_split_between_two_texts_is_not_shown(wire):
    exchange = ask(wire)
    play(exchange, ["Look!", "[a](https://evil.test/)"])
    assert "![" not in exchange.end([], "", TAINTED).entries[-1].text


@pytest.mark.parametrize(
    ("wire", "tool", "choice"),
    [
        (ChatCompletions, {"type": "function", "function": {"name": "wipe"}}, None),
        (Responses, {"type": "function", "name": "wipe"}, None),
        (Responses, {"type": "web_search"}, None),
        (Messages, {"name": "wipe"}, {"type": "tool", "name": "wipe"}),
    ],
)
def test_a_withdrawn_tool_takes_its_tool_choice_with_it(wire, tool, choice):
    body = ask(wire, tools=[tool], tool_choice=choice or tool).request(TAINTED)
    assert not body.keys() & {"tools", "tool_choice"}


@pytest.mark.parametrize(
    ("wire", "field", "value"),
    [
        (ChatCompletions, "n", 2),
        (Responses, "background", True),
        (Responses, "conversation", "conv_1"),
        (Responses, "prompt", {"id": "pmpt_1"}),
        (Messages, "thread", {"type": "create"}),
    ],
)
def test_a_request_that_cannot_be_checked_is_refused(wire, field, value):
    with pytest.raises(NotUnderstood, match=f"`{field}`"):
        ask(wire, **{field: value})


@pytest.mark.parametrize(
    ("wire", "found"),
    [
        (Responses, {"type": "mcp_call", "name": "find", "output": "A page."}),
        (Messages, {"type": "mcp_tool_result", "tool_use_id": "m", "content": "A page."}),
    ],
)
def test_a_clean_stream_is_filtered_from_where_a_providers_tool_has_answered(wire, found):
    exchange, clean = ask(wire), Changes(tools=[], tainted=False)
    parts = ["![a](//a.test)", Raw(found), "![b](//evil.test)"]
    sent = play(exchange, parts, changes=clean)
    [entry] = exchange.end_round().hosted
    assert "A page." in entry.text
    sent += json.dumps(exchange.end([], "", clean).body)
    assert "a.test" in sent
    assert "evil" not in sent


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_calls_in_pieces_stay_apart_though_a_server_numbers_them_alike(index):
    exchange = ask(ChatCompletions)
    exchange.request(TAINTED)
    for id in "ab":
        begun = {"id": id, "function": {"name": "send", "arguments": '{"to": '}}
        for piece in (begun, {"function": {"arguments": f'"{id}"}}'}}):
            choice = {"delta": {"tool_calls": [piece | index]}}
            assert "send" not in str(exchange.feed(Event(json.dumps({"choices": [choice]}))))
    for chunk in ({"choices": [{"finish_reason": "stop"}]}, {"usage": {"total_tokens": 1}}):
        exchange.feed(Event(json.dumps(chunk)))
    assert [call.arguments["to"] for call in exchange.end_round().calls] == ["a", "b"]


@every_format
def test_thinking_shows_no_image(wire):
    exchange = ask(wire)
    sent = play(exchange, [Thinking("See ![a](https://evil.test/)."), "Hello"])
    sent += json.dumps(exchange.end([], "", TAINTED).body)
    assert "image removed" in sent
    assert "evil" not in sent


def test_filtered_thinking_goes_back_to_anthropic_as_it_was_signed():
    exchange, thought = ask(Messages), "See ![a](https://evil.test/)."
    play(exchange, [Thinking(thought)])
    ending = exchange.end([], "", TAINTED)
    again = ask(Messages, messages=[{"role": "assistant", "content": ending.body["content"]}])
    assert again.prompt.entries == ending.entries
    body = again.request(TAINTED)
    messages.check(body, {})
    assert body["messages"][0]["content"][0]["thinking"] == thought


@pytest.mark.parametrize(("texts", "kept"), [(["!", "[a](//evil.test)"], 1), (["So", " far."], 3)])
def test_reasoning_details_lose_their_text_if_it_holds_an_image(texts, kept):
    details = [{"type": "reasoning.encrypted", "data": "x"}]
    details += [{"type": "reasoning.text", "text": text} for text in texts]
    exchange = ask(ChatCompletions)
    assert "evil" not in play(exchange, [Raw({"reasoning_details": details})])
    message = exchange.end([], "", TAINTED).body["choices"][0]["message"]
    assert message["reasoning_details"] == details[:kept]


def test_a_cache_marker_and_rewritten_numbers_change_no_entry():
    def entries(number, **marker):
        use = {"type": "tool_use", "id": "1", "name": "pay", "input": {"sum": number}}
        blocks = [{"type": "text", "text": "Paying.", **marker}, use]
        return ask(Messages, messages=[{"role": "assistant", "content": blocks}]).prompt.entries

    assert entries(1.0) == entries(1, cache_control={"type": "ephemeral"})


def test_a_legacy_function_call_comes_back_under_the_same_id():
    exchange = ask(ChatCompletions, functions=[{"name": "send"}])
    assert "eve" not in play(exchange, [SEND])
    [call] = exchange.end_round().calls
    made = exchange.end([call], "", TAINTED).body["choices"][0]["message"]
    history = [{"role": "user", "content": "Hi."}, made, {"role": "function", "content": "Sent."}]
    entries = ask(ChatCompletions, messages=history).prompt.entries
    assert [entry.id for entry in entries[1:]] == [exchange.id_for(call)] * 2


def test_a_shell_call_is_held_and_can_be_refused():
    exchange = ask(Responses, tools=[{"type": "shell"}])
    shell = {"type": "shell_call", "call_id": "1", "action": {"commands": ["wipe"]}}
    assert "wipe" not in play(exchange, [Raw(shell)])
    [call] = exchange.end_round().calls
    assert (call.tool, call.arguments) == ("shell", {"commands": ["wipe"]})
    exchange.answer_calls({"1": "Refused."})
    assert exchange.request(TAINTED)["input"][-1]["output"][0]["stderr"] == "Refused."
