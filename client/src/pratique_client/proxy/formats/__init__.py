"""The providers' wire formats, each an `Exchange`."""

from pratique_client.proxy.exchange import Exchange
from pratique_client.proxy.formats.chat import ChatCompletions
from pratique_client.proxy.formats.messages import Messages
from pratique_client.proxy.formats.responses import Responses

FORMATS: tuple[type[Exchange], ...] = (ChatCompletions, Responses, Messages)
