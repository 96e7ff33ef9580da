"""The WSGI application: `console.wsgi:application`."""

import gc
import sys

from django.core.wsgi import get_wsgi_application
from django.db import connection

_django = get_wsgi_application()

from agents.masking import credentials  # noqa: E402 - it needs Django set up
from console.serving import bodies, install, sharing  # noqa: E402 - as above

install.prepare()  # also when another server runs this, or `serve` restarts it with another secret
connection.close()
credentials.scanner()  # now, so that the first report does not wait for it
gc.freeze()  # or each full collection would walk every module, and stop all requests meanwhile
# A request takes the interpreter back after each query. At the default of 5 ms, one request that
# computes for long would make every other take tens of times as long.
sys.setswitchinterval(0.0002)

application = bodies.received_first(sharing.Shared(_django))
