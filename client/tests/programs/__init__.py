"""One agent for each integration. test_scenario.py finds and runs every module here.

`python -m programs.NAME start` plays `support.story`: it reads the page, asks for both sends in one
turn, saves what it needs in its working folder, and exits while they wait for review.
`python -m programs.NAME resume` carries on from there, and prints what the model was told. It is
run twice from the same saved state. Both get $PRATIQUE_URL, $PRATIQUE_KEY and $SINK_URL.
"""
