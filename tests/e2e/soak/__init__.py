"""Traffic through a real install while its parts are killed, judged at independent sinks."""
